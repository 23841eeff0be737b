"""What two pictures share in place that the skin mask did not know: something on the camera, or laid over both."""

import functools
import math

import torch
import torch.nn.functional as F
from torch import Tensor

from diffpalm.registration.descriptor import FINE, skin_blurred

_IDENTICAL, _SIMILAR, _NEARLY_ALL = 0.8, 0.45, 0.75  # two correlations of pixels, and a share of the skin
_SHADING = 5.0  # σ in pixels
_LINE_WIDTH, _LINE_LENGTH, _REACH, _HEADINGS = 1.1, 6.0, 12, 12  # two σ and a radius, in half cells, and a count
_PADDED = (2 * FINE + _REACH,) * 2  # so that no line wraps around
_DEEPEST = (0.9, 0.96)  # the quantiles between which a cell comes to count as a deep line


def shared_patches(one: Tensor, other: Tensor, skin: Tensor) -> Tensor:
    """1 at the cells (P, 1, FINE, FINE) around which two textures are alike pixel for pixel.

    But if nearly all of the skin is similar too, the hand may only have kept still: `shares_a_pattern` decides that.
    """
    window, around = (_band(one, stride, reach) for stride, reach in ((2, 3), (1, 1.5)))
    product, *energies = (window @ (a * b) @ window.T for a, b in ((one, other), (one, one), (other, other)))
    correlation = product * torch.rsqrt(energies[0] * energies[1] + 1)
    in_register = (correlation > _SIMILAR).sum((1, 2, 3), True) >= _NEARLY_ALL * skin.sum((1, 2, 3), True)
    return (around @ (correlation > _IDENTICAL).float() @ around.T).clamp_max(1) * ~in_register


def deep_lines(images: Tensor, skin: Tensor) -> Tensor:
    """(N, 1, FINE, FINE) from 0 to 1: the deepest long lines.

    Length sets creases apart from dirt. Taking ranks keeps a few hard edges, as of a stamp, from outweighing them.
    """
    detail = F.adaptive_avg_pool2d((images - skin_blurred(images, skin, _SHADING)) * skin, 2 * FINE)
    spectra = torch.fft.rfft2(detail, _PADDED) * _line_filter_spectra().to(images.device)
    responses = torch.fft.irfft2(spectra, _PADDED)[..., _REACH:, _REACH:]
    depth = F.max_pool2d(responses.amax(1, keepdim=True), 2) * (F.adaptive_avg_pool2d(skin, FINE) > 0.9)
    low, high = depth.flatten(1).quantile(depth.new_tensor(_DEEPEST), dim=1)[..., None, None, None]
    return ((depth - low) / (high - low).clamp_min(1e-9)).clamp(0, 1)


@functools.cache
def _line_filter_spectra() -> Tensor:
    steps, angles = torch.arange(-_REACH, _REACH + 1.0), torch.arange(_HEADINGS)[:, None, None] * math.pi / _HEADINGS
    across = (steps * angles.cos() + steps[:, None] * angles.sin()) / _LINE_WIDTH
    along = (steps[:, None] * angles.cos() - steps * angles.sin()) / _LINE_LENGTH
    filters = (across.square() - 1) * torch.exp(-(across.square() + along.square()) / 2)
    return torch.fft.rfft2(filters - filters.mean((1, 2), keepdim=True), _PADDED)


def motion(one: Tensor, other: Tensor, weights: Tensor) -> Tensor:
    """How plainly two textures (P, 1, H, W) are shifted, turned or scaled by part of a pixel. White noise gives 1.

    A texture that moved agrees better with the other's next pixel on one side than on the other (Lucas and Kanade).
    """
    sided = torch.cat([one * other.roll(1, axis) - other * one.roll(1, axis) for axis in (2, 3)], dim=1) * weights
    steps = torch.linspace(-math.sqrt(3), math.sqrt(3), one.shape[-1], device=one.device)
    columns, rows = sided.sum(2), sided.sum(3)
    affine = torch.cat([rows.sum(2), columns @ steps, rows @ steps], dim=1)
    return (affine.square().sum(1) / (3 * sided.square().sum((1, 2, 3)) + 1e-6)).sqrt()


def shares_a_pattern(motion: Tensor, gain: Tensor, lines: Tensor) -> Tensor:
    """From 0 to 1 (P,): how surely each pair agrees only by dirt, a watermark or a sensor's pattern.

    A pattern shows no `motion`, so registering brings no `gain` in score. Even a still hand moves a little, or else
    its deep `lines` correlate almost fully. docs/matching.md says how these log odds were fitted.
    """
    for_hand = 3.5 * motion + 87 * gain.clamp_min(-0.03) - 6.4 * (1.02 - lines).log() - 14
    return (0.5 - for_hand).clamp(0, 1)  # a sigmoid would take a little from every owner


def _band(like: Tensor, stride: int, reach: float) -> Tensor:
    """(FINE, stride·FINE): a product with it sums the entries within `reach` of each cell's centre."""
    centres = stride * (torch.arange(FINE, device=like.device) + 0.5) - 0.5
    return ((torch.arange(stride * FINE, device=like.device) - centres[:, None]).abs() < reach).to(like)
