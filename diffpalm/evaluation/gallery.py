"""A probe against one image or a whole gallery: the decision of `verify`."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from diffpalm.artifacts.models import Stored
from diffpalm.data.config import DataKeys
from diffpalm.data.datasets import open_palms
from diffpalm.data.images import EXTENSIONS
from diffpalm.errors import require
from diffpalm.evaluation.config import VerifyConfig
from diffpalm.evaluation.matching import PalmReader
from diffpalm.evaluation.thresholds import calibrated_threshold
from diffpalm.recognition.recogniser import Recogniser

_NOTE = "The threshold holds for the camera that the recogniser was calibrated on. evaluate gives one for yours."


class Gallery(NamedTuple):
    identities: dict[Path, str]  # of each image
    is_search: bool  # and not one comparison
    rotate: int


def open_gallery(config: VerifyConfig) -> Gallery:
    (source,) = DataKeys(config.gallery, config.naming, rotate=config.rotate).sources("test", "gallery")
    if source.path.suffix.lower() in EXTENSIONS and not source.path.is_dir():
        require(source.path.is_file(), f"{source.path} is not a file")
        return Gallery({source.path: source.path.name}, False, source.rotate)
    palms = open_palms(source, need_identities=False)
    return Gallery(dict(zip(palms.paths, (label.identity for label in palms.labels), strict=True)), True, source.rotate)


def search(
    stored: Stored[Recogniser], probe: Path | np.ndarray, gallery: Gallery, config: VerifyConfig
) -> dict[str, Any]:
    """docs/photos.md describes the fields."""
    size = len(gallery.identities)
    given = config.threshold
    threshold, far = calibrated_threshold(stored, config.far, size) if given is None else (given, None)
    reader = PalmReader(stored.network, config.kind, config.landmarker, gallery.rotate)
    templates = reader.read([probe, *gallery.identities])
    best: dict[str, dict[str, Any]] = {}
    for (path, identity), template in zip(gallery.identities.items(), templates[1:], strict=True):
        score = templates[0].score(template)
        if score is not None and score > best.get(identity, {"score": -2})["score"]:
            best[identity] = {"identity": identity, "image": str(path), "score": score, "match": score >= threshold}
    candidates = sorted(best.values(), key=lambda candidate: -candidate["score"])[: config.top]

    match, names = bool(candidates) and candidates[0]["match"], map(str, [config.probe, *gallery.identities])
    result: dict[str, Any] = {
        "decision": "match" if match else "no match" if candidates else "no palm",
        "match": match,
        "score": candidates[0]["score"] if candidates else None,
        "threshold": threshold,
        "far": far,
        "rejected": {name: each.rejection for name, each in zip(names, templates, strict=True) if each.rejection},
    }
    if gallery.is_search:
        result |= {"identity": candidates[0]["identity"] if match else None, "candidates": candidates}
        result["far_of_search"] = far and float(f"{min(1, far * size):.3g}")
    if far:
        result["note"] = _NOTE
        if gallery.is_search and result["far_of_search"] > config.far:
            result["note"] += f" In this gallery, a stranger may match with a chance of {result['far_of_search']}."
    return result
