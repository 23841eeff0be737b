"""Cutting a detected face out of an image, differentiably."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

SIDE = 112
# ArcFace's template: the eyes, the nose, and the middle of its two mouth corners.
TEMPLATE = np.array([38.2946 + 51.6963j, 73.5318 + 51.5014j, 56.0252 + 71.7366j, 56.1396 + 92.2848j])


class Face(NamedTuple):
    """Points are x + iy in pixels, from the image's top left corner."""

    corners: tuple[complex, complex]  # of its box: top left, bottom right
    points: np.ndarray  # as in TEMPLATE, the image's left eye first


def by_box(face: Face, crop: np.ndarray) -> np.ndarray:
    """The detector's box as it is, which is what ID-Booth's code uses."""
    start, size = face.corners[0], (face.corners[1] - face.corners[0]) / SIDE
    return start + crop.real * size.real + 1j * crop.imag * size.imag


def by_landmarks(face: Face, crop: np.ndarray) -> np.ndarray:
    """The turn, scale and shift that best put the template on the face, as ArcFace models were trained."""
    factor, shift = np.linalg.lstsq(np.stack([TEMPLATE, np.ones(len(TEMPLATE))], axis=1), face.points)[0]
    return factor * crop + shift


# An alignment takes a face and points of the 112×112 crop, and returns where they lie in the image.
ALIGNMENTS: dict[str, Callable[[Face, np.ndarray], np.ndarray]] = {"landmarks": by_landmarks, "box": by_box}


def cut_face(image: Tensor, face: Face, alignment: str) -> Tensor:
    """(C, H, W) to (1, C, 112, 112)."""
    centres = np.arange(2 * SIDE) / 2 + 0.25  # twice too fine, then averaged, against aliasing
    places = ALIGNMENTS[alignment](face, centres + 1j * centres[:, None])
    grid = np.stack([places.real / image.shape[2], places.imag / image.shape[1]], axis=-1) * 2 - 1
    cut = F.grid_sample(image[None], torch.from_numpy(grid).float().to(image)[None], "bilinear", "border", False)
    return F.avg_pool2d(cut, 2)
