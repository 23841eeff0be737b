"""PCEM, the palm crease extraction module of PCE-Palm (Jin et al., AAAI 2024)."""

import functools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

SIDE = 256
CREASE_SHARE = 0.1
_RADIUS = 15
_PADDED = 320  # room for two kernel radii on each side, and a fast FFT size


@functools.cache
def _filters() -> Tensor:
    """The spectra of "subtract a blur, then correlate with a line", one for each of six directions."""
    offsets = torch.arange(-_RADIUS, _RADIUS + 1)
    kernels = torch.zeros(7, _PADDED, _PADDED)
    along_line = torch.exp(-0.5 * (2 * offsets / _RADIUS) ** 2)
    for index in range(6):
        angle = math.radians(30 * index)
        direction = torch.tensor([math.sin(angle), math.cos(angle)])
        rows, columns = (direction[:, None] / direction.abs().max() * offsets).round().long()
        kernels[index, rows, columns] = -along_line / along_line.sum()
    blur = torch.exp(-0.5 * (offsets / 5) ** 2)
    kernels[6, offsets[:, None], offsets] = torch.outer(blur, blur) / blur.sum() ** 2
    spectra = torch.fft.rfft2(kernels).real  # every kernel is symmetric about its centre
    return spectra[:6] * (1 - spectra[6])


def crease_energy(grey: Tensor) -> Tensor:
    """How much each pixel looks like a dark line: (B, 1, H, W) to (B, 1, 256, 256)."""
    margin = (_PADDED - SIDE) // 2
    resized = F.interpolate(grey.float(), (SIDE, SIDE), mode="bilinear")
    spectrum = torch.fft.rfft2(F.pad(resized, (margin,) * 4, mode="reflect"))
    responses = torch.fft.irfft2(spectrum * _filters().to(grey.device))
    return responses[..., margin:-margin, margin:-margin].amax(1, keepdim=True)


def strongest(energy: Tensor, share: float = CREASE_SHARE) -> Tensor:
    """True on the `share` of each image's pixels with the most energy."""
    flat = energy.flatten(1)
    threshold = flat.kthvalue(round((1 - share) * flat.shape[1]), dim=1).values
    return energy > threshold.view(-1, 1, 1, 1)


def principal_creases(grey: Tensor) -> Tensor:
    """Only the long lines, at the even width of drawn ones: (B, 1, H, W) to boolean (B, 1, 256, 256).

    A full map marks every wrinkle, so a generator trained on those alone reads the bare skin of a drawn map
    as "no wrinkles here". Maps like these leave the wrinkles for it to invent.
    """
    energy = _blur(crease_energy(_blur(grey, grey.shape[-1] / 128)), 1.5)
    strong, planes = strongest(energy, 0.12)[:, 0].cpu().numpy(), energy[:, 0].cpu().numpy()
    return _each_plane(_long_ridges, strong, planes).to(grey.device)


def _long_ridges(strong: np.ndarray, energy: np.ndarray) -> np.ndarray:
    ridges = strong & (energy > 0.75 * cv2.dilate(energy, np.ones((7, 7), np.uint8)))
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(ridges.astype(np.uint8))
    is_long = np.hypot(boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT]) >= 0.3 * SIDE
    return is_long[np.asarray(labels, np.intp)] & ridges


def _blur(images: Tensor, sigma: float) -> Tensor:
    planes = images[:, 0].float().cpu().numpy()
    return _each_plane(lambda plane: cv2.GaussianBlur(plane, (0, 0), sigma), planes).to(images.device)


def _each_plane(work: Callable[..., np.ndarray], *planes: np.ndarray) -> Tensor:
    """A GPU sends many at once, and OpenCV lets threads share them."""
    with ThreadPoolExecutor() as pool:
        return torch.from_numpy(np.stack(list((pool.map if len(planes[0]) > 1 else map)(work, *planes))))[:, None]


def crease_maps(grey: Tensor) -> Tensor:
    """(B, 1, H, W) to uint8 (B, 2, H, W): PCEM's map and its principal creases. 0 is crease and 255 is skin."""
    maps = []
    for batch in grey.split(1 if grey.is_cpu else 256):  # one image's spectra fit a CPU's cache
        masks = torch.cat([strongest(crease_energy(batch)), principal_creases(batch)], dim=1)
        maps.append(255 - 255 * F.interpolate(masks.float(), grey.shape[2:], mode="area"))
    return torch.cat(maps).round().byte()
