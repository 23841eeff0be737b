"""The matchers that `evaluate` offers, each as the scores of a set's pairs."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import torch

from diffpalm.data.datasets import Palms
from diffpalm.data.pair_lists import PairList
from diffpalm.errors import require
from diffpalm.evaluation.embedding import palm_batches
from diffpalm.evaluation.registered import all_scores, listed_scores, make_templates, ready_matcher
from diffpalm.metrics.pairs import Pairs, cosine_pairs, matrix_pairs
from diffpalm.pixels import to_neg1_pos1
from diffpalm.registration.descriptor import SIDE
from diffpalm.registration.line_codes import LINE_CODES, code_scores
from diffpalm.registration.matcher import Templates
from diffpalm.runtime.config import note

_MOST_IMAGES = 20_000  # whose matrix of scores takes 1.6 GB
_CODE_ROWS = 240
_PER_GENUINE_PAIR = 3  # the least that a shortlist holds, or its length would cap the TAR


class Matcher(Protocol):
    def all_pairs(self, palms: Palms, classes: np.ndarray, sessions: np.ndarray | None) -> Pairs: ...

    def listed(self, benchmark: PairList) -> np.ndarray: ...


class Cosine:
    def __init__(self, embed: Callable[[Palms], np.ndarray]) -> None:
        self.embed = embed

    def all_pairs(self, palms: Palms, classes: np.ndarray, sessions: np.ndarray | None) -> Pairs:
        return cosine_pairs(self.embed(palms), classes, sessions)

    def listed(self, benchmark: PairList) -> np.ndarray:
        return benchmark.scores(self.embed(benchmark.palms))


class Registered:
    def __init__(self, device: torch.device, disturb: bool, shortlist: int | None) -> None:
        self.matcher, self.disturb, self.shortlist = ready_matcher(device), disturb, shortlist

    def all_pairs(self, palms: Palms, classes: np.ndarray, sessions: np.ndarray | None) -> Pairs:
        _require_few(palms)
        images, total = np.unique(classes, return_counts=True)[1], len(classes) * (len(classes) - 1) // 2
        shortlist = max(self.shortlist or total, _PER_GENUINE_PAIR * int((images * (images - 1)).sum()) // 2)
        if shortlist < total:
            note(
                f"registering the likeliest {shortlist:,} of {total:,} pairs of {palms.name}: shortlist=null takes all"
            )
        return matrix_pairs(all_scores(self.matcher, self._templates(palms), shortlist), classes, sessions)

    def listed(self, benchmark: PairList) -> np.ndarray:
        return listed_scores(self.matcher, self._templates(benchmark.palms), benchmark.rows)

    def _templates(self, palms: Palms) -> Templates:
        return make_templates(self.matcher, palm_batches(palms, SIDE, 1, self.disturb))


class Coded:
    def __init__(self, name: str, device: torch.device, disturb: bool) -> None:
        self.code, self.device, self.disturb = LINE_CODES[name], device, disturb

    def all_pairs(self, palms: Palms, classes: np.ndarray, sessions: np.ndarray | None) -> Pairs:
        _require_few(palms)
        codes, scores = self._codes(palms), np.zeros((len(classes),) * 2, np.float32)
        for start in range(0, len(codes), _CODE_ROWS):
            rows = slice(start, start + _CODE_ROWS)
            scores[rows, start:] = code_scores(codes[rows], codes[start:], self.code.reach).cpu().numpy()
        return matrix_pairs(scores, classes, sessions)

    def listed(self, benchmark: PairList) -> np.ndarray:
        codes = self._codes(benchmark.palms)[:, None]
        return np.array([float(code_scores(codes[a], codes[b], self.code.reach)) for a, b in benchmark.rows])

    def _codes(self, palms: Palms) -> torch.Tensor:
        batches = palm_batches(palms, SIDE, 1, self.disturb)
        return torch.cat([self.code.encode(x) for batch in batches for x in to_neg1_pos1(batch, self.device).split(64)])


def _require_few(palms: Palms) -> None:
    remedy = "choose fewer with identities=, or score an embedding"
    require(len(palms.paths) <= _MOST_IMAGES, f"{palms.name} has over {_MOST_IMAGES:,} images: {remedy}")
