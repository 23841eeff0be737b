"""How close a dataset is to real palms: FID, CMMD, precision and recall."""

import functools
from typing import Any

import numpy as np

from diffpalm.assessment.features import PUBLISHED_CMMD, Extractor
from diffpalm.data.datasets import Palms
from diffpalm.metrics.distribution import cmmd, frechet_distance, precision_recall

REALISM_KEYS = ("fid", "cmmd", "precision", "recall")
_NEIGHBOURS = 3


class Realism:
    """A dataset against one half of the real palms, beside the other half against it, at equal sizes."""

    def __init__(self, real: Palms, extractor: Extractor, most: int) -> None:
        self.extractor = extractor
        shuffled = np.random.default_rng(0).permutation(real.identities).tolist()  # in order, hands may alternate
        halves = [real.only(shuffled[start::2]).balanced(most) for start in (0, 1)]
        self.reference, self.other_half = map(extractor, halves)
        self.palms = len(real.identities) // 2
        self._halves = functools.cache(lambda count, distinct: self._compare(self.other_half[:count], distinct))

    def __call__(self, palms: Palms) -> dict[str, Any]:
        count = min(len(self.reference), len(self.other_half), len(palms.paths))
        # One image an identity: otherwise each point's neighbours are its own palm's other photos.
        distinct = min(self.palms, len(palms.identities), count)
        details = {
            "extractor": self.extractor.name,
            "images": count,
            "images_for_precision_and_recall": distinct,
            "comparable_with_published": ["cmmd"] if self.extractor.name == PUBLISHED_CMMD else [],
            "real_halves": self._halves(count, distinct),
        }
        return self._compare(self.extractor(palms.balanced(count)), distinct) | {"realism": details}

    def _compare(self, features: np.ndarray, distinct: int) -> dict[str, Any]:
        reference, figures = self.reference[: len(features)], dict.fromkeys(REALISM_KEYS)
        if len(features) > 1:
            figures |= {"fid": frechet_distance(features, reference), "cmmd": cmmd(features, reference)}
        if distinct > _NEIGHBOURS:
            ours, theirs = features[:distinct], reference[:distinct]
            figures["precision"], figures["recall"] = precision_recall(ours, theirs, _NEIGHBOURS)
        return figures
