"""Confidence intervals that resample identities, since the pairs of one palm are far from independent."""

from typing import NamedTuple

import numpy as np


class Sample(NamedTuple):
    """Impostor pairs. Each stands for `weights` pairs like it."""

    scores: np.ndarray
    first: np.ndarray  # the two identities
    second: np.ndarray
    weights: np.ndarray


def confidence_intervals(
    genuine: np.ndarray,
    genuine_classes: np.ndarray,
    impostors: Sample,
    fars: dict[str, float],
    resamples: int,
    seed: int,
) -> dict[str, list[float]]:
    """95% percentile intervals of the EER and of the TAR at each of `fars`. `genuine` is in ascending order."""
    order = impostors.scores.argsort()[::-1]
    scores, first, second, weights = (column[order] for column in impostors)
    rejected = np.searchsorted(genuine, scores, side="right")  # by a threshold just above each impostor
    identities = 1 + max(first.max(), second.max(), genuine_classes.max())
    rng, draws = np.random.default_rng(seed), []
    for _ in range(resamples):
        copies = np.bincount(rng.integers(identities, size=identities), minlength=identities)
        accepted = np.cumsum(weights * copies[first] * copies[second])
        below = np.concatenate([[0], np.cumsum(copies[genuine_classes])])
        if accepted[-1] == 0 or below[-1] == 0:  # this draw has one identity only, or none with two images
            continue
        fmr, fnmr = accepted / accepted[-1], below[rejected] / below[-1]
        crossing = np.argmax(fmr >= fnmr)
        eer = max(fnmr[crossing], fmr[crossing - 1] if crossing else 0)
        draws.append([eer, *(1 - fnmr[np.searchsorted(fmr, far, side="right")] for far in fars.values())])
    if not draws:
        return {}
    return dict(zip(["eer", *fars], np.percentile(draws, [2.5, 97.5], axis=0).T.tolist(), strict=True))
