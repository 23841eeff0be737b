"""Where a matcher goes wrong: its worst pairs, its errors by palm, and each image's best matches."""

import numpy as np

from diffpalm.metrics.pairs import Pairs, Tile, places_of

type ScoredPair = tuple[float, int, int]  # with the rows of its two images


class Failures:
    def __init__(self, pairs: Pairs, threshold: float, most: int) -> None:
        assert pairs.classes is not None
        self._classes, self._most, images = pairs.classes, most, len(pairs.classes)
        self.lowest_genuine: list[ScoredPair] = []
        self.highest_impostor: list[ScoredPair] = []
        # For each palm. A false accept counts for both of its palms.
        self.genuine_pairs, self.false_rejects, self.false_accepts = np.zeros((3, self._classes.max() + 1), np.int64)
        # For each image. Its rival is the best match among other palms' images.
        self.best_genuine, self.best_impostor = np.full((2, images), -np.inf)
        self.rival = np.zeros(images, np.int64)
        for tile in pairs.tiles():
            self._count(tile, threshold)
            self._rank(tile)

    def _count(self, tile: Tile, threshold: float) -> None:
        accepted, first, second = tile.scores >= threshold, self._classes[tile.rows], self._classes[tile.columns]
        rows, columns = places_of(tile.genuine)
        np.add.at(self.genuine_pairs, first[rows], 1)
        np.add.at(self.false_rejects, first[rows], ~accepted[rows, columns])
        rows, columns = places_of(tile.impostor & accepted)
        np.add.at(self.false_accepts, np.r_[first[rows], second[columns]], 1)

    def _rank(self, tile: Tile) -> None:
        impostor, (rows, columns) = np.where(tile.impostor, tile.scores, -np.inf), places_of(tile.genuine)
        for own, other, mates, axis in ((tile.rows, tile.columns, rows, 1), (tile.columns, tile.rows, columns, 0)):
            np.maximum.at(self.best_genuine[own], mates, tile.scores[rows, columns])
            is_better = (best := impostor.max(axis)) > self.best_impostor[own]
            self.rival[own][is_better] = other.start + impostor.compress(is_better, 1 - axis).argmax(axis)
            self.best_impostor[own][is_better] = best[is_better]
        self.lowest_genuine = self._worst(self.lowest_genuine, tile, tile.genuine, 1)
        self.highest_impostor = self._worst(self.highest_impostor, tile, tile.impostor, -1)

    def _worst(self, known: list[ScoredPair], tile: Tile, mask: np.ndarray, sign: int) -> list[ScoredPair]:
        if len(known) == self._most:
            mask = mask & (sign * tile.scores < sign * known[-1][0])
        rows, columns = places_of(mask)
        scores = tile.scores[rows, columns]
        chosen = np.argpartition(sign * scores, self._most)[: self._most] if len(scores) > self._most else slice(None)
        places = (tile.rows.start + rows[chosen]).tolist(), (tile.columns.start + columns[chosen]).tolist()
        found = zip(scores[chosen].tolist(), *places, strict=True)
        return sorted([*known, *found], key=lambda pair: sign * pair[0])[: self._most]
