"""BOCV (Guo et al., 2009): the signs of six Gabor responses, every fourth pixel."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from diffpalm.registration.descriptor import FINE, SIDE

ORDERS = (0, 2, 4)  # of `steerable_bocv`
_ANGLES = torch.arange(6) * math.pi / 6
_KAPPA = 2
_FINER_OMEGA = 0.6  # once palms are registered, finer lines meet
_SOFTNESS = 0.06  # in units of local contrast


def gabor_filters(size: int, omega: float) -> Tensor:
    steps = torch.arange(size) - (size - 1) / 2
    turned = (steps + 1j * steps[:, None]) * torch.exp(-1j * _ANGLES)[:, None, None]
    across, along = turned.real, turned.imag
    filters = (-(omega**2) / (8 * _KAPPA**2) * (4 * across**2 + along**2)).exp() * (omega * across).cos()
    return (filters - filters.mean((1, 2), keepdim=True))[:, None]


def steerable_bocv(detail: Tensor) -> Tensor:
    """The code's harmonics over orientation (N, 6, FINE, FINE), no longer than 1. A weak response counts for less."""
    filters = gabor_filters(18, _FINER_OMEGA)  # an even size centres them on the descriptor's cells
    filters = filters / filters.abs().sum((1, 2, 3), keepdim=True)
    signs = torch.tanh(F.conv2d(detail, filters.to(detail), stride=SIDE // FINE, padding=7) / _SOFTNESS)
    waves = [wave(order * _ANGLES) * math.sqrt(1 + bool(order)) for order in ORDERS for wave in (torch.cos, torch.sin)]
    return torch.einsum("ko,nohw->nkhw", torch.stack(waves).to(detail) / len(_ANGLES), signs)
