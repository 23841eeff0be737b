"""A probe against one image or a whole gallery: the decision of `verify`."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from diffpalm.artifacts.models import Stored
from diffpalm.data.config import DataKeys
from diffpalm.data.datasets import open_palms
from diffpalm.data.folders import EXTENSIONS
from diffpalm.errors import require
from diffpalm.evaluation.config import VerifyConfig
from diffpalm.evaluation.matching import PalmReader
from diffpalm.evaluation.thresholds import calibrated_threshold, measured_thresholds, threshold_within
from diffpalm.recognition.recogniser import Recogniser

_NOTE = "The threshold holds for the camera that the recogniser was calibrated on. evaluate gives one for yours."


class Gallery(NamedTuple):
    identities: dict[Path, str]  # of each image
    is_search: bool  # and not one comparison


def open_gallery(config: VerifyConfig) -> Gallery:
    (source,) = DataKeys(config.gallery, config.naming, rotate=config.rotate).sources("test", "gallery")
    if source.path.suffix.lower() in EXTENSIONS and not source.path.is_dir():
        require(source.path.is_file(), f"{source.path} is not a file")
        return Gallery({source.path: source.path.name}, False)
    palms = open_palms(source, need_identities=False)
    return Gallery(dict(zip(palms.paths, (label.identity for label in palms.labels), strict=True)), True)


def search(
    stored: Stored[Recogniser], probe: Path | np.ndarray, gallery: Gallery, config: VerifyConfig
) -> dict[str, Any]:
    """docs/photos.md describes the fields."""
    size, far = len(gallery.identities), None
    least = threshold = config.threshold  # below `least` a pair would not match even alone
    if least is None:
        least = calibrated_threshold(stored, config.far).value
        threshold, far = threshold_within(stored, config.far / size) or (None, None)
    templates = PalmReader(stored.network, config).read([probe, *gallery.identities])
    best: dict[str, dict[str, Any]] = {}
    for (path, identity), template in zip(gallery.identities.items(), templates[1:], strict=True):
        score = templates[0].score(template)
        if score is not None and score > best.get(identity, {"score": -2})["score"]:
            match = threshold is not None and score >= threshold
            best[identity] = {"identity": identity, "image": str(path), "score": score, "match": match}
    candidates = sorted(best.values(), key=lambda candidate: -candidate["score"])[: config.top]

    score, match = (candidates[0]["score"], candidates[0]["match"]) if candidates else (None, False)
    undecided = threshold is None and score is not None and score >= least
    names = map(str, [config.probe, *gallery.identities])
    result: dict[str, Any] = {
        "decision": "match" if match else "undecided" if undecided else "no match" if candidates else "no palm",
        "match": match,
        "score": score,
        "threshold": threshold,
        "far": far,
        "rejected": {name: each.rejection for name, each in zip(names, templates, strict=True) if each.rejection},
    }
    if gallery.is_search:
        result |= {"identity": candidates[0]["identity"] if match else None, "candidates": candidates}
        result["far_of_search"] = far and float(f"{far * size:.6g}")
    if far:
        result["note"] = _NOTE
    elif threshold is None:
        remedy = f"set far={min(measured_thresholds(stored)) * size:.6g} or more, or a threshold= of your own"
        result["note"] = f"far={config.far:g} was not measured for {size:,} images, so they are only ranked: {remedy}."
    return result
