"""The forms in which a caller may give an image, and cropping one."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from diffpalm.composer import load_config
from diffpalm.data.images import read_photo, upright_pixels
from diffpalm.errors import InputError, require, require_range
from diffpalm.evaluation.config import VerifyConfig
from diffpalm.runtime.device import own_precision

# A file, a Pillow image, or pixels as (H, W), (H, W, C) or (C, H, W): uint8, or floats from 0 to 1.
ImageLike = str | os.PathLike[str] | Image.Image | Tensor | np.ndarray


@own_precision()
def crop_palm(photo: ImageLike, size: int = 128, mirror: bool = False, landmarker: str | None = None) -> Tensor:
    """The ROI that `extract_roi` writes for a hand photo, as uint8 (3, size, size). If there is none it raises why."""
    from diffpalm.cropping.cropper import find_landmarker, make_cropper

    require_range("size", size, 32, 1024)
    crop = make_cropper(find_landmarker(landmarker or verify_defaults().landmarker), size)
    cropped = crop(as_photo(photo)).unless_a_back()
    if (roi := cropped.roi(mirror)) is None:
        raise InputError(f"{name_of(photo)} cannot be cropped: {cropped.crop.rejection}")
    return torch.from_numpy(roi.copy())


def verify_defaults() -> VerifyConfig:
    return load_config("verify", VerifyConfig, {"probe": "probe", "gallery": "gallery"})


def name_of(image: ImageLike) -> str:
    return os.fspath(image) if isinstance(image, str | os.PathLike) else "an image"


def is_one_image(images: Any) -> bool:
    if not isinstance(images, Tensor | np.ndarray):
        return isinstance(images, str | os.PathLike | Image.Image)
    if images.ndim != 3 or images.shape[2] in (1, 3, 4):
        return images.ndim < 4
    if isinstance(images, Tensor):
        return len(images) in (1, 3)
    cause = f"an array of shape {images.shape} may be three grey images or one in colour"
    require(len(images) != 3, f"{cause}: give a list of the images")
    return False


def as_photo(image: ImageLike) -> np.ndarray:
    """uint8 RGB (H, W, 3)."""
    if isinstance(image, Image.Image):
        return upright_pixels(image)
    if isinstance(image, str | os.PathLike):
        return read_photo(Path(image).expanduser())
    if isinstance(image, Tensor):
        image = (image.detach().float() if image.is_floating_point() else image).cpu().numpy()
    kinds = "a path, a Pillow image, a NumPy array or a tensor"
    require(isinstance(image, np.ndarray), f"an image must be {kinds}, not {type(image)}")
    pixels = np.atleast_3d(image)
    pixels = pixels if pixels.shape[-1] in (1, 3, 4) else np.moveaxis(pixels, 0, -1)
    fits = image.ndim in (2, 3) and pixels.size and pixels.shape[2] in (1, 3, 4)
    require(fits, f"an image must be (H, W), (H, W, C) or (C, H, W), with 1, 3 or 4 channels; got {image.shape}")
    if pixels.dtype != np.uint8:
        in_range = pixels.dtype.kind == "f" and pixels.min() >= 0 and pixels.max() <= 1
        require(in_range, "an image must be uint8, or floats from 0 to 1")
        pixels = (255 * pixels).round().astype(np.uint8)
    return np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3)).copy()
