"""The eight ways to lay a square image down. Each makes another palm of it."""

import torch
from torch import Tensor

# Bit 0 of an orientation mirrors, bit 1 transposes and bit 2 turns by 180°.
MIRROR = 1
_CHANGES = (lambda x: x.flip(-1), lambda x: x.mT, lambda x: x.flip(-2, -1))


def orient(images: Tensor, orientation: Tensor | int) -> Tensor:
    """(B, C, H, W) in one orientation, or each image in its own."""
    for bit, change in enumerate(_CHANGES):
        chosen = (orientation >> bit) % 2 == 1
        if isinstance(chosen, bool):
            images = change(images) if chosen else images
        elif chosen.any():
            images = torch.where(chosen.to(images.device).view(-1, 1, 1, 1), change(images), images)
    return images
