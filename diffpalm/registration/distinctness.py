"""How much each cell of a palm says about whose it is."""

import functools

import torch
from torch import Tensor

from diffpalm.recognition.filters import blur_matrix
from diffpalm.registration.descriptor import FINE

_NEIGHBOURHOOD = 1.0  # σ in cells
_FLAT = 1e-3  # a squared slope below which there is no direction


def distinctness(texture: Tensor) -> Tensor:
    """One less the coherence of the structure tensor (N, 1, FINE, FINE), of a `texture` in [-1, 1] at twice that side.

    It is 0 along a lone line, which registration can bend any stranger's onto, and 1 where wrinkles run every way.
    """
    slope, gather = _operators(texture.device)
    down, across = slope @ texture, texture @ slope.T
    xx, yy, xy = (gather @ (each @ gather.T) for each in (across * across, down * down, across * down))
    return 1 - torch.hypot(xx - yy, 2 * xy) / (xx + yy + _FLAT)


@functools.cache
def _operators(device: torch.device) -> tuple[Tensor, Tensor]:
    """Matrices for the slope along one axis, and for the mean around each cell."""
    (slope,) = torch.gradient(torch.eye(2 * FINE), dim=0)
    return slope.to(device), (blur_matrix(FINE, _NEIGHBOURHOOD).repeat_interleave(2, dim=1) / 2).to(device)
