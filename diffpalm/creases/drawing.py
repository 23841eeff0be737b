"""Strokes, the authors' style of creases and wrinkles, and the map that they make."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

_CANVAS = 512  # drawn large and then shrunk, for widths finer than a pixel
_SUBPIXEL_BITS = 4


class Stroke(NamedTuple):
    points: np.ndarray  # (n, 2) in [-1, 1], y upwards
    width: float  # as a share of the image's side


def strands(curve: np.ndarray, rng: np.random.Generator) -> list[Stroke]:
    """A principal line as four wandering strands, together 1.5 to 2% of the image wide."""
    along = np.linspace(0, 1, len(curve))[:, None]
    cycles, phase = rng.uniform(1, 5, (4, 1, 2)), rng.uniform(0, 1, (4, 1, 2))
    wander = 0.01 * np.sin(2 * np.pi * (cycles * along + phase))
    return [Stroke(curve + offset, rng.uniform(0.008, 0.012)) for offset in wander]


def wrinkles(life_line: np.ndarray, count: int, rng: np.random.Generator) -> list[Stroke]:
    """Short straight lines, each roughly along or across the life line."""
    run, rise = life_line[-1] - life_line[0]
    angles = np.arctan2(rise, run) + np.pi / 2 * rng.integers(4, size=count) + rng.normal(0, 0.3, count)
    starts = rng.uniform(-1, 1, (count, 2))
    ends = starts + rng.uniform(0.2, 0.6, (count, 1)) * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return [Stroke(np.stack(pair), rng.uniform(0.004, 0.008)) for pair in zip(starts, ends, strict=True)]


def draw(strokes: Sequence[Stroke], size: int, side: int | None = None) -> np.ndarray:
    """A uint8 (1, side, side) crease map: 0 on creases and 255 on skin. The strokes' square is its middle `size`."""
    side, fine = side or size, max(2, _CANVAS // size)
    canvas = np.full((fine * side, fine * side), 255, np.uint8)
    for points, width in strokes:
        # A large γ throws curves far off the canvas, and past what int32 holds.
        pixels = ((points.clip(-8, 8) * (1, -1) + side / size) * (fine * size) / 2 - 0.5) * 2**_SUBPIXEL_BITS
        thickness = max(1, round(width * fine * size) - 1)  # OpenCV draws a pixel wider than asked
        cv2.polylines(canvas, [pixels.round().astype(np.int32)], False, (0,), thickness, shift=_SUBPIXEL_BITS)
    return cv2.resize(canvas, (side, side), interpolation=cv2.INTER_AREA)[None]
