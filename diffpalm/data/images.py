"""The one image reader and writer."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.PngImagePlugin import PngInfo

from diffpalm.artifacts.files import atomic
from diffpalm.data.parallel import map_files
from diffpalm.errors import InputError, first_line, require

MAX_PIXELS = 170_000_000  # Pillow refuses a little more, and warns from half of that
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
_PHOTO_SIDE = 750
_WIDEST = 1.3  # below the 4:3 of a photo
_DEEP_COLOUR = re.compile(r"(RGB[AX]?|LA);16|'RGB', 65535")  # in the raw modes of PNG and TIFF, and of PPM
_MODES = {1: "L", 3: "RGB"}


def decode_image(path: Path, mode: str, enough: int | None = None) -> Image.Image:
    """A large JPEG is decoded at a reduced scale that keeps at least `enough` pixels a side."""
    try:
        with path.open("rb") as stream, Image.open(stream) as file:
            require(file.width * file.height <= MAX_PIXELS, f"it has more than {MAX_PIXELS:,} pixels")
            file.draft(None, (enough, enough) if enough else None)
            return _upright(file, mode)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        require(path.suffix.lower() not in (".heic", ".heif"), f"{path} is in HEIC: export it as a JPEG or PNG")
        cause = "its format is unknown" if isinstance(error, UnidentifiedImageError) else first_line(error)
        raise InputError(f"{path} cannot be read as an image: {cause}") from error


def _upright(image: Any, mode: str) -> Image.Image:
    require(image.mode != "F", "its pixels are floating-point, with no known range")
    if _DEEP_COLOUR.search(str(getattr(image, "tile", ""))) and image.fp:  # Pillow keeps only its high bytes
        import cv2

        image.fp.seek(0)
        values = cv2.imdecode(np.frombuffer(image.fp.read(), np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB)
        require(values is not None, "it is damaged")
        return _from_16_bits(np.asarray(values)).convert(mode)
    image = ImageOps.exif_transpose(image)
    return (_from_16_bits(np.asarray(image)) if image.mode.startswith("I") else image).convert(mode)


def _from_16_bits(values: np.ndarray) -> Image.Image:
    brightest = int(values.max())
    require(values.min() >= 0 and brightest < 2**16, "its pixels do not fit 16 bits")
    bits = next(bits for bits in (8, 10, 12, 14, 16) if brightest < 2**bits)  # cameras store fewer bits unscaled
    return Image.fromarray((values >> (bits - 8)).astype(np.uint8))


def _fit(image: Image.Image, size: int, rotate: int, name: object) -> np.ndarray:
    if max(image.size) > _WIDEST * min(image.size):
        cause = f"{name} is {max(image.size) / min(image.size):.1f} times as long as it is wide, and an ROI is square"
        raise InputError(f"{cause}: extract_roi crops photos of whole hands")
    image = image.rotate(-rotate, expand=True).resize((size, size), Image.Resampling.BICUBIC)
    return np.atleast_3d(np.array(image)).transpose(2, 0, 1)


def read_image(path: Path, size: int, channels: int, rotate: int = 0) -> np.ndarray:
    """uint8 (channels, size, size), upright by its EXIF tag and then turned `rotate` degrees clockwise."""
    return _fit(decode_image(path, _MODES[channels], max(size, _PHOTO_SIDE)), size, rotate, path)


def read_photo(path: Path) -> np.ndarray:
    """uint8 RGB (H, W, 3), upright by its EXIF tag."""
    return np.asarray(decode_image(path, "RGB", _PHOTO_SIDE))


def upright_pixels(image: Image.Image) -> np.ndarray:
    """What `read_photo` gives, for an image that is already open."""
    return np.asarray(_upright(image, "RGB"))


def fit_photo(photo: np.ndarray, size: int, channels: int, rotate: int = 0, name: object = "an image") -> np.ndarray:
    """What `read_image` gives, from what `read_photo` gives."""
    return _fit(Image.fromarray(photo).convert(_MODES[channels]), size, rotate, name)


def read_batches(paths: Sequence[Path], size: int, channels: int, rotate: int = 0) -> Iterator[np.ndarray]:
    """uint8 (B, channels, size, size) batches."""
    return map(np.stack, map_files(lambda path: read_image(path, size, channels, rotate), paths))


def has_colour(paths: Sequence[Path]) -> bool:
    """Judged on an even sample of the files."""
    sample = np.concatenate(list(read_batches(paths[:: max(1, len(paths) // 64)], 32, 3)))
    return bool(np.ptp(sample, axis=1).mean() > 1)


def png_bytes(pixels: np.ndarray, mark: str | None = None) -> bytes:
    """Of uint8 (C, H, W). `mark` goes into a text chunk at the head of the file."""
    image, text = Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0)), PngInfo()
    if mark:
        text.add_text("Source", mark)
    image.save(file := io.BytesIO(), "PNG", compress_level=1, pnginfo=text)
    return file.getvalue()


def write_png(path: Path, pixels: np.ndarray, mark: str | None = None) -> None:
    """Whole or not at all."""
    with atomic(path, durable=False) as partial:
        partial.write_bytes(png_bytes(pixels, mark))
