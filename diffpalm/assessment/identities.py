"""The identity and quality figures of one dataset."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from diffpalm.assessment.leak_audit import Leaks
from diffpalm.assessment.realism import REALISM_KEYS
from diffpalm.data.datasets import Palms, evenly_spaced
from diffpalm.evaluation.profiles import Profile
from diffpalm.metrics.identity import consistency, nearest_earlier, uniqueness
from diffpalm.metrics.pairs import cosine_pairs, listed_pairs
from diffpalm.metrics.quality import REJECTED, error_versus_reject
from diffpalm.metrics.verification import Verification, verify_pairs
from diffpalm.pixels import to_bytes, to_neg1_pos1
from diffpalm.recognition.filters import blur, blur_matrix
from diffpalm.recognition.recogniser import Recogniser
from diffpalm.runtime.seeding import torch_stream

THRESHOLDS = np.linspace(0, 1, 51)
_MOMENTS = [f"{kind}_{figure}" for kind in ("genuine", "impostor") for figure in ("mean", "std", "pairs")]
_RATES = ("eer", "fmr100", "fmr1000", "fdr", *_MOMENTS)
_BLURS, _NOISES = (0, 1, 2, 3, 4), (0, 0.1, 0.2, 0.4, 0.8)


@dataclass
class Assessment:
    profile: Profile
    metrics: dict[str, Any]
    scores: Verification | None
    to_earlier: tuple[np.ndarray, np.ndarray]
    leaks: Leaks | None = None


def assess_identities(profile: Profile, recogniser: Recogniser, threshold: float, real: Profile | None) -> Assessment:
    to_earlier, classes = nearest_earlier(profile.centres), profile.classes[profile.sample_rows]
    at = np.array([threshold, *THRESHOLDS])
    unique = uniqueness(to_earlier[0], at).tolist()
    consistent = consistency(profile.to_centre, profile.classes, at).tolist()
    has_pairs = 1 < len(set(classes)) < len(classes)
    scores = verify_pairs(cosine_pairs(profile.sample, classes)) if has_pairs else None
    metrics: dict[str, Any] = {
        "identities": len(profile.centres),
        "images": len(profile.classes),
        "scored_images": len(classes),
        "uniqueness": unique[0],
        "consistency": consistent[0] if has_pairs else None,  # a lone image is its own centre
        "diversity": float(profile.spreads.mean()) if has_pairs else None,
        "variation": max(0.0, 1 - scores.metrics["genuine_mean"]) if scores else None,
        **{key: scores.metrics[key] if scores else None for key in _RATES},
        **dict.fromkeys((*REALISM_KEYS, "realism", "against_real", "quality", "leak")),
        "curves": {"threshold": THRESHOLDS.tolist(), "uniqueness": unique[1:], "consistency": consistent[1:]},
    }
    first, second, genuine = _genuine_pairs(profile.sample, classes)
    if real and has_pairs:
        ours, theirs = (each.sample[evenly_spaced(len(each.sample), 2000)] for each in (profile, real))
        rates = verify_pairs(listed_pairs(genuine, (ours @ theirs.T).ravel())).metrics
        metrics["against_real"] = {key: rates[key] for key in _RATES}
    if recogniser.quality:
        qualities = profile.qualities[profile.sample_rows[np.stack([first, second])]].min(axis=0)
        errors = error_versus_reject(genuine, qualities).tolist() if has_pairs else None
        metrics["quality"] = {
            "mean": float(profile.qualities.mean()),
            "std": float(profile.qualities.std()),
            "error_versus_reject": errors and {"rejected": REJECTED.tolist(), "fnmr": errors},
            **_quality_when_degraded(profile.palms, recogniser),
        }
    return Assessment(profile, metrics, scores, to_earlier)


def _genuine_pairs(embeddings: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two rows of each genuine pair, and its score. Scoring in chunks bounds the memory."""
    first, second = np.nonzero(np.triu(classes[:, None] == classes, 1))
    chunks = zip(np.array_split(first, 64), np.array_split(second, 64), strict=True)
    return first, second, np.concatenate([np.einsum("ij,ij->i", embeddings[a], embeddings[b]) for a, b in chunks])


def _quality_when_degraded(palms: Palms, recogniser: Recogniser) -> dict[str, Any]:
    """Blur is σ in pixels. Noise is a share of each image's own deviation."""
    channels, size, _ = recogniser.shape
    images = to_neg1_pos1(next(palms.balanced(128).batches(size, channels)))
    noise = torch.randn(images.shape, generator=torch_stream(0)) * images.std((1, 2, 3), keepdim=True)

    @torch.no_grad()
    def mean_quality(degraded: torch.Tensor) -> float:
        chunks = to_neg1_pos1(to_bytes(degraded), recogniser.blur.device).split(32)
        return float(torch.cat([recogniser.qualities(chunk) for chunk in chunks]).mean())

    def curve(levels: tuple[float, ...], degrade: Callable[[float], torch.Tensor]) -> dict[str, Any]:
        return {"level": levels, "quality": [mean_quality(degrade(level)) for level in levels]}

    return {
        "blur": curve(_BLURS, lambda sigma: blur(images, blur_matrix(size, float(sigma)))),
        "noise": curve(_NOISES, lambda share: images + share * noise),
    }
