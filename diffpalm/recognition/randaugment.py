"""RandAugment (Cubuk et al., 2020) as IDiff-Face and ID-Booth use it, on whole batches.

Each op takes images (B, C, H, W) in [0, 1] and signed strengths (B, 1, 1, 1) in [-1, 1].
"""

from collections.abc import Callable
from types import ModuleType

import torch
import torch.nn.functional as F
from torch import Tensor

from diffpalm.pixels import send

DRAWS_PER_OP = 3


def _pixel_ops() -> ModuleType:
    from torchvision.transforms.v2 import functional  # slow to import, and only this recipe needs it

    return functional


def _affine(images: Tensor, *entries: Tensor | float) -> Tensor:
    columns = [
        send(torch.as_tensor(entry), images.device).to(images.dtype).flatten().expand(len(images)) for entry in entries
    ]
    grid = F.affine_grid(torch.stack(columns, dim=1).view(-1, 2, 3), list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, "nearest", align_corners=False)


def _translate(images: Tensor, strength: Tensor) -> Tensor:
    width = images.shape[-1]
    return _affine(images, 1, 0, -2 * (150 / 331 * width * strength).trunc() / width, 0, 1, 0)


def _rotate(images: Tensor, strength: Tensor) -> Tensor:
    angle = torch.deg2rad(30 * strength)
    return _affine(images, angle.cos(), -angle.sin(), 0, angle.sin(), angle.cos(), 0)


def _grey(images: Tensor) -> Tensor:
    return _pixel_ops().rgb_to_grayscale(images).expand_as(images)


def _away_from(base: Callable[[Tensor], Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    return lambda images, strength: base(images).lerp(images, 1 + 0.9 * strength).clamp(0, 1)


def _smoothed(images: Tensor) -> Tensor:
    """Pillow's SMOOTH filter. torchvision's would wait for a GPU, as would its autocontrast."""
    smooth = images.clone()
    smooth[..., 1:-1, 1:-1] = (9 * F.avg_pool2d(images, 3, 1) + 4 * images[..., 1:-1, 1:-1]) / 13
    return smooth


def _autocontrast(images: Tensor, _: Tensor) -> Tensor:
    low, high = images.amin((2, 3), keepdim=True), images.amax((2, 3), keepdim=True)
    return torch.where(high > low, (images - low) / (high - low), images)


def _posterize(images: Tensor, strength: Tensor) -> Tensor:
    step = 2 ** (4 * strength.abs()).round()
    return ((255 * images).round() / step).floor() * step / 255


OPS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "identity": lambda images, _: images,
    "shear": lambda images, strength: _affine(images, 1, 0.3 * strength, 0.3 * strength, 0, 1, 0),
    "translate": _translate,
    "rotate": _rotate,
    "brightness": _away_from(torch.zeros_like),
    "colour": _away_from(_grey),
    "contrast": _away_from(lambda images: _grey(images).mean((1, 2, 3), keepdim=True)),
    "sharpness": _away_from(_smoothed),
    "posterize": _posterize,
    "solarize": lambda images, strength: torch.where(images >= 1 - strength.abs(), 1 - images, images),
    "autocontrast": _autocontrast,
    "equalize": lambda images, _: _pixel_ops().equalize(images),
    "grey": lambda images, _: _grey(images),
}


def rand_augment(images: Tensor, draws: Tensor, magnitude: int) -> Tensor:
    """Images in [-1, 1]. Every three draws choose an op, its bin from 1 to `magnitude` of 30, and its sign."""
    images = (images / 2 + 0.5).clamp(0, 1)
    for choice, level, sign in (columns.T for columns in draws.split(DRAWS_PER_OP, dim=1)):
        strength = torch.where(sign < 0.5, -1, 1) * ((level * magnitude).floor() + 1) / 30
        for index, op in enumerate(OPS.values()):
            if len(rows := ((choice * len(OPS)).long() == index).nonzero()[:, 0]):
                rows, amounts = (send(each, images.device) for each in (rows, strength[rows]))
                images[rows] = op(images[rows], amounts.view(-1, 1, 1, 1))
    return 2 * images - 1
