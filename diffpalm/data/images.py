"""The one image reader and writer."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from diffpalm.artifacts.files import atomic
from diffpalm.errors import InputError, first_line, require

EXTENSIONS = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".avif"}
EXTENSIONS |= {".heic", ".heif"}  # Pillow cannot read these, and a named error beats skipping them unseen
MAX_PIXELS = 80_000_000
MAX_IMAGES = 20_000_000
READ_BATCH = 256
_PHOTO_SIDE = 750
_MODES = {1: "L", 3: "RGB"}


def natural_order(text: str) -> list[str | int]:
    """A sort key that puts palm2 before palm10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", text))]


def find_images(folder: Path, empty: list[Path] | None = None) -> list[Path]:
    """Every image below `folder`, in natural order, hidden ones aside. Folders that hold none are added to `empty`."""
    require(folder.is_dir(), f"{folder} is not a folder" if folder.exists() else f"{folder} does not exist")
    found = []
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        visited.add(real := os.path.realpath(parent))
        shown = (name for name in folders if not name.startswith((".", "__MACOSX")))
        folders[:] = sorted((n for n in shown if os.path.realpath(f"{real}/{n}") not in visited), key=natural_order)
        paths = (Path(parent, name) for name in sorted(names, key=natural_order) if not name.startswith("."))
        found += (images := [path for path in paths if path.suffix.lower() in EXTENSIONS])
        require(len(found) <= MAX_IMAGES, f"{folder} holds more than the limit of {MAX_IMAGES:,} images")
        if empty is not None and not images and not folders:
            empty.append(Path(parent))
    require(found, f"{folder} holds no images")
    return found


def _raise(error: OSError) -> None:
    raise error


def _decode(path: Path, mode: str, enough: int) -> Image.Image:
    """A large JPEG is decoded at a reduced scale that keeps at least `enough` pixels a side."""
    try:
        with Image.open(path) as file:
            require(file.width * file.height <= MAX_PIXELS, f"it has more than {MAX_PIXELS:,} pixels")
            file.draft(None, (enough, enough))
            return _upright(file, mode)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image: {first_line(error)}") from error


def _upright(image: Image.Image, mode: str) -> Image.Image:
    require(image.mode != "F", "its pixels are floating-point, with no known range")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8, not scale them
        values = np.asarray(image)
        brightest = int(values.max())
        require(values.min() >= 0 and brightest < 2**16, "its pixels do not fit 16 bits")
        bits = next(bits for bits in (8, 12, 16) if brightest < 2**bits)  # cameras store fewer bits unscaled
        image = Image.fromarray((values >> (bits - 8)).astype(np.uint8))
    return image.convert(mode)


def _fit(image: Image.Image, size: int, rotate: int) -> np.ndarray:
    image = image.rotate(-rotate, expand=True).resize((size, size), Image.Resampling.BICUBIC)
    return np.atleast_3d(np.array(image)).transpose(2, 0, 1)


def read_image(path: Path, size: int, channels: int, rotate: int = 0) -> np.ndarray:
    """uint8 (channels, size, size), upright by its EXIF tag and then turned `rotate` degrees clockwise."""
    return _fit(_decode(path, _MODES[channels], max(size, _PHOTO_SIDE)), size, rotate)


def read_photo(path: Path) -> np.ndarray:
    """uint8 RGB (H, W, 3), upright by its EXIF tag."""
    return np.asarray(_decode(path, "RGB", _PHOTO_SIDE))


def upright_pixels(image: Image.Image) -> np.ndarray:
    """What `read_photo` gives, for an image that is already open."""
    return np.asarray(_upright(image, "RGB"))


def fit_photo(photo: np.ndarray, size: int, channels: int, rotate: int = 0) -> np.ndarray:
    """What `read_image` gives, from what `read_photo` gives."""
    return _fit(Image.fromarray(photo).convert(_MODES[channels]), size, rotate)


def read_batches(paths: Sequence[Path], size: int, channels: int, rotate: int = 0) -> Iterator[np.ndarray]:
    """uint8 (B, channels, size, size) batches, decoded on several threads."""

    def read(chunk: Sequence[Path]) -> list[np.ndarray]:
        return [read_image(path, size, channels, rotate) for path in chunk]

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for start in range(0, len(paths), READ_BATCH):
            batch = paths[start : start + READ_BATCH]
            with warnings.catch_warnings(action="ignore"):  # Pillow's remarks on palettes, sizes and EXIF
                chunks = list(pool.map(read, (batch[i : i + 32] for i in range(0, len(batch), 32))))
            yield np.stack([image for chunk in chunks for image in chunk])


def has_colour(paths: Sequence[Path]) -> bool:
    """Judged on an even sample of the files."""
    sample = np.concatenate(list(read_batches(paths[:: max(1, len(paths) // 64)], 32, 3)))
    return bool(np.ptp(sample, axis=1).mean() > 1)


def write_png(path: Path, pixels: np.ndarray) -> None:
    """Write uint8 (C, H, W), whole or not at all."""
    image = Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))
    with atomic(path, durable=False) as partial:
        image.save(partial, "PNG", compress_level=1)
