"""What two pictures share in place that the skin mask did not know: something on the camera, or laid over both."""

import torch
import torch.nn.functional as F
from torch import Tensor

from diffpalm.registration.descriptor import FINE, skin_blurred

_IDENTICAL, _SIMILAR, _NEARLY_ALL = 0.8, 0.45, 0.75  # two correlations of pixels, and a share of the skin
_LINE_SIGMAS, _DEEPEST = (1.0, 2.5), 5.0  # in pixels, and in deviations
_CHANCE = (0.08, 0.13)  # between these correlations of texture, chance ceases to explain it
_GAIN = (0.02, 0.01)  # between these, registering ceases to have found anything
_STILL, _STILL_SLOPE, _MOST, _DOUBT = 0.2, 0.74, 0.8, 0.04  # of the least that a still hand's lines correlate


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
    """(N, 1, FINE, FINE) from 0 to 1. Contrast is not evened out, so the main creases outweigh a faint pattern."""
    near, far = (skin_blurred(images, skin, sigma) for sigma in _LINE_SIGMAS)
    depth = F.adaptive_avg_pool2d((far - near) * skin, FINE)
    return (depth * torch.rsqrt(depth.square().mean((1, 2, 3), True) + 1e-12) - 1).clamp_min(0) / _DEEPEST


def shares_a_pattern(texture: Tensor, lines: Tensor, gain: Tensor) -> Tensor:
    """From 0 to 1 (P,): how surely each pair agrees only by dirt, a watermark or a sensor's pattern.

    Then the `texture`s correlate as they lie, and registering them brings no `gain` in score. That is true of a hand
    that kept still too, but its deep `lines` also correlate.
    """
    still = (_STILL + _STILL_SLOPE * texture).clamp_max(_MOST)
    return _ramp(texture, *_CHANCE) * _ramp(gain, *_GAIN) * _ramp(lines - still, 0, -_DOUBT)


def _ramp(values: Tensor, zero: float, one: float) -> Tensor:
    return ((values - zero) / (one - zero)).clamp(0, 1)


def _band(like: Tensor, stride: int, reach: float) -> Tensor:
    """(FINE, stride·FINE): a product with it sums the entries within `reach` of each cell's centre."""
    centres = stride * (torch.arange(FINE, device=like.device) + 0.5) - 0.5
    return ((torch.arange(stride * FINE, device=like.device) - centres[:, None]).abs() < reach).to(like)
