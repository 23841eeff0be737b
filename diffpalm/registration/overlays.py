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
_CHANCE = (0.08, 0.2)  # between these correlations of texture, chance ceases to explain it
_GAIN = (0.02, 0.01)  # between these, registering ceases to have found anything
# The least that a still hand's lines correlate: it rises with the texture's correlation until it clears what
# strangers' main lines reach, and again once a pattern could drown the palm and shape its deep lines.
_STILL, _STILL_SLOPE, _LOOK_ALIKES, _DROWNED, _DOUBT = 0.42, 0.8, 0.78, 0.8, 0.02
_SURPLUS, _LENIENCE = (0, 0.08), 0.14  # a fine pattern scores less than it correlates, and a palm more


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


def shares_a_pattern(texture: Tensor, lines: Tensor, score: Tensor, gain: Tensor) -> Tensor:
    """From 0 to 1 (P,): how surely each pair agrees only by dirt, a watermark or a sensor's pattern.

    Then the `texture`s correlate as they lie, and registering them brings no `gain` in `score`. That is true of a
    hand that kept still too, but its deep `lines` also correlate.
    """
    look_alikes = _LOOK_ALIKES - _LENIENCE * _ramp(score - texture, *_SURPLUS)
    still = (_STILL + _STILL_SLOPE * texture).minimum(look_alikes) + (texture - _DROWNED).relu()
    return _ramp(texture, *_CHANCE) * _ramp(gain, *_GAIN) * _ramp(lines - still, 0, -_DOUBT)


def _ramp(values: Tensor, zero: float, one: float) -> Tensor:
    return ((values - zero) / (one - zero)).clamp(0, 1)


def _band(like: Tensor, stride: int, reach: float) -> Tensor:
    """(FINE, stride·FINE): a product with it sums the entries within `reach` of each cell's centre."""
    centres = stride * (torch.arange(FINE, device=like.device) + 0.5) - 0.5
    return ((torch.arange(stride * FINE, device=like.device) - centres[:, None]).abs() < reach).to(like)
