"""The leak audit: every synthetic image against every real training palm, as it is and mirrored."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from diffpalm.artifacts.models import Stored
from diffpalm.data.datasets import Palms
from diffpalm.data.provenance import seen_by
from diffpalm.errors import require
from diffpalm.evaluation.profiles import Profile, profile_palms
from diffpalm.metrics.leak import audit, real_scale
from diffpalm.recognition.recogniser import Recogniser

_CLOSEST = 8


def real_gallery(palms: Palms, recogniser: Recogniser) -> tuple[Profile, np.ndarray]:
    """Each palm's centre, then each one's mirrored centre: a generator trained on mirrors could leak either."""
    plain, mirrored = (profile_palms(palms, recogniser, orientation=each) for each in (0, 4))
    return plain, np.concatenate([plain.centres, mirrored.centres])


def public_names(palms: Palms, show_real: bool) -> list[str]:
    """A real palm's folder may bear its owner's name, so it goes by its place in name order, from 1."""
    names = palms.identities
    return names if show_real or palms.synthetic else [str(place) for place in range(1, len(names) + 1)]


@dataclass
class Leaks:
    metrics: dict[str, Any]
    to_real: np.ndarray  # for each identity
    compared: tuple[np.ndarray, np.ndarray] | None
    closest_rows: list[tuple[int, int]]  # the closest pairs, as rows of the synthetic and of the real profile


class Auditor:
    def __init__(self, stored: Stored[Recogniser], real: Palms, unseen: Palms | None, show_real: bool) -> None:
        require(
            not (stored.training.get("trained_on_real") and seen_by(stored.lineage, real).any()),
            "leak_recogniser= was trained on real=, which biases the audit: use one trained on synthetic palms",
        )
        self.recogniser, self.show_real = stored.network, show_real
        self.real, gallery = real_gallery(real, self.recogniser)
        self.scale = real_scale(self.real.sample, self.real.classes[self.real.sample_rows], gallery)
        self.galleries, self.compared_palms = [gallery], 0
        if unseen:
            others = real_gallery(unseen, self.recogniser)[1]
            self.compared_palms = min(len(gallery), len(others)) // 2
            for centres in (gallery, others):
                both_hands = np.split(centres, 2)
                self.galleries.append(np.concatenate([hand[: self.compared_palms] for hand in both_hands]))

    def __call__(self, profile: Profile) -> Leaks:
        """`profile` was made with our recogniser and our galleries."""
        to_real, *others = (scores[profile.best_of_each(scores)] for scores, _ in profile.to_galleries)
        compared = (others[0], others[1]) if others else None
        names, real_names = (public_names(each.palms, self.show_real) for each in (profile, self.real))
        metrics = audit(to_real, self.scale, compared, len(real_names) / max(self.compared_palms, 1))
        metrics |= {"real_palms": len(real_names), "suspect_labels": [real_names[palm] for palm in self.scale.suspects]}
        if compared:
            metrics["unseen"]["palms"] = self.compared_palms
        scores, places = profile.to_galleries[0]
        rows = profile.best_of_each(scores)
        metrics["closest"], closest_rows = [], []
        for rank, identity in enumerate(np.argsort(-to_real, kind="stable")[: max(_CLOSEST, metrics["matches"])]):
            mirrored, palm = divmod(int(places[rows[identity]]), len(real_names))
            entry = {"identity": names[identity], "real": real_names[palm], "mirrored": bool(mirrored)}
            metrics["closest"].append(entry | {"score": float(to_real[identity])})
            if rank < _CLOSEST:
                closest_rows.append((int(rows[identity]), int(self.real.rows_of(palm)[0])))
        return Leaks(metrics, to_real, compared, closest_rows)
