"""Searching a gallery: how often the right palm comes first, and how often an unenrolled one gets an answer."""

from typing import Any

import numpy as np

from diffpalm.errors import require
from diffpalm.metrics.pairs import Pairs

RANK_KEYS = {f"rank{rank}": rank for rank in (1, 5, 10)}
FNIR_KEYS = {f"fnir@1e-{exponent}": 10**exponent for exponent in (1, 2, 3)}  # each with 1 / FPIR
_MOST_SCORES, _CURVE_RANKS = 500_000_000, 50


def identify(pairs: Pairs, enrolled: np.ndarray) -> dict[str, Any]:
    """`enrolled` marks the gallery's images. A palm scores as its best one, and a tie counts against the right palm.

    Each probe also stands for an unenrolled palm, by searching the gallery without its own.
    """
    assert pairs.classes is not None
    best, own = _best_by_palm(pairs, enrolled), pairs.classes[~enrolled]
    mates = best[np.arange(len(own)), own]
    best[np.arange(len(own)), own] = -np.inf
    has_mate, strangers = np.isfinite(mates), np.sort(best.max(axis=1))[::-1]
    ranks, mates = 1 + (best >= mates[:, None]).sum(axis=1)[has_mate], mates[has_mate]
    palms = len(np.unique(pairs.classes[enrolled]))
    metrics: dict[str, Any] = {key: float((ranks <= rank).mean()) for key, rank in RANK_KEYS.items()}
    for key, one_in in FNIR_KEYS.items():
        missed = (ranks > 1) | (mates <= strangers[len(strangers) // one_in])
        metrics[key] = float(missed.mean()) if len(strangers) >= one_in else None
    curve = [float((ranks <= rank).mean()) for rank in range(1, min(palms, _CURVE_RANKS) + 1)]
    return metrics | {"cmc": curve, "probes": len(own), "enrolled_palms": palms}


def _best_by_palm(pairs: Pairs, enrolled: np.ndarray) -> np.ndarray:
    """(probes, palms), with -inf for a palm that is not enrolled."""
    assert pairs.classes is not None
    shape, place = (int((~enrolled).sum()), int(pairs.classes.max()) + 1), np.cumsum(~enrolled) - 1
    require(shape[0] * shape[1] <= _MOST_SCORES, f"probes × palms is over {_MOST_SCORES:,}: choose fewer identities=")
    best = np.full(shape, -np.inf, np.float32)
    for tile in pairs.tiles():
        counted = np.where(tile.genuine | tile.impostor, tile.scores, -np.inf)
        for scores, asking, answering in ((counted, tile.rows, tile.columns), (counted.T, tile.columns, tile.rows)):
            probes, gallery = np.flatnonzero(~enrolled[asking]), np.flatnonzero(enrolled[answering])
            if len(probes) and len(gallery):
                gallery = gallery[pairs.classes[answering][gallery].argsort()]
                palms, starts = np.unique(pairs.classes[answering][gallery], return_index=True)
                cells = np.ix_(place[asking][probes], palms)
                best[cells] = np.maximum(best[cells], np.maximum.reduceat(scores[np.ix_(probes, gallery)], starts, 1))
    return best
