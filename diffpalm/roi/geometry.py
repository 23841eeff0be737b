"""Squares and rectangles on a photo. Points are complex numbers x + iy, with y downwards."""

from typing import NamedTuple

import cv2
import numpy as np


class Frame(NamedTuple):
    """A view of a photo, whose pixel z lies at origin + z·step. It turns and scales, and cannot mirror."""

    origin: complex
    step: complex
    width: int
    height: int

    @classmethod
    def around(cls, centre: complex, across: complex, width: int, height: int | None = None) -> "Frame":
        """`across` runs from the view's left edge to its right."""
        step, height = across / width, height or width
        return cls(centre - step * complex(width - 1, height - 1) / 2, step, width, height)

    def to_photo(self, points: np.ndarray) -> np.ndarray:
        return self.origin + self.step * points

    def corners(self) -> np.ndarray:
        """Clockwise from the top left."""
        return self.to_photo(np.array([0, self.width, self.width + 1j * self.height, 1j * self.height]) - 0.5 - 0.5j)

    def cut(self, photo: np.ndarray) -> np.ndarray:
        """Black outside the photo. It samples finely and then averages, so shrinking does not alias."""
        fine = int(np.clip(np.ceil(abs(self.step) - 0.25), 1, 16))
        step = self.step / fine
        origin = self.origin - step * (fine - 1) * (0.5 + 0.5j)
        matrix = np.array([[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]])
        flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_LINEAR if fine > 1 else cv2.INTER_CUBIC)
        view = cv2.warpAffine(photo, matrix, (fine * self.width, fine * self.height), flags=flags)
        return cv2.resize(view, (self.width, self.height), interpolation=cv2.INTER_AREA)


def inside(points: np.ndarray, photo: np.ndarray, slack: float = 0) -> bool:
    height, width = photo.shape[:2]
    x, y = points.real + 0.5, points.imag + 0.5
    return bool(((-slack <= x) & (x <= width + slack) & (-slack <= y) & (y <= height + slack)).all())
