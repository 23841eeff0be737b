"""Does a quality score predict which comparisons fail?"""

import numpy as np

REJECTED = np.linspace(0, 0.5, 11)
STARTING_ERROR = 0.05


def error_versus_reject(scores: np.ndarray, pair_quality: np.ndarray) -> np.ndarray:
    """FNMR of genuine `scores` once each share in REJECTED is dropped, worst first, from a start of 5%."""
    failed = (scores < np.quantile(scores, STARTING_ERROR))[pair_quality.argsort()]
    return np.array([failed[int(share * len(failed)) :].mean() for share in REJECTED])
