"""What every stored network declares about itself, so that the loop and the runtime need not know its layers."""

from typing import Any

from torch import nn


class Network(nn.Module):
    spec: Any  # a dataclass that rebuilds it

    def heavy_parts(self) -> list[nn.Module]:
        """The modules that may run in low precision, compiled."""
        raise NotImplementedError

    def muon_parameters(self) -> list[nn.Parameter]:
        """By default the wide convolutions. Thin ones at a network's two ends, and all else, do better under AdamW."""
        return [weight for weight in self.parameters() if weight.ndim == 4 and min(weight.shape[:2]) >= 32]
