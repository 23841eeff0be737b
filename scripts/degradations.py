"""What two images may share apart from skin, as fixed tests. The code that trains the networks does not draw them."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter

Y, X = np.mgrid[:128, :128] - 63.5
RADIUS = np.hypot(X, Y)


def _seal() -> np.ndarray:
    canvas = Image.new("L", (512, 512))
    pen = ImageDraw.Draw(canvas)
    pen.ellipse((240, 240, 500, 500), outline=255, width=9)
    pen.regular_polygon((370, 310, 36), 3, fill=255)
    pen.text((370, 385), "LAB 42", 255, ImageFont.load_default(62), "mm")
    pen.text((12, 10), "2021-03-04 12:30", 255, ImageFont.load_default(44))
    return np.asarray(canvas.reduce(4)) / 255


def _watermark() -> np.ndarray:
    canvas = Image.new("L", (512, 512))
    ImageDraw.Draw(canvas).text((256, 256), "SAMPLE\nCOPY", 255, ImageFont.load_default(120), "mm", align="center")
    return np.asarray(canvas.rotate(30).reduce(4)) / 255


def _jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    Image.fromarray(image.astype(np.uint8)).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def _clipped(image: np.ndarray, share: float) -> np.ndarray:
    return image * 255 / np.quantile(image, 1 - share)


SEAL, WATERMARK = _seal(), _watermark()
TEXTURE = gaussian_filter(np.random.default_rng(0).normal(size=(128, 128)), 1.2)
TEXTURE /= TEXTURE.std()

DEGRADATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as they are": lambda image: image,
    "round mask": lambda image: image * (RADIUS < 59),
    "black bars": lambda image: image * (abs(Y) < 43),
    "white border": lambda image: np.where(np.maximum(abs(X), abs(Y)) < 53, image, 255),
    "inner bars": lambda image: image * (abs(abs(X) - 26) > 8),
    "stamp": lambda image: image * (1 - SEAL),
    "faint watermark": lambda image: image + 0.2 * WATERMARK * (255 - image),
    "skin-coloured patch": lambda image: np.where((X > 0) & (Y > -20), image.mean() + 6 * TEXTURE, image),
    "dirt all over": lambda image: image * (1 + 0.03 * TEXTURE),
    "dirt and a stamp": lambda image: image * (1 + 0.03 * TEXTURE) * (1 - SEAL),
    "vignette": lambda image: image * np.exp(-((RADIUS / 62) ** 4)),
    "blur, σ = 4": lambda image: gaussian_filter(image, 4),
    "a third blurred": lambda image: np.where(X > 21, gaussian_filter(image, 4), image),
    "a third clipped": lambda image: _clipped(image, 1 / 3),
    "two thirds clipped": lambda image: _clipped(image, 2 / 3),
    "JPEG 30": lambda image: _jpeg(image, 30),
    "JPEG 10": lambda image: _jpeg(image, 10),
    "JPEG 3": lambda image: _jpeg(image, 3),
}


def degraded(pixels: np.ndarray, name: str) -> np.ndarray:
    """uint8 (N, 1, 128, 128), all treated alike."""
    changed = np.stack([DEGRADATIONS[name](image[0].astype(float)) for image in pixels])
    return changed.round().clip(0, 255).astype(np.uint8)[:, None]
