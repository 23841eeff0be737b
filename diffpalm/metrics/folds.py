"""The k-fold accuracy of LFW-style benchmarks, as insightface computes it."""

import numpy as np

# insightface tries squared distances from 0 to 4 in steps of 0.01. These are the same cuts, as cosines.
_THRESHOLDS = 1 - np.arange(400) / 200


def fold_accuracy(scores: np.ndarray, same: np.ndarray, folds: int) -> dict[str, float]:
    """Each consecutive fold is decided at the threshold that is best on the others."""
    decisions = np.array_split((scores[:, None] > _THRESHOLDS) == same[:, None], folds)
    right = np.stack([fold.sum(0) for fold in decisions])
    best = (right.sum(0) - right).argmax(axis=1)
    accuracies = right[np.arange(folds), best] / [len(fold) for fold in decisions]
    return {"accuracy": float(accuracies.mean()), "accuracy_std": float(accuracies.std())}
