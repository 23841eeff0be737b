"""Between stored bytes and the [-1, 1] floats that networks see."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


def send(tensor: Tensor, device: torch.device | str) -> Tensor:
    """`tensor.to(device)`, but the host does not wait for what a GPU has still to do."""
    if tensor.is_cpu and torch.device(device).type == "cuda":
        return tensor.contiguous().pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def to_neg1_pos1(pixels: Tensor | np.ndarray, device: torch.device | str | None = None) -> Tensor:
    pixels = torch.as_tensor(pixels)
    return (send(pixels, device) if device else pixels).float() / 127.5 - 1


def to_bytes(images: Tensor) -> np.ndarray:
    return ((images + 1) * 127.5).round().clamp(0, 255).byte().cpu().numpy()


def to_grey(images: Tensor) -> Tensor:
    """(B, C, H, W) to (B, 1, H, W), by the luma weights of ITU-R BT.601."""
    if images.shape[1] == 1:
        return images
    red, green, blue = images.split(1, dim=1)
    return (0.299 * red).add(green, alpha=0.587).add(blue, alpha=0.114)


def fit_images(images: Tensor, shape: tuple[int, int, int]) -> Tensor:
    """(B, 1 or 3, H, W) at another network's (channels, height, width)."""
    images = to_grey(images) if shape[0] == 1 else images.expand(-1, 3, -1, -1)
    return images if images.shape[2:] == shape[1:] else F.interpolate(images, shape[1:], mode="bicubic", antialias=True)
