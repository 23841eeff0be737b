"""The eight ways to lay a square image down. Each makes another palm of it."""

import torch
from torch import Tensor

from diffpalm.pixels import send

# Bit 0 of an orientation mirrors, bit 1 transposes and bit 2 turns by 180°.
MIRROR = 1
_CHANGES = (lambda x: x.flip(-1), lambda x: x.mT, lambda x: x.flip(-2, -1))


def orient(images: Tensor, orientation: int) -> Tensor:
    for bit, change in enumerate(_CHANGES):
        images = change(images) if orientation >> bit & 1 else images
    return images


def orient_each(images: Tensor, orientations: Tensor, count: int = 8) -> Tensor:
    """(B, C, H, W), each image in its own orientation, all below `count`. It launches the same kernels for any."""
    orientations = send(orientations, images.device).view(-1, 1, 1, 1)
    for bit, change in enumerate(_CHANGES[: (count - 1).bit_length()]):
        images = torch.where((orientations >> bit) % 2 == 1, change(images), images)
    return images
