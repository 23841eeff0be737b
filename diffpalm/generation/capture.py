"""How one photo of a palm differs from the next: where it is cropped, how it is lit, and what the camera does to it.

Each change is a function of the sample's own standard normal draws.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from diffpalm.creases.deformation import FIELD_SIZE, KNOTS, Warp, displaced
from diffpalm.creases.gaussian import Gaussian
from diffpalm.diffusion.noise import SharedNoise, Stream
from diffpalm.diffusion.spectrum import dct, idct
from diffpalm.generation.config import Variation
from diffpalm.pixels import send, to_grey
from diffpalm.recognition.filters import blur, blur_matrix
from diffpalm.runtime.seeding import derive_seed

POSE_DRAWS = 6 + FIELD_SIZE
_PHOTO_DRAWS = (9, 16, 14 * 14, 3, 8)
_MARGIN = 1 / 8  # of the side, so that two crops can lie a quarter apart
_ROUGH_TURN, _ROUGH_SCALE = 8.0, 0.08
_LINE_WIDTH = 3 / 128  # detail that a blur of this σ removes counts as lines
_JPEG_BLOCK = 8
_METERED_PATCHES = 32  # a side
_WARM = 0.05  # red over green, in an image that spans 2


def canvas_side(size: int, stride: int) -> int:
    """The side on which a network of this stride renders a palm and its margin."""
    step = math.lcm(stride, 2)
    return step * math.ceil(size * (1 + 2 * _MARGIN) / step)


@dataclass
class Capture:
    variation: Variation
    strength: float
    cupping: Gaussian | None  # over displacement fields
    cupping_strength: float

    @property
    def moves(self) -> bool:
        return bool(self.strength or self.cupping_strength)

    def draw_poses(self, noise: SharedNoise) -> Tensor:
        return self.poses(replace(noise, device="cpu").beside((POSE_DRAWS,), False, Stream.POSE))

    def poses(self, normal: Tensor) -> Tensor:
        """(B, POSE_DRAWS) to displacement fields (B, 2, KNOTS, KNOTS), as shares of the crop's side."""
        ranges, (place, cupping) = self.variation, normal.split([6, FIELD_SIZE], dim=1)
        usual = normal.new_tensor([ranges.shift, ranges.shift, ranges.turn, ranges.scale, ranges.tilt])
        rough = normal.new_tensor([_MARGIN, _MARGIN, _ROUGH_TURN, _ROUGH_SCALE, 2 * ranges.tilt])
        uniform = torch.special.ndtr(place)
        is_rough = uniform[:, 5:] < ranges.rough
        drawn = self.strength * torch.where(is_rough, rough * (2 * uniform[:, :5] - 1), usual * place[:, :5])
        x, y, degrees, scale, tilt = drawn.T[..., None, None]
        steps = torch.linspace(-0.5, 0.5, KNOTS)
        points = torch.complex(*torch.broadcast_tensors(steps, steps[:, None]))
        moved = torch.polar(scale.exp(), degrees.deg2rad()) * (points + tilt * points.conj()) - points
        fields = torch.stack([moved.real + x.clamp(-_MARGIN, _MARGIN), moved.imag + y.clamp(-_MARGIN, _MARGIN)], 1)
        if self.cupping is None:
            return fields
        bends = torch.from_numpy(np.float32(self.cupping_strength * self.cupping.factor.T))
        return fields + (cupping @ bends).view_as(fields)

    def crop(self, canvases: Tensor, poses: Tensor, size: int) -> Tensor:
        if self.moves:
            return displaced(canvases, send(poses, canvases.device), size)
        margin = (canvases.shape[-1] - size) // 2
        return canvases[..., margin : margin + size, margin : margin + size]

    def cupped(self, creases: Tensor, noise: SharedNoise) -> tuple[Tensor, SharedNoise]:
        """Cupping with no other change: what the denoiser is given bends, and its picture is left alone."""
        if self.cupping is None:
            return creases, noise
        pairs = zip(noise.identities, noise.samples, strict=True)
        streams = (np.random.default_rng(derive_seed(noise.seed, *pair)) for pair in pairs)
        fields = torch.from_numpy(np.stack([self.cupping.sample(rng, self.cupping_strength) for rng in streams]))
        warp = Warp(fields.view(-1, 2, KNOTS, KNOTS).float().to(creases.device), creases.shape[-1])
        return warp.images(creases), replace(noise, warp=warp.noise)

    def photograph(self, images: Tensor, noise: SharedNoise) -> Tensor:
        """(B, C, H, W) in [-1, 1]. A grey camera's images stay grey."""
        if not self.strength:
            return metered(images)
        ranges, size = self.variation, images.shape[-1]
        draws = self.strength * noise.beside((sum(_PHOTO_DRAWS),), False, Stream.PHOTO).clamp(-2.5, 2.5)
        shading, depths, blood, balance, rest = draws.split(_PHOTO_DRAWS, dim=1)
        exposure, depth, across, down, flush, focus, grain, compression = rest.T[..., None, None, None]
        light = images / 2 + 0.5
        grey = to_grey(light)
        contrast = grey.std((1, 2, 3), keepdim=True)

        lines = grey - blur(grey, send(blur_matrix(size, _LINE_WIDTH * size), grey.device))
        deeper = (ranges.line_depth * (depth + _smooth(depths, size)) / math.sqrt(2)).expm1() * lines
        slopes = torch.gradient(lines, spacing=128 / size, dim=(2, 3))
        deeper += ranges.relief * (down * slopes[0] + across * slopes[1])
        deeper += ranges.blotches * flush.relu() * contrast * _smooth(blood, size) / self.strength
        gain = (ranges.exposure * exposure + ranges.shading * _smooth(shading, size)).exp()
        if images.shape[1] == 3:
            has_colour = (light - grey).abs().mean((1, 2, 3), keepdim=True) > 0.01
            gain = gain * (ranges.white_balance * balance[..., None, None] * has_colour).exp()
        light = metered(2 * (light + deeper) * gain - 1) / 2 + 0.5

        # Half of the samples get none of each.
        light = blur(light, blur_matrix(size, ranges.focus * size / 128 * focus[..., 0, 0].relu()))
        light = light + ranges.noise * grain.relu() * contrast * noise.beside((1, size, size), False, Stream.SENSOR)
        if ranges.compression and size % _JPEG_BLOCK == 0:
            grey = to_grey(light)
            light = light + _compressed(grey, ranges.compression * compression.relu() * contrast) - grey
        return (2 * light - 1).clamp(-1, 1)


def metered(images: Tensor) -> Tensor:
    """Into [-1, 1], as a camera would: it turns the light down until no patch of skin is white.

    One colour may clip in part, as red does on pale skin. Dimming that away would turn highlights grey.
    """
    patches = F.avg_pool2d(to_grey(images), max(1, images.shape[-1] // _METERED_PATCHES))
    deviation, mean = torch.std_mean(images, (2, 3), keepdim=True)
    brightest = patches.amax((2, 3), keepdim=True).maximum((mean + deviation).amax(1, keepdim=True)).clamp_min(1)
    return (images + (images + 1) * (2 / (brightest + 1) - 1)).clamp(-1, 1)


def without_green_highlights(images: Tensor) -> Tensor:
    """A highlight fades to white, and the generator can overshoot that. A camera with a green cast keeps it."""
    if images.shape[1] == 1:
        return images
    red, green, blue = images.split(1, dim=1)
    is_warm = (red - green).mean((2, 3), keepdim=True) > _WARM
    excess = (green - red).relu() * is_warm
    return torch.cat([red + excess, green, blue], dim=1)


def _smooth(knots: Tensor, size: int) -> Tensor:
    side = math.isqrt(knots.shape[1])
    return F.interpolate(knots.reshape(-1, 1, side, side), size, mode="bicubic", align_corners=True)


def _compressed(grey: Tensor, step: Tensor) -> Tensor:
    """JPEG's loss: each block's DCT is rounded, and more coarsely at higher frequencies."""
    blocks = grey.unfold(2, _JPEG_BLOCK, _JPEG_BLOCK).unfold(3, _JPEG_BLOCK, _JPEG_BLOCK)[:, 0, ..., None, :, :]
    index = torch.arange(_JPEG_BLOCK, device=grey.device)
    steps = step[..., None, None].clamp_min(1e-5) * (1 + (index[:, None] + index) / 4)
    return idct((dct(blocks) / steps).round() * steps)[..., 0, :, :].transpose(2, 3).reshape(grey.shape)
