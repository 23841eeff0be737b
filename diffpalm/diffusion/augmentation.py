"""What happens to a training image, and to its crease map with it."""

import torch
import torch.nn.functional as F
from torch import Tensor


def stretch(images: Tensor) -> Tensor:
    """Spread each image over [-1, 1], with one minimum and maximum for all its channels."""
    low, high = images.amin((1, 2, 3), keepdim=True), images.amax((1, 2, 3), keepdim=True)
    return 2 * (images - low) / (high - low).clamp_min(1e-6) - 1


def zoom_and_mirror(images: Tensor, draws: Tensor, zoom: list[float], mirror: bool) -> Tensor:
    """Enlarge, crop and mirror each image as its four uniform `draws` say."""
    window = 1 / (zoom[0] + (zoom[1] - zoom[0]) * draws[:, 0])
    theta = draws.new_zeros(len(draws), 2, 3)
    theta[:, 0, 0] = torch.where((draws[:, 1] < 0.5) & mirror, -window, window)
    theta[:, 1, 1] = window
    theta[:, :, 2] = (2 * draws[:, 2:4] - 1) * (1 - window[:, None])
    grid = F.affine_grid(theta.to(images.device), list(images.shape), align_corners=False)
    # Bicubic, since bilinear would blur away the finest wrinkles.
    return F.grid_sample(images, grid, "bicubic", "border", align_corners=False).clamp(-1, 1)
