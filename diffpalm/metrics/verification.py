"""Exact verification rates over any number of pairs, in bounded memory.

A first pass counts impostor scores into a histogram. A second collects the exact scores in the few bins
where a threshold can lie. A score equal to the threshold is accepted. EER, FMR100 and FMR1000 follow PyEER.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from diffpalm.errors import require
from diffpalm.metrics.bootstrap import Sample, intervals, resampled_rates
from diffpalm.metrics.identification import FNIR_KEYS, RANK_KEYS
from diffpalm.metrics.pairs import Pairs, Tile, places_of

FAR_EXPONENTS = (3, 4, 5, 6)
TAR_KEYS = {f"tar@1e-{exponent}": 10**exponent for exponent in FAR_EXPONENTS}  # each with 1 / FAR
FMR_KEYS = {"fmr100": 100, "fmr1000": 1000}
RATE_KEYS = ("eer", *TAR_KEYS, *FMR_KEYS, "rank1")
_BINS = 2**16
_FULL_TAIL = 20_000  # the bootstrap sees this many top impostors, and a thinning sample of the rest


@dataclass
class Verification:
    metrics: dict[str, Any]
    edges: np.ndarray  # histograms, for plots
    genuine_counts: np.ndarray
    impostor_counts: np.ndarray
    draws: dict[str, np.ndarray]  # the bootstrap's rates

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """The false and the true accept rate at each of `edges`."""
        far, tar = (at_or_above(counts) / counts.sum() for counts in (self.impostor_counts, self.genuine_counts))
        return far, tar


def verify_pairs(pairs: Pairs, resamples: int = 0, seed: int = 0) -> Verification:
    survey = _Survey(pairs)
    genuine, impostors = survey.genuine, int(survey.impostor_counts.sum())
    thresholds, accepted, sample = survey.refine(resamples > 0 and pairs.classes is not None, seed)
    fmr, fnmr = accepted / impostors, np.searchsorted(genuine, thresholds) / len(genuine)

    metrics: dict[str, Any] = {}
    chosen: dict[str, float | None] = {}
    crossed = np.flatnonzero(fmr <= fnmr)
    if len(crossed):
        after = crossed[0]
        before = after if after == 0 or fmr[after] == fnmr[after] else after - 1
        best = min(before, after, key=lambda index: fmr[index] + fnmr[index])
        metrics["eer"], chosen["eer"] = float(fmr[best] + fnmr[best]) / 2, float(thresholds[best])
    else:
        metrics["eer"], chosen["eer"] = 1.0, None
    for key, one_in in TAR_KEYS.items():
        within = np.flatnonzero(accepted <= impostors // one_in)
        if impostors < one_in:
            metrics[key], chosen[key] = None, None
        elif len(within):
            metrics[key], chosen[key] = float(1 - fnmr[within[0]]), float(thresholds[within[0]])
        else:  # too many impostors tie for the top score
            metrics[key], chosen[key] = 0.0, float(np.nextafter(thresholds[-1], np.inf))
    for key, one_in in FMR_KEYS.items():
        nearest = np.abs(accepted * one_in - impostors).argmin()
        measured = float(fnmr[nearest]), float(thresholds[nearest])
        metrics[key], chosen[key] = measured if impostors >= one_in else (None, None)

    genuine_mean, genuine_variance = float(genuine.mean(dtype=float)), float(genuine.var(dtype=float))
    spread = genuine_variance + survey.impostor_variance
    metrics |= {
        "fdr": (genuine_mean - survey.impostor_mean) ** 2 / spread if spread > 0 else None,
        "rank1": survey.rank1,
        "genuine_mean": genuine_mean,
        "genuine_std": genuine_variance**0.5,
        "impostor_mean": survey.impostor_mean,
        "impostor_std": survey.impostor_variance**0.5,
        "genuine_pairs": len(genuine),
        "impostor_pairs": impostors,
        "thresholds": chosen,
    }
    draws = {}
    if sample is not None and pairs.classes is not None:
        targets = {key: 1 / one_in for key, one_in in TAR_KEYS.items() if metrics[key] is not None}
        palms = int(pairs.classes.max()) + 1
        draws = resampled_rates(genuine, survey.genuine_classes, sample, targets, palms, resamples, seed)
        metrics["intervals"] = intervals(draws)
    edges = np.linspace(pairs.low, pairs.high, _BINS + 1)
    return Verification(metrics, edges, survey.genuine_counts, survey.impostor_counts, draws)


def impostor_sample(pairs: Pairs) -> Sample:
    """The highest impostor pairs with their identities, and a weighted sample of the rest."""
    sample = _Survey(pairs).refine(True, 0)[2]
    assert sample is not None
    return sample


def mean_metrics(results: list[dict[str, Any]]) -> dict[str, float | None]:
    """Each dataset counts alike (supplement §9.2). A mean that holds a null is null."""
    keys = (*RATE_KEYS, "fdr", "accuracy", *RANK_KEYS, *FNIR_KEYS)
    columns = {key: [result[key] for result in results] for key in keys if key in results[0]}
    return {key: None if None in values else float(np.mean(values)) for key, values in columns.items()}


def at_or_above(counts: np.ndarray) -> np.ndarray:
    return np.cumsum(counts[::-1])[::-1]


class _Survey:
    """The first pass: every genuine score, the impostors' histogram and moments, and each image's best matches."""

    def __init__(self, pairs: Pairs) -> None:
        self.pairs = pairs
        self.impostor_counts = np.zeros(_BINS, np.int64)
        images = 0 if pairs.classes is None else len(pairs.classes)
        best_genuine, best_impostor = np.full((2, images), -np.inf)
        genuine, genuine_classes = [], []
        centre, total, squares = (float(pairs.low) + float(pairs.high)) / 2, 0.0, 0.0
        for tile in pairs.tiles():
            scores = tile.scores[tile.impostor]
            self.impostor_counts += np.bincount(self._bins(scores), minlength=_BINS)
            offsets = scores.astype(float) - centre
            total, squares = total + offsets.sum(), squares + np.einsum("i,i", offsets, offsets)
            genuine.append(tile.scores[tile.genuine])
            if pairs.classes is not None:
                genuine_classes.append(np.repeat(pairs.classes[tile.rows], tile.genuine.sum(axis=1)))
                _raise_best(best_genuine, tile, tile.genuine)
                _raise_best(best_impostor, tile, tile.impostor)

        impostors, unsorted = int(self.impostor_counts.sum()), np.concatenate(genuine)
        require(len(unsorted), "there are no genuine pairs: no identity has two images to compare")
        require(impostors, "there are no impostor pairs: scoring needs two identities")
        order = unsorted.argsort()
        self.genuine = unsorted[order]
        self.genuine_classes = np.concatenate(genuine_classes)[order] if images else order[:0]
        self.genuine_counts = np.bincount(self._bins(self.genuine), minlength=_BINS)
        self.impostor_mean = float(centre + total / impostors)
        self.impostor_variance = max(float(squares / impostors - (total / impostors) ** 2), 0.0)
        has_mate = np.isfinite(best_genuine)
        self.rank1 = float((best_genuine > best_impostor)[has_mate].mean()) if images else None

    def refine(self, with_sample: bool, seed: int) -> tuple[np.ndarray, np.ndarray, Sample | None]:
        """The second pass: every threshold that can matter, and how many impostors each accepts."""
        wanted = self._deciding_bins()
        chance = np.minimum(1, _FULL_TAIL / at_or_above(self.impostor_counts).clip(1)).astype(np.float32)
        rng, classes = np.random.default_rng(seed), self.pairs.classes
        found, sampled = [], []
        for tile in self.pairs.tiles():
            bins = self._bins(tile.scores)
            found.append(np.unique(tile.scores[wanted[bins] & tile.impostor], return_counts=True))
            if with_sample and classes is not None:
                rows, columns = places_of((rng.random(bins.shape, np.float32) < chance[bins]) & tile.impostor)
                weights = 1 / chance[bins[rows, columns]]
                first, second = classes[tile.rows][rows], classes[tile.columns][columns]
                sampled.append((tile.scores[rows, columns], first, second, weights))

        values, counts = (np.concatenate(column) for column in zip(*found, strict=True))
        thresholds = np.unique(np.concatenate([values, self.genuine[wanted[self._bins(self.genuine)]]]))
        inside = np.bincount(np.searchsorted(thresholds, values), counts, len(thresholds)).astype(np.int64)
        outside = at_or_above(np.where(wanted, 0, self.impostor_counts))[self._bins(thresholds)]
        sample = Sample(*map(np.concatenate, zip(*sampled, strict=True))) if sampled else None
        return thresholds, at_or_above(inside) + outside, sample

    def _bins(self, scores: np.ndarray) -> np.ndarray:
        low, high = float(self.pairs.low), float(self.pairs.high)
        return ((scores - low) * (_BINS / ((high - low) or 1))).clip(0, _BINS - 1).astype(np.intp)

    def _deciding_bins(self) -> np.ndarray:
        """The bins around each crossing, out to impostors on both sides: FMR is flat between two of them."""
        fmr = at_or_above(self.impostor_counts) / self.impostor_counts.sum()
        fnmr = 1 - at_or_above(self.genuine_counts) / len(self.genuine)
        filled = np.flatnonzero(self.impostor_counts)
        wanted = np.zeros(_BINS, bool)
        for target in (fnmr, 1e-2, *(1 / one_in for one_in in TAR_KEYS.values())):
            crossing = np.searchsorted(filled, np.count_nonzero(fmr > target))
            first = filled[crossing - 3] if crossing >= 3 else 0
            last = filled[crossing + 2] if crossing + 2 < len(filled) else _BINS
            wanted[first : last + 1] = True
        return wanted


def _raise_best(best: np.ndarray, tile: Tile, mask: np.ndarray) -> None:
    if mask.any():
        scores = np.where(mask, tile.scores, -np.inf)
        for span, axis in ((tile.rows, 1), (tile.columns, 0)):
            best[span] = np.maximum(best[span], scores.max(axis=axis))
