"""Stopping when a validation score has not risen for some epochs, with the weights of the best one."""

import math
from dataclasses import dataclass, field

from torch import Tensor, nn


@dataclass
class EarlyStopping:
    epoch_steps: int
    patience: int
    best: float = -math.inf
    stale: int = 0
    weights: dict[str, Tensor] = field(default_factory=dict)

    def observe(self, score: float, network: nn.Module, last: bool) -> bool:
        """Whether training is over. If so, `network` is put back to its best."""
        self.stale = 0 if score > self.best else self.stale + 1
        if score >= self.best:  # of equal epochs the later has trained longer
            self.best = score
            self.weights = {name: tensor.to("cpu", copy=True) for name, tensor in network.state_dict().items()}
        if over := last or self.stale >= self.patience:
            network.load_state_dict(self.weights)
        return over
