"""The orthonormal DCT over (C, H, W), in which palm images are close to uncorrelated."""

import functools
import math

import torch
from torch import Tensor


@functools.cache
def _basis(n: int, device: torch.device) -> Tensor:
    with torch.inference_mode(False):  # the cached matrix must also serve training
        index = torch.arange(n, dtype=torch.float64)
        rows = torch.cos(math.pi / n * index[:, None] * (index + 0.5)) * math.sqrt(2 / n)
        rows[0] /= math.sqrt(2)
        return rows.float().to(device)


def _transform(x: Tensor, inverse: bool) -> Tensor:
    colour, rows, columns = (_basis(n, x.device).T if inverse else _basis(n, x.device) for n in x.shape[-3:])
    if len(colour) > 1:
        x = torch.einsum("dc,...chw->...dhw", colour, x)
    return rows @ x @ columns.T


def dct(images: Tensor) -> Tensor:
    return _transform(images, inverse=False)


def idct(coefficients: Tensor) -> Tensor:
    return _transform(coefficients, inverse=True)
