"""How much a piece of skin says about whose it is."""

import functools

import torch
from torch import Tensor

from diffpalm.recognition.filters import blur_matrix
from diffpalm.registration.descriptor import FINE
from diffpalm.registration.steering import cell_centres

_NEIGHBOURHOOD = 1.0  # σ in cells
_FLAT = 1e-3  # a squared slope below which there is no direction
_SCATTERED, _CREDIT = (1.35, 1.75), 0.18  # strangers then score as they do on as much skin in one piece


def distinctness(texture: Tensor) -> Tensor:
    """One less the coherence of the structure tensor (N, 1, FINE, FINE), of a `texture` in [-1, 1] at twice that side.

    It is 0 along a lone line, which registration can bend any stranger's onto, and 1 where wrinkles run every way.
    """
    slope, gather = _operators(texture.device)
    down, across = slope @ texture, texture @ slope.T
    xx, yy, xy = (gather @ (each @ gather.T) for each in (across * across, down * down, across * down))
    return 1 - torch.hypot(xx - yy, 2 * xy) / (xx + yy + _FLAT)


def credit_for_scatter(skin: Tensor) -> Tensor:
    """A factor (P,) for scores on `skin` (P, 1, FINE, FINE): one warp seldom fits scattered pieces by chance.

    Scatter is the skin's moment of inertia over that of a square of its area.
    """
    places, area = cell_centres(FINE, skin.device).flatten(), skin.mean((1, 2, 3)).clamp_min(1e-6)
    powers = torch.stack([places.real, places.imag, places.abs().square()], dim=1)
    x, y, squared = (skin.flatten(1) @ powers).T / (FINE**2 * area)
    scatter, (low, high) = 1.5 * (squared - x * x - y * y) / area, _SCATTERED
    return 1 + _CREDIT * ((scatter - low) / (high - low)).clamp(0, 1)


@functools.cache
def _operators(device: torch.device) -> tuple[Tensor, Tensor]:
    """Matrices for the slope along one axis, and for the mean around each cell."""
    (slope,) = torch.gradient(torch.eye(2 * FINE), dim=0)
    return slope.to(device), (blur_matrix(FINE, _NEIGHBOURHOOD).repeat_interleave(2, dim=1) / 2).to(device)
