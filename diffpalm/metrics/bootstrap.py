"""Confidence intervals that resample identities, since the pairs of one palm are far from independent."""

from typing import NamedTuple

import numpy as np


class Sample(NamedTuple):
    """Impostor pairs. Each stands for `weights` pairs like it."""

    scores: np.ndarray
    first: np.ndarray  # the two identities
    second: np.ndarray
    weights: np.ndarray


def resampled_rates(
    genuine: np.ndarray,
    genuine_classes: np.ndarray,
    impostors: Sample,
    fars: dict[str, float],
    identities: int,
    resamples: int,
    seed: int,
) -> dict[str, np.ndarray]:
    """The EER, and the TAR at each of `fars`, in each draw. `genuine` is in ascending order.

    The draws depend on the seed and the number of identities alone, so those of two matchers pair up.
    """
    order = impostors.scores.argsort()[::-1]
    scores, first, second, weights = (column[order] for column in impostors)
    rejected = np.searchsorted(genuine, scores, side="right")  # by a threshold just above each impostor
    rng, draws = np.random.default_rng(seed), np.full((resamples, 1 + len(fars)), np.nan)
    for draw in draws:
        copies = np.bincount(rng.integers(identities, size=identities), minlength=identities)
        accepted = np.cumsum(weights * copies[first] * copies[second])
        below = np.concatenate([[0], np.cumsum(copies[genuine_classes])])
        if accepted[-1] == 0 or below[-1] == 0:  # this draw has one identity only, or none with two images
            continue
        fmr, fnmr = accepted / accepted[-1], below[rejected] / below[-1]
        crossing = np.argmax(fmr >= fnmr)
        eer = max(fnmr[crossing], fmr[crossing - 1] if crossing else 0)
        draw[:] = eer, *(1 - fnmr[np.searchsorted(fmr, far, side="right")] for far in fars.values())
    return dict(zip(["eer", *fars], draws.T, strict=True))


def intervals(draws: dict[str, np.ndarray]) -> dict[str, list[float]]:
    """95% percentile intervals."""
    return {key: np.nanpercentile(x, [2.5, 97.5]).tolist() for key, x in draws.items() if not np.isnan(x).all()}
