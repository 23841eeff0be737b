"""Thresholds whose false accept rate is an upper bound, for a population that a few palms only sample."""

import math

import numpy as np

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
    images, sample = np.bincount(pairs.classes), impostor_sample(pairs)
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
