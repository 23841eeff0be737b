"""Optimisers and the learning-rate schedule."""

import torch

from diffpalm.training.config import LoopConfig
from diffpalm.training.muon import Muon
from diffpalm.training.task import Task


def build_optimisers(task: Task, config: LoopConfig, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    weights = [weight for weight in task.parameters() if weight.requires_grad]
    lr, decay = config.lr, config.weight_decay
    if config.optimizer == "sgd":
        return [torch.optim.SGD(weights, lr, momentum=0.9, weight_decay=decay, fused=True)]
    if config.optimizer == "adamw":
        return [torch.optim.AdamW(weights, lr, task.adam_betas, weight_decay=decay, fused=True)]
    wide = {weight for weight in task.network.muon_parameters() if weight.requires_grad}
    rest = torch.optim.AdamW([w for w in weights if w not in wide], lr, (0.9, 0.99), weight_decay=decay, fused=True)
    return [rest, Muon([w for w in weights if w in wide], lr, decay, dtype)] if wide else [rest]


def learning_rate(config: LoopConfig, progress: float) -> float:
    """A linear rise over `warmup`, a linear fall to 0 over `cooldown`, and a tenth at each of `lr_drops`."""
    rise = 0.01 + progress / config.warmup if config.warmup else 1.0
    fall = (1 - progress) / config.cooldown if config.cooldown else 1.0
    return config.lr * min(rise, fall, 1.0) * 0.1 ** sum(progress >= drop for drop in config.lr_drops)
