"""Does a synthetic set hold a real person? Real strangers set the scale, so no threshold is guessed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

_SIGNIFICANCE = 0.01


@dataclass(frozen=True)
class Scale:
    match: float  # the closest that any real palm comes to another
    copy: float  # halfway from there to where a real image typically lies from its own palm
    palms: int  # how many set it
    suspects: Sequence[int] = ()  # palms left out: so close to another that a label is likely wrong


def real_scale(embeddings: np.ndarray, classes: np.ndarray, gallery: np.ndarray) -> Scale:
    """`gallery` is each real palm's centre, and then each one's mirrored centre."""
    palms, rows = len(gallery) // 2, np.arange(len(classes))
    own, stranger = np.empty((2, len(classes)))
    for block in np.array_split(rows, -(-len(rows) // 1024)):
        scores, here = embeddings[block] @ gallery.T, np.arange(len(block))
        own[block] = scores[here, classes[block]]
        scores[here, classes[block]] = scores[here, classes[block] + palms] = -1
        stranger[block] = scores.max(axis=1)
    present = np.unique(classes)
    closest = np.array([stranger[classes == palm].max() for palm in present])
    # One mislabelled image, or a palm enrolled twice, would otherwise lift the bar above every leak.
    suspect = closest > max(np.median(closest), (np.median(closest) + np.median(own)) / 2)
    match = float(closest[~suspect].max())
    copy = max(match, (match + float(np.median(own))) / 2)
    return Scale(match, copy, int((~suspect).sum()), present[suspect].tolist())


def chance_of_matches(matches: int, identities: int, palms: int) -> float:
    """If synthetic identities were just more strangers: the chance that this many beat every real one."""
    drawn = np.arange(matches)
    return float(np.prod((identities - drawn) / (identities + palms - drawn)))


def audit(
    to_real: np.ndarray, scale: Scale, compared: tuple[np.ndarray, np.ndarray] | None, size_ratio: float = 1
) -> dict[str, Any]:
    """`to_real` is each identity's highest score among the real palms.

    `compared` is that in two equally large sets, seen and unseen. All real palms are `size_ratio` times as many.
    """
    from scipy.stats import binomtest

    matches, copies = int((to_real > scale.match).sum()), int((to_real > scale.copy).sum())
    beyond_chance = chance_of_matches(matches, len(to_real), scale.palms) < _SIGNIFICANCE
    result: dict[str, Any] = {
        "match_threshold": scale.match,
        "copy_threshold": scale.copy,
        "matches": matches,
        "expected_by_chance": len(to_real) / (scale.palms + 1),
        "copies": copies,
        "median_nearest": float(np.median(to_real)),
        "highest": float(to_real.max()),
        "unseen": None,
    }
    if compared:
        seen, unseen = (int((scores > scale.match).sum()) for scores in compared)
        result["unseen"] = {
            "seen_matches": seen,
            "unseen_matches": unseen,
            "seen_median": float(np.median(compared[0])),
            "unseen_median": float(np.median(compared[1])),
            "closer_to_seen": float(np.mean(compared[0] > compared[1])),
        }
        # Matches that are as common among palms that the generator never saw are not leaks.
        if beyond_chance:
            share = size_ratio / (size_ratio + 1)
            beyond_chance = binomtest(matches, matches + unseen, share, "greater").pvalue < _SIGNIFICANCE
    return {"found": bool(copies or beyond_chance), **result}
