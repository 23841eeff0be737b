"""The eight ways to lay a square image down. Each makes another palm of it."""

from torch import Tensor

from diffpalm.pixels import send

# Bit 0 of an orientation mirrors, bit 1 transposes and bit 2 turns by 180°.
MIRROR = 1
_CHANGES = (lambda x: x.flip(-1), lambda x: x.mT, lambda x: x.flip(-2, -1))


def orient(images: Tensor, orientation: int) -> Tensor:
    for bit, change in enumerate(_CHANGES):
        images = change(images) if orientation >> bit & 1 else images
    return images


def orient_each(images: Tensor, orientations: Tensor) -> Tensor:
    """(B, C, H, W), each image in its own orientation. Those are on the CPU."""
    images = images.clone()
    for orientation in set(orientations.tolist()) - {0}:
        rows = send((orientations == orientation).nonzero()[:, 0], images.device)
        images[rows] = orient(images[rows], orientation)
    return images
