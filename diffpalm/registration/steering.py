"""Maps of steerable descriptors, which can be turned without describing the image again (Freeman and Adelson, 1991).

Channels 2k and 2k + 1 are one complex number, whose phase moves by orders[k] times the image's rotation.
Places are complex too: x + iy, with y downwards, and each from -1 to 1 across the image.
"""

import torch
import torch.nn.functional as F
from torch import Tensor


def cell_centres(side: int, device: torch.device | None = None) -> Tensor:
    """Complex (side, side)."""
    steps = (2 * torch.arange(side, device=device) + 1) / side - 1
    return steps + 1j * steps[:, None]


def sample(maps: Tensor, places: Tensor, padding: str = "zeros") -> Tensor:
    """(B, C, H, W) at complex places (B, h, w)."""
    return F.grid_sample(maps, torch.view_as_real(places), padding_mode=padding, align_corners=False)


def steer(maps: Tensor, orders: Tensor, angles: Tensor) -> Tensor:
    """The descriptors (B, C, H, W) that each image would have after turning clockwise by `angles` (B,), in place."""
    phases = angles[:, None] * orders
    blocks = torch.stack([phases.cos(), -phases.sin(), phases.sin(), phases.cos()], dim=1).unflatten(1, (2, 2))
    matrices = torch.diag_embed(blocks).permute(0, 3, 1, 4, 2).flatten(3).flatten(1, 2)
    return (matrices @ maps.flatten(2)).view(maps.shape)
