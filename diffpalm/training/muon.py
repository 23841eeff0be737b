"""Muon (Jordan et al., 2024): momentum whose update is orthogonalised, for hidden weight matrices."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


def orthogonalise(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """Push every singular value near 1, with five quintic Newton-Schulz steps."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = (x / x.norm().clamp_min(1e-12)).to(dtype)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


class Muon(torch.optim.Optimizer):
    """Unlike torch.optim.Muon it takes convolution kernels. Updates are scaled so that AdamW's rates carry over."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.95})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                state = self.state[weight]
                if not state:
                    state["velocity"] = torch.zeros_like(weight)
                state["velocity"].lerp_(weight.grad, 1 - group["momentum"])
                # Channels last, so that flattening a kernel copies nothing.
                nesterov = weight.grad.lerp(state["velocity"], group["momentum"]).movedim(1, -1)
                update = orthogonalise(nesterov.flatten(1), self.dtype)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(
                    update.reshape(nesterov.shape).movedim(-1, 1), alpha=-group["lr"] * 0.2 * max(update.shape) ** 0.5
                )
