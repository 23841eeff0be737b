"""Gaussians, and the points along a quartic that they are put over."""

import functools
from dataclasses import dataclass

import numpy as np

TERMS = 5
# Chebyshev nodes on [0, 1]: the heights there fix a quartic with the least amplification of error.
NODES = (1 - np.cos(np.pi * (np.arange(TERMS) + 0.5) / TERMS)) / 2
ALONG = np.linspace(0, 1, 40)  # where a curve is evaluated for drawing


@dataclass(frozen=True)
class Gaussian:
    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def fit(cls, rows: np.ndarray) -> "Gaussian":
        return cls(rows.mean(axis=0), np.cov(rows, rowvar=False))

    @functools.cached_property
    def factor(self) -> np.ndarray:
        """Cholesky's is unique, so a seed gives the same draw under any LAPACK. The ridge admits singular fits."""
        return np.linalg.cholesky(self.covariance + 1e-10 * np.eye(len(self.mean)))

    def sample(self, rng: np.random.Generator, gamma: float = 1.0) -> np.ndarray:
        """A draw from N(mean, γ²·covariance)."""
        return self.mean + gamma * self.factor @ rng.standard_normal(len(self.mean))
