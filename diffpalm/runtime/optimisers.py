"""Optimisers, the learning-rate schedule and the weight average."""

import copy

import torch
from torch import nn

from diffpalm.runtime.config import LoopConfig
from diffpalm.runtime.muon import Muon


def build_optimisers(model: nn.Module, config: LoopConfig, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    lr, decay = config.lr, config.weight_decay
    if config.optimizer == "sgd":
        return [torch.optim.SGD(weights, lr, momentum=0.9, weight_decay=decay, fused=True)]
    if config.optimizer == "adamw":
        return [torch.optim.AdamW(weights, lr, weight_decay=decay, fused=True)]
    # Muon takes the wide convolutions. Thin ones at a network's two ends, and all else, do better under AdamW.
    wide = {weight for weight in weights if weight.ndim == 4 and min(weight.shape[:2]) >= 32}
    rest = torch.optim.AdamW([w for w in weights if w not in wide], lr, (0.9, 0.99), weight_decay=0, fused=True)
    return [rest, Muon([w for w in weights if w in wide], lr, decay, dtype)] if wide else [rest]


def learning_rate(config: LoopConfig, progress: float) -> float:
    """A linear rise over `warmup`, a linear fall to 0 over `cooldown`, and a tenth at each of `lr_drops`."""
    rise = 0.01 + progress / config.warmup if config.warmup else 1.0
    fall = (1 - progress) / config.cooldown if config.cooldown else 1.0
    return config.lr * min(rise, fall, 1.0) * 0.1 ** sum(progress >= drop for drop in config.lr_drops)


class WeightAverage:
    """An exponential moving average whose memory grows with the run, so a short run forgets its random start."""

    def __init__(self, network: nn.Module, decay: float) -> None:
        self.network = copy.deepcopy(network).eval().requires_grad_(False)
        self.decay = decay

    @torch.no_grad()
    def update(self, network: nn.Module, step: int) -> None:
        averages, values = (
            [tensor for tensor in (*module.parameters(), *module.buffers()) if tensor.is_floating_point()]
            for module in (self.network, network)
        )
        torch._foreach_lerp_(averages, values, 1 - min(self.decay, step / (step + 10)))
