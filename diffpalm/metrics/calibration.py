"""Thresholds whose false accept rate is an upper bound, for a population that a few palms only sample."""

import math
from collections.abc import Sequence

import numpy as np

from diffpalm.metrics.bootstrap import Sample
from diffpalm.metrics.pairs import Pairs
from diffpalm.metrics.verification import TAR_KEYS, impostor_sample

_ERRORS = 2.0  # standard errors
# In pairs of palms times the rate. Below the first there is no bound. Below the second, the sample probably lacks
# the look-alikes that set the rate, so the aim is lowered in proportion.
_FEWEST, _ENOUGH = 0.4, 6.0
_UNSEEN = 3  # false accepts that a sample may have missed by chance (the rule of three)


def conservative_thresholds(pairs: Pairs) -> dict[str, float]:
    """For each rate of TAR_KEYS that these palms can bound, the lowest threshold whose bound is within it.

    Two palms that look alike give many false accepts at once, so the error is that of leaving out each palm in turn.
    """
    assert pairs.classes is not None
    return _bounded(impostor_sample(pairs), np.bincount(pairs.classes))


def matrix_thresholds(scores: np.ndarray, classes: np.ndarray) -> dict[str, float]:
    """The same from the upper triangle of (N, N) scores, in which there need be no genuine pair."""
    first, second = np.nonzero(np.triu(classes[:, None] != classes))
    top = scores[first, second].argsort()[-(len(first) // min(TAR_KEYS.values()) + 1) :]
    first, second = first[top], second[top]
    return _bounded(
        Sample(scores[first, second], classes[first], classes[second], np.ones(len(top))), np.bincount(classes)
    )


def _bounded(sample: Sample, images: np.ndarray) -> dict[str, float]:
    """`images` counts those of each palm."""
    impostors = (images.sum() ** 2 - (images**2).sum()) // 2
    support = {key: math.comb(len(images), 2) / one_in for key, one_in in TAR_KEYS.items()}
    allowed = {key: impostors / TAR_KEYS[key] * min(1, n / _ENOUGH) for key, n in support.items() if n >= _FEWEST}
    thresholds: dict[str, float] = {}
    of_palm, accepted, squares = np.zeros(len(images)), 0.0, 0.0
    for row in sample.scores.argsort()[::-1]:
        bound = accepted + _ERRORS * math.sqrt(squares) + _UNSEEN
        if not (allowed := {key: most for key, most in allowed.items() if bound <= most}):
            break
        thresholds |= dict.fromkeys(allowed, float(np.nextafter(sample.scores[row], np.inf)))
        accepted += (weight := float(sample.weights[row]))
        for palm in (sample.first[row], sample.second[row]):
            squares += weight * (2 * of_palm[palm] + weight)
            of_palm[palm] += weight
    return thresholds


def unseen_camera_thresholds(cameras: Sequence[tuple[np.ndarray, np.ndarray]]) -> dict[str, float]:
    """Thresholds for any camera, from the (N, N) scores and the classes of several.

    Each is the worst camera's, plus the most that any camera needed above the worst of the others when it was left
    out. Where one has too few palms for a rate, its tail is continued at its last slope. A rate is kept only if the
    pairs of all the cameras together bear it out.
    """
    impostors = [strangers_scores(*camera) for camera in cameras]
    table = np.empty((len(cameras), len(TAR_KEYS)))
    for row, camera, scores in zip(table, cameras, impostors, strict=True):
        bounded, decade = matrix_thresholds(*camera), np.diff(np.quantile(scores, [1 - 1e-2, 1 - 1e-3]))[0]
        for column, key in enumerate(TAR_KEYS):
            row[column] = bounded.get(key, row[column - 1] + decade if column else scores.max() + decade)
    second, worst = np.sort(table, axis=0)[-2:]
    pooled, thresholds = np.concatenate(impostors), np.maximum.accumulate(2 * worst - second)
    return {
        key: float(threshold)
        for (key, one_in), threshold in zip(TAR_KEYS.items(), thresholds, strict=True)
        if (pooled >= threshold).sum() + _UNSEEN <= len(pooled) / one_in
    }


def strangers_scores(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return scores[np.triu(classes[:, None] != classes)]
