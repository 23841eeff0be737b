"""Gaussian blurs as matrix products, which are fast on any device and at any width."""

import torch
from torch import Tensor


def blur_matrix(size: int, sigma: Tensor | float) -> Tensor:
    """(..., size, size) with rows that sum to 1, so borders neither darken nor mirror."""
    sigma = torch.as_tensor(sigma).clamp_min(1e-3)[..., None, None]
    index = torch.arange(size, device=sigma.device)
    distance = (index[:, None] - index) / sigma
    # Exact zeros in the tails: denormal numbers would slow a CPU many times over.
    weights = torch.exp(-0.5 * distance.square().clamp_max(25)) * (distance.abs() < 4)
    return weights / weights.sum(-1, keepdim=True)


def blur(images: Tensor, matrix: Tensor) -> Tensor:
    return matrix @ images @ matrix.mT


def local_contrast(images: Tensor, matrix: Tensor) -> Tensor:
    """Subtract the local mean and divide by the local deviation. Lighting and exposure drop out."""
    detail = images - blur(images, matrix)
    variance = blur(detail.square(), matrix)
    # The floor is a geometric mean, so that one hard edge, such as a black corner, does not mute the rest.
    floor = 0.2 * (variance + 1e-6).log().mean((1, 2, 3), keepdim=True).exp()
    return detail * torch.rsqrt(variance + floor + 1e-6)
