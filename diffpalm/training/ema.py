"""The exponential moving average of a network's weights."""

import copy

import torch
from torch import nn


class EMA[Model: nn.Module]:
    """Its memory grows with the run, so a short run forgets its random start."""

    def __init__(self, network: Model, decay: float) -> None:
        self.network = copy.deepcopy(network).eval().requires_grad_(False)
        self.decay = decay

    @torch.no_grad()
    def update(self, network: Model, step: int) -> None:
        tensors = ((*module.parameters(), *module.buffers()) for module in (self.network, network))
        averages, values = ([tensor for tensor in each if tensor.is_floating_point()] for each in tensors)
        torch._foreach_lerp_(averages, values, 1 - min(self.decay, step / (step + 10)))
