"""Batched augmentation on the training device. Each image's changes are a function of its own row of draws."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from diffpalm.pixels import send
from diffpalm.recognition.config import AugmentConfig
from diffpalm.recognition.filters import blur, blur_matrix
from diffpalm.recognition.orientation import orient_each
from diffpalm.recognition.randaugment import DRAWS_PER_OP, rand_augment

_WARP_KNOTS = 4
_HEAVY_BLUR, _HEAVY_NOISE = 5.0, 1.0
_DRAWS = (7, 2 * _WARP_KNOTS**2, 4, 9)


def draws_needed(config: AugmentConfig) -> int:
    return sum(_DRAWS) + DRAWS_PER_OP * config.rand_ops


def augment(images: Tensor, draws: Tensor, config: AugmentConfig) -> Tensor:
    """(B, C, H, W) in [-1, 1], with uniform draws (B, draws_needed), which RandAugment needs on the CPU."""
    pose, warp, camera, shading = (2 * send(draws[:, : sum(_DRAWS)], images.device) - 1).split(_DRAWS, dim=1)
    if config.mirror:  # by a late digit of the rotation's draw, which is as good as a draw of its own
        images = orient_each(images, (draws[:, 0] * 1024).long() % 2, 2)
    if config.turn or config.shift or config.scale or config.warp:
        images = _move(images, pose, warp, config)
    gamma, softness, grain, damage_draw = camera.T[..., None, None, None]
    if config.light:
        gain = torch.exp(config.light * (shading.reshape(-1, 1, 3, 3) - 1) / 2)
        gain = F.interpolate(gain, images.shape[2:], mode="bilinear", align_corners=True)
        images = 2 * gain * (images / 2 + 0.5).clamp(1e-3, 1) ** torch.exp(config.light * gamma) - 1
    # Half of the images get no blur, and half no noise. The damaged few get much more of one or the other.
    sigma, share = config.blur * softness.clamp_min(0), config.noise * grain.clamp_min(0)
    damaged = damage_draw < 2 * config.damage - 1
    sigma = torch.where(damaged & (grain < 0), _HEAVY_BLUR * (softness + 1) / 2, sigma)
    share = torch.where(damaged & (grain > 0), _HEAVY_NOISE * grain, share)
    if not images.is_cpu:  # choosing rows would wait for the device
        blurred = blur(images, blur_matrix(images.shape[-1], sigma[:, :, 0, 0]))
        images = torch.where(sigma > 0.2, blurred, images)
    elif len(rows := (sigma.flatten() > 0.2).nonzero()[:, 0]):  # less than that changes no pixel
        images = images.index_copy(0, rows, blur(images[rows], blur_matrix(images.shape[-1], sigma[rows, :, 0, 0])))
    if config.noise or config.damage:
        strength = share * images[..., ::4, ::4].std((1, 2, 3), keepdim=True)
        images = images + strength * math.sqrt(12) * (torch.rand_like(images) - 0.5)
    return rand_augment(images, draws[:, sum(_DRAWS) :], config.rand_magnitude) if config.rand_ops else images


def _move(images: Tensor, pose: Tensor, warp: Tensor, config: AugmentConfig) -> Tensor:
    """A rigid motion, a stretch and a smooth warp, in one resampling."""
    angle = math.radians(config.turn) * pose[:, 0]
    zoom = torch.exp(config.scale * (pose[:, 1:2] + 0.5 * pose[:, 2:4]))
    rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], dim=1).view(-1, 2, 2)
    theta = torch.cat([rotation * zoom[..., None], 2 * config.shift * pose[:, 4:6, None]], dim=2)
    # The field is smooth, so it is built coarse and enlarged.
    coarse = 17
    field = F.affine_grid(theta, [len(images), 1, coarse, coarse], align_corners=True).permute(0, 3, 1, 2)
    knots = 2 * config.warp * warp.reshape(-1, 2, _WARP_KNOTS, _WARP_KNOTS)
    field = field + F.interpolate(knots, coarse, mode="bicubic", align_corners=True)
    grid = F.interpolate(field.contiguous(), images.shape[2:], mode="bilinear", align_corners=True)
    moved = F.grid_sample(images, grid.permute(0, 2, 3, 1), padding_mode="border", align_corners=True)
    # A fifth get black where the picture ends, as crops at a photo's edge do.
    return moved.masked_fill_((grid.abs().amax(1, keepdim=True) > 1.01) & (pose[:, 6] < -0.6).view(-1, 1, 1, 1), -1)
