"""Copies of one image in a dataset. Within an identity they flatter every score, and across two they ruin it."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from diffpalm.data.datasets import Palms, joint_classes
from diffpalm.data.fingerprints import fingerprints
from diffpalm.data.naming import Label
from diffpalm.errors import InputError
from diffpalm.runtime.config import note

# RMS differences between thumbnails, in grey levels. docs/data.md has the measurements.
_SURE_COPY = 0.5  # less than between any two real photos
_LIKELY_COPY = 1.1  # a JPEG at quality 50, but also a few photos that were taken in one burst
_ONE_PALM = 2.0  # a third of the least between two palms
_MOST_BURSTS = 0.25  # the share of a dataset that bursts can explain
_OF_CONTRAST = 0.2  # nearly blank images are close without being copies
_TWO_OWNERS = "are one image under two identities: merge those, or remove one"


def without_copies(palms: Palms) -> Palms:
    """Each image once. One that stands under two identities is refused."""
    if palms.generated().all():
        return palms
    earlier, later, distances = _near_pairs(palms.paths)
    _require_one_owner(palms.paths, palms.classes(), earlier, later)
    likely, sure = (np.unique(later[distances <= limit]) for limit in (_LIKELY_COPY, _SURE_COPY))
    copies = likely if len(likely) > _MOST_BURSTS * len(palms.paths) else sure
    if len(copies):
        note(f"{len(copies):,} images of {palms.name} repeat others and are left out, such as {palms.paths[copies[0]]}")
    return palms.take(np.delete(np.arange(len(palms.paths)), copies))


def require_distinct_identities(datasets: Sequence[Palms]) -> None:
    """No image stands under two identities, in one dataset or in two."""
    real = [palms for palms in datasets if not palms.generated().all()]
    if paths := [path for palms in real for path in palms.paths]:
        _require_one_owner(paths, joint_classes(real), *_near_pairs(paths)[:2])


def _require_one_owner(paths: Sequence[Path], classes: np.ndarray, earlier: np.ndarray, later: np.ndarray) -> None:
    for pair in np.flatnonzero(classes[earlier] != classes[later])[:1]:
        both = f"{paths[earlier[pair]]} and {paths[later[pair]]}"
        raise InputError(f"{both} {_TWO_OWNERS}")


def _near_pairs(paths: Sequence[Path]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two rows of each pair that may be one image, and their distance."""
    thumbnails = fingerprints(paths).thumbnails
    _, first, original = np.unique(
        thumbnails.reshape(len(paths), -1).view("V1024"), return_index=True, return_inverse=True
    )
    original = first[original.ravel()]
    # Block means are never farther apart than the pixels, so a tree over them misses no pair.
    blocks = thumbnails[first].reshape(-1, 4, 8, 4, 8).mean((2, 4)).reshape(-1, 16)
    reach, nearest = KDTree(blocks).query(blocks, 6, distance_upper_bound=4 * _ONE_PALM)
    rows, ranks = np.nonzero(np.isfinite(reach))
    pairs = np.sort(np.r_[np.c_[original, np.arange(len(paths))], first[np.c_[rows, nearest[rows, ranks]]]], axis=1)
    earlier, later = np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0).T
    ours = thumbnails[later].astype(np.float32)
    distances = np.sqrt(np.square(ours - thumbnails[earlier]).mean((1, 2)))
    near = (distances <= _ONE_PALM) & (distances < _OF_CONTRAST * ours.std((1, 2)))
    return earlier[near], later[near], distances[near]


def distinct_rows(values: np.ndarray, labels: Sequence[Label], names: Sequence[str], path: Path) -> list[int]:
    """The same for another method's results, where equal rows come from one image. Coarse codes may agree by chance."""
    first: dict[bytes, int] = {}
    kept = []
    for row, numbers in enumerate(values):
        original = first.setdefault(hashlib.sha256(numbers.tobytes()).digest(), row)
        if original == row or len(np.unique(numbers)) <= 3:
            kept.append(row)
        elif labels[original].identity != labels[row].identity:
            raise InputError(f"{path}: {names[original]} and {names[row]} {_TWO_OWNERS}")
    if len(kept) < len(values):
        note(f"{len(values) - len(kept):,} rows of {path} repeat others and are left out")
    return kept
