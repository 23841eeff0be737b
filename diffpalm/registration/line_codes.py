"""The classical baselines. Each codes the lines at every fourth pixel as signs, and slides one code over another."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from diffpalm.registration.bocv import gabor_filters
from diffpalm.registration.descriptor import FINE, SIDE

_GABOR_SIZE, _OMEGA = 17, 0.5
_ORDINAL_SIZE, _ALONG, _ACROSS = 35, 5.0, 1.5  # the Gaussians' σ, in pixels
_PROBES, _GALLERY = 48, 256  # a block whose products fit the cache


def _responses(images: Tensor, filters: Tensor) -> Tensor:
    padded = F.pad(images, (filters.shape[-1] // 2,) * 4, "reflect")
    return F.conv2d(padded, filters.to(images), stride=SIDE // FINE)


def bocv(images: Tensor) -> Tensor:
    """Guo et al. (2009): the sign of each of six Gabor responses."""
    return _responses(images, gabor_filters(_GABOR_SIZE, _OMEGA)) > 0


def compcode(images: Tensor) -> Tensor:
    """Kong and Zhang (2004): the darkest orientation, as three bits whose Hamming distance is the angular one."""
    winners = _responses(images, gabor_filters(_GABOR_SIZE, _OMEGA)).argmin(1, keepdim=True)
    bits = torch.arange(3, device=images.device).view(3, 1, 1)
    return (bits < winners) & (winners <= bits + 3)


def ordinal(images: Tensor) -> Tensor:
    """Sun et al. (2005): which of two long Gaussians at right angles sees the brighter skin, at three angles."""
    steps = torch.arange(_ORDINAL_SIZE) - _ORDINAL_SIZE // 2
    turned = (steps + 1j * steps[:, None]) * torch.exp(-1j * math.pi / 6 * torch.arange(6)).view(6, 1, 1, 1)
    gaussians = torch.exp(-(turned.real / _ALONG).square() / 2 - (turned.imag / _ACROSS).square() / 2)
    gaussians = gaussians * (gaussians > 1e-6)  # denormal numbers slow a CPU
    return _responses(images, gaussians[:3] - gaussians[3:]) > 0


class LineCode(NamedTuple):
    encode: Callable[[Tensor], Tensor]  # grey (N, 1, SIDE, SIDE) to bits (N, C, FINE, FINE)
    reach: int  # the largest shift, in cells


LINE_CODES = {"compcode": LineCode(compcode, 2), "ordinal": LineCode(ordinal, 4), "bocv": LineCode(bocv, 4)}


def code_scores(probes: Tensor, gallery: Tensor, reach: int) -> Tensor:
    """(P, G): 1 − 2 × the share of bits that differ in the overlap, at the best shift.

    All shifts along a row come from one product of Fourier transforms, which is a quarter of the arithmetic.
    """
    side, device = probes.shape[-1], probes.device
    length, shifts = side + reach, torch.arange(-reach, reach + 1, device=device)
    bits = probes.shape[1] * (side - shifts.abs())[:, None] * (side - shifts.abs())
    waves = torch.fft.irfft(
        torch.eye(length // 2 + 1, device=device) * torch.tensor([1, 1j], device=device)[:, None, None], length
    )
    inverse = waves[..., shifts].permute(2, 1, 0).flatten(1)  # (x shift, frequency and part)

    def spectra(codes: Tensor) -> Tensor:
        return torch.view_as_real(torch.fft.rfft(2 * codes.float() - 1, length)).permute(3, 0, 2, 1, 4)

    keys = [spectra(block).flatten(2).contiguous() for block in gallery.split(_GALLERY)]
    rows = []
    for block in probes.split(_PROBES):
        padded = F.pad(spectra(block), (0, 0, 0, 0, reach, reach))
        moved = torch.cat([padded[:, :, y : y + side] for y in range(len(shifts))], dim=1)
        # The real and the imaginary part of each product with a conjugate, as real matrix products.
        queries = torch.cat([moved, moved.flip(-1) * moved.new_tensor([1, -1])], dim=1).flatten(2)
        sums = (
            (inverse @ (queries @ key.mT).view(inverse.shape[1], -1)).view(*bits.shape, len(block), -1) for key in keys
        )
        rows.append(torch.cat([each.round_().div_(bits[..., None, None]).amax((0, 1)) for each in sums], dim=1))
    return torch.cat(rows)
