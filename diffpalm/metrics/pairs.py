"""All pairs of a set of images, as tiles of scores that are made on demand."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_TILE = 1024
_KEPT_TILES = 256  # 1 GB, or all of 22,000 images: their scores are then computed once for every pass


class Tile(NamedTuple):
    scores: np.ndarray  # (rows, columns)
    genuine: np.ndarray  # masks of the pairs that count
    impostor: np.ndarray
    rows: slice
    columns: slice


@dataclass(frozen=True)
class Pairs:
    """`tiles` must give the same scores each time it is called."""

    tiles: Callable[[], Iterator[Tile]]
    low: float  # bounds on the scores
    high: float
    classes: np.ndarray | None  # each image's identity, from 0; None if the scores came without their images


def places_of(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.nonzero`, which is many times slower in two dimensions than in one."""
    return np.divmod(np.flatnonzero(mask), mask.shape[1])


def cosine_pairs(embeddings: np.ndarray, classes: np.ndarray, sessions: np.ndarray | None = None) -> Pairs:
    """With `sessions`, only pairs from two different sessions count."""
    unit = embeddings.astype(np.float32)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True).clip(1e-20)
    kept: dict[tuple[slice, slice], np.ndarray] = {}

    def score(rows: slice, columns: slice) -> np.ndarray:
        scores = kept[rows, columns] if (rows, columns) in kept else unit[rows] @ unit[columns].T
        if len(kept) < _KEPT_TILES:
            kept[rows, columns] = scores
        return scores

    return _all_pairs(score, -1, 1, classes, sessions)


def matrix_pairs(scores: np.ndarray, classes: np.ndarray, sessions: np.ndarray | None = None) -> Pairs:
    """The upper triangle of an (N, N) matrix of similarities."""
    return _all_pairs(lambda rows, columns: scores[rows, columns], scores.min(), scores.max(), classes, sessions)


def listed_pairs(genuine: np.ndarray, impostor: np.ndarray) -> Pairs:
    scores = np.concatenate([genuine, impostor])[None]
    is_genuine = np.arange(scores.size)[None] < len(genuine)
    tile = Tile(scores, is_genuine, ~is_genuine, slice(0, 1), slice(0, scores.size))
    return Pairs(lambda: iter([tile]), scores.min(), scores.max(), None)


def _all_pairs(
    score: Callable[[slice, slice], np.ndarray],
    low: float,
    high: float,
    classes: np.ndarray,
    sessions: np.ndarray | None,
) -> Pairs:
    classes = np.unique(classes, return_inverse=True)[1].astype(np.int32)
    # Giving each image a session of its own leaves out only its pair with itself.
    groups = np.arange(len(classes)) if sessions is None else np.unique(sessions, return_inverse=True)[1]
    groups = groups.astype(np.int32)
    spans = [slice(start, start + _TILE) for start in range(0, len(classes), _TILE)]

    def tiles() -> Iterator[Tile]:
        for index, rows in enumerate(spans):
            for columns in spans[index:]:
                counted = groups[rows, None] != groups[columns]
                if rows == columns:
                    counted = np.triu(counted)
                same = classes[rows, None] == classes[columns]
                yield Tile(score(rows, columns), counted & same, counted & ~same, rows, columns)

    return Pairs(tiles, low, high, classes)
