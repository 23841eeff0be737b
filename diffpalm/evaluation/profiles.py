"""One pass over a dataset that keeps each identity's centre and spread. Memory grows with identities only."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from diffpalm.artifacts.templates import orientations
from diffpalm.data.datasets import Palms
from diffpalm.evaluation.embedding import describe_images
from diffpalm.metrics.identity import centre, nearest, pixel_spread
from diffpalm.recognition.recogniser import Recogniser

_SAMPLE_IMAGES = 6000
_SAMPLE_EACH = 20


@dataclass
class Profile:
    palms: Palms  # in order of identity
    classes: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray
    to_centre: np.ndarray
    qualities: np.ndarray
    sample_rows: np.ndarray  # evenly spaced identities whose embeddings are kept, for what needs all pairs
    sample: np.ndarray
    to_galleries: list[tuple[np.ndarray, np.ndarray]]  # each image's best score in each gallery, and where

    def rows_of(self, identity: int) -> np.ndarray:
        return np.arange(*np.searchsorted(self.classes, [identity, identity + 1]))

    def best_of_each(self, scores: np.ndarray) -> np.ndarray:
        """The row of each identity's highest score."""
        return np.lexsort((scores, self.classes))[np.cumsum(np.bincount(self.classes)) - 1]


def profile_palms(
    palms: Palms, recogniser: Recogniser, galleries: Sequence[np.ndarray] = (), orientation: int = 0
) -> Profile:
    """`orientation` counts quarter turns, from 4 on of the mirrored image."""
    palms = palms.take(np.argsort(palms.classes(), kind="stable"))
    classes = palms.classes()
    counts = np.bincount(classes)
    stride = -(-np.minimum(counts, _SAMPLE_EACH).sum() // _SAMPLE_IMAGES)
    sampled = (classes % stride == 0) & (palms.places() < _SAMPLE_EACH)
    centres, spreads, to_centre, qualities, sample = [], [], [], [], []
    found: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in galleries]
    for rows, pixels in _whole_identities(palms, classes, recogniser):
        embeddings, quality = describe_images(recogniser, orientations(pixels)[orientation])
        qualities.append(quality)
        sample.append(embeddings[sampled[rows]])
        for results, gallery in zip(found, galleries, strict=True):
            results.append(nearest(embeddings, gallery))
        cuts = np.flatnonzero(np.diff(classes[rows])) + 1
        for own_embeddings, own_pixels in zip(np.split(embeddings, cuts), np.split(pixels, cuts), strict=True):
            centres.append(centre(own_embeddings))
            to_centre.append(own_embeddings @ centres[-1])
            spreads.append(pixel_spread(own_pixels))
    to_galleries: list[Any] = [tuple(map(np.concatenate, zip(*results, strict=True))) for results in found]
    by_identity = np.array(centres), np.array(spreads)
    by_image = np.concatenate(to_centre), np.concatenate(qualities)
    kept = np.flatnonzero(sampled), np.concatenate(sample)
    return Profile(palms, classes, *by_identity, *by_image, *kept, to_galleries)


def _whole_identities(palms: Palms, classes: np.ndarray, recogniser: Recogniser) -> Iterator[tuple[slice, np.ndarray]]:
    """Batches that never cut an identity in two."""
    channels, size, _ = recogniser.shape
    waiting, start = np.empty((0, *recogniser.shape), np.uint8), 0
    for batch in palms.batches(size, channels, f"Embedding {palms.name}"):
        waiting = np.concatenate([waiting, batch])
        read = start + len(waiting)
        stop = read if read == len(classes) else int(np.searchsorted(classes, classes[read]))
        if stop > start:
            yield slice(start, stop), waiting[: stop - start]
            waiting, start = waiting[stop - start :], stop
