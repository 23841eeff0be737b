"""From a map of principal creases to curves, so that a prior can be fitted without labels."""

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

# In pixels of the 256×256 map.
_STRIDE = 6
_ERASED_WIDTH = 9
_FEWEST_POINTS = 7
_MOST_POINTS = 60  # each way; ends the walk round a closed loop
_MOST_ATTEMPTS = 24
_TURNS = np.linspace(-0.35, 0.35, 9)
_DIRECTIONS = np.linspace(0, np.pi, 24, endpoint=False)


def trace_creases(mask: np.ndarray) -> list[np.ndarray]:
    """Follow the densest ridge both ways, erase it, and repeat. Curves are (n, 2) in [-1, 1], y upwards."""
    ink = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 1.5)
    curves = []
    for _ in range(_MOST_ATTEMPTS):
        row, column = np.unravel_index((cv2.GaussianBlur(ink, (0, 0), 4) * ink).argmax(), ink.shape)
        if ink[row, column] < 0.5:
            break
        start = np.array([column, row], float)
        angle = _DIRECTIONS[_ink_along(ink, start, _DIRECTIONS, np.arange(-16, 17, 2)).argmax()]
        points = np.array([*_walk(ink, start, angle + np.pi)[::-1], start, *_walk(ink, start, angle)])
        cv2.polylines(ink, [np.vstack([points, points[-1]]).round().astype(np.int32)], False, (0,), _ERASED_WIDTH)
        if len(points) >= _FEWEST_POINTS:
            curves.append((2 * points / (len(mask) - 1) - 1) * (1, -1))
    return curves


def _walk(ink: np.ndarray, point: np.ndarray, angle: float) -> list[np.ndarray]:
    """Only gentle turns are open to it, so it goes straight over a crossing."""
    path: list[np.ndarray] = []
    while len(path) < _MOST_POINTS:
        ahead = _ink_along(ink, point, angle + _TURNS, np.arange(2, 2 * _STRIDE + 1, 2))
        if ahead.max() < 0.3:
            break
        angle += _TURNS[ahead.argmax()]
        path.append(point := point + _STRIDE * np.array([np.cos(angle), np.sin(angle)]))
    return path


def _ink_along(ink: np.ndarray, point: np.ndarray, angles: np.ndarray, distances: np.ndarray) -> np.ndarray:
    rows, columns = point[1] + np.outer(np.sin(angles), distances), point[0] + np.outer(np.cos(angles), distances)
    return map_coordinates(ink, [rows, columns], order=1).mean(axis=1)
