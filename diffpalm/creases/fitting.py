"""Quartics through labelled lines (Eq. 2 and 3), and Gaussians over them (Eq. 4).

Curves live in [-1, 1]² with y upwards, fingers up and the thumb on the left.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import polynomial

from diffpalm.creases.gaussian import NODES, TERMS, Gaussian
from diffpalm.creases.mixture import StrokeMixture
from diffpalm.errors import require

LINES = ("life", "head", "heart")


@dataclass(frozen=True)
class Quartics:
    coefficients: np.ndarray  # (palms, 3, 5), a0 first
    ends: np.ndarray  # (palms, 3, 2), the x of each line's start and end
    residuals: np.ndarray  # (palms, 3), root mean square


@dataclass(frozen=True)
class CreaseFit:
    coefficients: list[Gaussian]  # one for each line
    ends: list[Gaussian]
    joint: Gaussian  # over each line's two ends and its heights at NODES: 21 numbers
    mixture: StrokeMixture


def centred(line: np.ndarray) -> np.ndarray:
    """Labelled points, in [0, 1] with y downwards, in the coordinates of curves."""
    return (2 * line - 1) * (1, -1)


def fit_quartics(palms: Sequence[Sequence[np.ndarray]]) -> Quartics:
    """Each palm is three (n, 2) arrays of points in [0, 1] with y downwards."""
    rows = []
    for line in (line for palm in palms for line in palm):
        x, y = centred(line).T
        coefficients = np.linalg.lstsq(polynomial.polyvander(x, TERMS - 1), y)[0]
        rows.append([*coefficients, x.min(), x.max(), np.std(polynomial.polyval(x, coefficients) - y)])
    table = np.reshape(rows, (len(palms), len(LINES), -1))
    return Quartics(table[..., :TERMS], table[..., TERMS:-1], table[..., -1])


def inliers(rows: np.ndarray, fence: float | None) -> np.ndarray:
    """True for rows with no value more than `fence` interquartile ranges outside its column's quartiles."""
    if fence is None:
        return np.ones(len(rows), bool)
    low, high = np.percentile(rows, [25, 75], axis=0)
    return (np.abs(rows - (low + high) / 2) <= (0.5 + fence) * (high - low) + 1e-9).all(axis=1)


def fit_gaussians(quartics: Quartics, fence: float | None, mixture: StrokeMixture) -> CreaseFit:
    coefficients, ends = [], []
    for line, name in enumerate(LINES):
        kept = inliers(quartics.coefficients[:, line], fence)
        require(kept.sum() >= 2, f"outlier_fence={fence} leaves fewer than two {name} lines")
        coefficients.append(Gaussian.fit(quartics.coefficients[kept, line]))
        ends.append(Gaussian.fit(quartics.ends[kept, line]))
    start, end = quartics.ends[..., :1], quartics.ends[..., 1:]
    heights = np.einsum(
        "plnt,plt->pln", polynomial.polyvander(start + (end - start) * NODES, TERMS - 1), quartics.coefficients
    )
    joint = np.concatenate([quartics.ends, heights], axis=-1).reshape(len(heights), -1)
    return CreaseFit(coefficients, ends, Gaussian.fit(joint), mixture)
