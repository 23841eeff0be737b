"""A palm as a chain of strokes, longest first. Each kind of stroke is a Gaussian over plane quartics.

Unlike three fixed lines, this covers palms whose lines are faint, broken, or joined by the folds of a cupped hand.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyfit, polyval
from scipy.cluster.vq import kmeans2
from scipy.spatial.distance import cdist

from diffpalm.creases.gaussian import ALONG, NODES, TERMS, Gaussian
from diffpalm.errors import require

STROKE_SIZE = 2 * TERMS  # a stroke's points at NODES
_MOST_KINDS = 32
_STROKES_A_KIND = 50
_FEWEST = 5  # a Gaussian over the strokes of fewer palms would give those palms' lines away
_MOST_DRAWS = 30
_NEAR = 0.12  # of a canvas 2 wide


@dataclass(frozen=True)
class StrokeMixture:
    kinds: list[Gaussian]
    transitions: np.ndarray  # (kinds + 1, kinds + 1); the last row starts a palm, and the last column ends it

    def sample(self, rng: np.random.Generator, gamma: float) -> list[np.ndarray]:
        curves: list[np.ndarray] = []
        kind = edge = len(self.kinds)
        for _ in range(_MOST_DRAWS):
            following = rng.choice(edge + 1, p=self.transitions[kind])
            if following == edge:
                if len(curves) >= 2:
                    break
                continue
            nodes = self.kinds[following].sample(rng, gamma).reshape(TERMS, 2)
            curve = polyval(ALONG, polyfit(NODES, nodes, TERMS - 1)).T
            # The chain remembers one stroke only, so it can ask for a line that the palm already has.
            if not curves or (cdist(curve, np.concatenate(curves)).min(axis=1) < _NEAR).mean() <= 0.3:
                curves.append(curve)
                kind = following
        return curves


def fit_mixture(palms: Sequence[Sequence[np.ndarray]], owners: Sequence[int] | None = None) -> StrokeMixture:
    """Each image is a list of (n, 2) curves in [-1, 1], y upwards. `owners` says which images show one palm."""
    chains = [_chain(curves) for curves in palms if curves]
    owners = owners or range(len(palms))
    shown = [owner for owner, curves in zip(owners, palms, strict=True) if curves]
    require(len(set(owners)) >= _FEWEST, f"data= has fewer than {_FEWEST} palms, and a fit would give their lines away")
    require(
        len(chains) >= _FEWEST and len(set(shown)) > 1,
        f"data= shows creases on fewer than {_FEWEST} images, or one palm",
    )
    strokes, stroke_owners = np.concatenate(chains), np.repeat(shown, list(map(len, chains)))
    most = np.clip(len(strokes) // _STROKES_A_KIND, min(3, len(strokes) // _FEWEST), _MOST_KINDS)
    for count in range(most, 0, -1):
        with warnings.catch_warnings(action="ignore"):  # of empty clusters, which are dropped with the small ones
            centres, labels = kmeans2(strokes, count, 20, minit="++", rng=0)
        spans = np.array([len(set(stroke_owners[labels == kind])) for kind in range(count)])
        if len(
            kept := np.flatnonzero(
                (spans >= min(_FEWEST, len(set(shown)))) & (np.bincount(labels, minlength=count) >= _FEWEST)
            )
        ):
            break
    labels = np.where(
        np.isin(labels, kept), np.searchsorted(kept, labels), cdist(strokes, centres[kept]).argmin(axis=1)
    )
    edge = labels.max() + 1
    counts = np.zeros((edge + 1, edge + 1))
    for chain in np.split(labels, np.cumsum([len(chain) for chain in chains])[:-1]):
        np.add.at(counts, ([edge, *chain], [*chain, edge]), 1)
    kinds = [Gaussian.fit(strokes[labels == kind]) for kind in range(edge)]
    return StrokeMixture(kinds, counts / counts.sum(axis=1, keepdims=True))


def _chain(curves: Sequence[np.ndarray]) -> np.ndarray:
    """(strokes, STROKE_SIZE) for one palm, as a left hand: there the lines fall towards the right."""
    rising = sum(np.diff(curve, axis=0).prod(axis=1).sum() for curve in curves) > 0
    rows = []
    for curve in curves:
        curve = curve * (-1 if rising else 1, 1)
        curve = curve if (curve[-1] - curve[0]) @ (1, -0.6) > 0 else curve[::-1]
        travelled = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(curve, axis=0), axis=1))])
        even = np.stack([np.interp(ALONG * travelled[-1], travelled, values) for values in curve.T], axis=1)
        rows.append((travelled[-1], polyval(NODES, polyfit(ALONG, even, TERMS - 1)).T.ravel()))
    return np.stack([row for _, row in sorted(rows, key=lambda pair: -pair[0])])
