"""Do two sets of features come from one distribution?"""

import numpy as np


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = first.astype(float), second.astype(float)
    return (np.square(first).sum(1)[:, None] + np.square(second).sum(1) - 2 * first @ second.T).clip(0)


def frechet_distance(first: np.ndarray, second: np.ndarray) -> float:
    """FID (Heusel et al., 2017). It stays exact with fewer samples than features."""
    # With Σ = RᵀR, the trace of (Σ1·Σ2)^½ is the sum of the singular values of R1·R2ᵀ.
    roots = [np.linalg.qr(x - x.mean(0, dtype=float), mode="r") / np.sqrt(len(x) - 1) for x in (first, second)]
    means = np.square(first.mean(0, dtype=float) - second.mean(0, dtype=float)).sum()
    cross = np.linalg.svdvals(roots[0] @ roots[1].T).sum()
    return max(0.0, float(means + sum(np.square(root).sum() for root in roots) - 2 * cross))


def cmmd(first: np.ndarray, second: np.ndarray) -> float:
    """CMMD (Jayasumana et al., 2024): 1000 × the biased squared MMD of unit features, with σ = 10."""
    x, y = (features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-20) for features in (first, second))
    xx, yy, xy = (np.exp(-_squared_distances(*pair) / 200).mean() for pair in ((x, x), (y, y), (x, y)))
    return float(1000 * (xx + yy - 2 * xy))


def kid(first: np.ndarray, second: np.ndarray) -> float:
    """KID (Bińkowski et al., 2018): the unbiased squared MMD under the kernel (x·y / D + 1)³."""
    x, y = first.astype(float), second.astype(float)
    xx, yy, xy = ((a @ b.T / x.shape[1] + 1) ** 3 for a, b in ((x, x), (y, y), (x, y)))
    return float(sum((k.sum() - k.trace()) / (k.size - len(k)) for k in (xx, yy)) - 2 * xy.mean())


def precision_recall(generated: np.ndarray, real: np.ndarray, k: int) -> tuple[float, float]:
    """The share of each set within reach of some point's k-th neighbour in the other (Kynkäänniemi et al., 2019)."""

    def covered(points: np.ndarray, manifold: np.ndarray) -> float:
        radii = np.partition(_squared_distances(manifold, manifold), k, axis=1)[:, k]
        return float((_squared_distances(points, manifold) <= radii).any(axis=1).mean())

    return covered(generated, real), covered(real, generated)
