"""BOCV (Guo et al., 2009): the signs of six Gabor responses, every fourth pixel."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from diffpalm.registration.descriptor import FINE, SIDE

ORDERS = (0, 2, 4)  # of `steerable_bocv`
_ANGLES = torch.arange(6) * math.pi / 6
_OMEGA, _KAPPA = 0.5, 2
_REACH = 4  # cells
_FINER_OMEGA = 0.6  # once palms are registered, finer lines meet
_SOFTNESS = 0.06  # in units of local contrast


def _gabor_filters(size: int, omega: float) -> Tensor:
    steps = torch.arange(size) - (size - 1) / 2
    turned = (steps + 1j * steps[:, None]) * torch.exp(-1j * _ANGLES)[:, None, None]
    across, along = turned.real, turned.imag
    filters = (-(omega**2) / (8 * _KAPPA**2) * (4 * across**2 + along**2)).exp() * (omega * across).cos()
    return (filters - filters.mean((1, 2), keepdim=True))[:, None]


def bocv_codes(images: Tensor) -> Tensor:
    """Grey (N, 1, SIDE, SIDE) to signs (N, 6, FINE, FINE)."""
    return F.conv2d(
        F.pad(images, (8,) * 4, "reflect"), _gabor_filters(17, _OMEGA).to(images), stride=SIDE // FINE
    ).sign()


def bocv_scores(probes: Tensor, gallery: Tensor) -> Tensor:
    """(P, G): 1 − 2 × the Hamming distance of the overlap, at the best shift."""
    padded, best = F.pad(probes, (_REACH,) * 4), probes.new_full((len(probes), len(gallery)), -1)
    for y in range(2 * _REACH + 1):
        for x in range(2 * _REACH + 1):
            bits = len(_ANGLES) * (FINE - abs(y - _REACH)) * (FINE - abs(x - _REACH))
            best = best.maximum(padded[..., y : y + FINE, x : x + FINE].flatten(1) @ gallery.flatten(1).T / bits)
    return best


def steerable_bocv(detail: Tensor) -> Tensor:
    """The code's harmonics over orientation (N, 6, FINE, FINE), no longer than 1. A weak response counts for less."""
    filters = _gabor_filters(18, _FINER_OMEGA)  # an even size centres them on the descriptor's cells
    filters = filters / filters.abs().sum((1, 2, 3), keepdim=True)
    signs = torch.tanh(F.conv2d(detail, filters.to(detail), stride=SIDE // FINE, padding=7) / _SOFTNESS)
    waves = [wave(order * _ANGLES) * math.sqrt(1 + bool(order)) for order in ORDERS for wave in (torch.cos, torch.sin)]
    return torch.einsum("ko,nohw->nkhw", torch.stack(waves).to(detail) / len(_ANGLES), signs)
