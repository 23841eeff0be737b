"""Probes against one image or a whole gallery: the decision of `verify`."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from diffpalm.artifacts.models import Stored
from diffpalm.artifacts.paths import BUNDLED
from diffpalm.data.roi_check import SURE
from diffpalm.errors import InputError, require
from diffpalm.evaluation.config import VerifyConfig
from diffpalm.evaluation.enrolment import Described, describe, roi_size
from diffpalm.evaluation.gallery import Enrolled
from diffpalm.evaluation.reading import Picture, Reading, make_reader
from diffpalm.evaluation.registered import matcher_calibration, ready_matcher
from diffpalm.evaluation.thresholds import (
    Calibration,
    calibrated_threshold,
    measured_on,
    measured_thresholds,
    threshold_within,
)
from diffpalm.recognition.recogniser import Recogniser

_MIRRORED = "The probe's mirror image matches. If the camera mirrors its pictures, as for selfies, flip it back."
_COSINE = "A cosine also counts what two images share apart from skin, such as a mask or a stamp."
_ANY_CAMERA = "This threshold holds on any camera, and turns many owners away: adapt or calibrate sets one for yours."
_BARE_THRESHOLD = "threshold= was taken for a cosine: add matcher=registered if it is that matcher's."
_OWN_RECOGNISER = "recogniser= only shortlists a large gallery: add matcher=cosine to score with it."
_PER_CANDIDATE, _LEAST_REGISTERED = 4, 48  # of the shortlist, those whose coarse descriptors agree best


class Limits(NamedTuple):
    threshold: float | None  # None if no rate was measured that is low enough for this gallery
    far: float | None
    least: float  # below this a pair would not match even alone
    note: str


def calibration_of(stored: Stored[Recogniser], matcher: str) -> Calibration:
    return stored.training.get("calibration", {}) if matcher == "cosine" else matcher_calibration()


def choose_limits(stored: Stored[Recogniser], size: int, config: VerifyConfig) -> Limits:
    """For a gallery of `size` images."""
    if config.threshold is not None:
        return Limits(config.threshold, None, config.threshold, "")
    calibration, fars = calibration_of(stored, config.chosen_matcher), config.chosen_fars
    least = calibrated_threshold(calibration, *fars).value
    if found := threshold_within(calibration, *(far / size for far in fars)):
        return Limits(*found, least, measured_on(calibration, found.far))
    remedy = f"set far={min(measured_thresholds(calibration)) * size:.6g} or more, or a threshold= of your own"
    note = f"far={fars[-1]:g} was not measured for {size:,} images, so they are only ranked: {remedy}."
    return Limits(None, None, least, note)


def search(probes: Mapping[str, Picture], gallery: Enrolled, config: VerifyConfig) -> Iterator[dict[str, Any]]:
    """A result for each named probe. docs/photos.md describes the fields. Among several, a bad one stops no other."""
    require(len(gallery), "the gallery is empty")
    config = gallery.fitted(config)
    limits = choose_limits(gallery.recogniser, len(gallery), config)
    read = make_reader(config, roi_size(gallery.recogniser.network))
    for name, picture in probes.items():
        try:
            yield _decide(name, read(picture), gallery, limits, config)
        except InputError as error:
            if len(probes) == 1:
                raise
            yield {"decision": "bad input", "match": False, "score": None, "rejected": {name: str(error)}}


def _decide(name: str, reading: Reading, gallery: Enrolled, limits: Limits, config: VerifyConfig) -> dict[str, Any]:
    embed = config.chosen_matcher == "cosine" or len(gallery) > config.shortlist
    probe = describe(gallery.recogniser.network, [reading], embed)
    if config.check_rois and not probe.rejections and reading.probabilities is not None:
        turns = 1 + int(reading.probabilities[1:4].argmax())
        remedy = f"turn it, or set rotate={(config.rotate + 90 * turns) % 360}"
        require(reading.probabilities[turns] <= SURE, f"the fingers do not point up in {name}: {remedy}")
    threshold, far, least, note = limits
    candidates = _candidates(probe, gallery, threshold, config)
    score, match = (candidates[0]["score"], candidates[0]["match"]) if candidates else (None, False)

    rejected = {name: probe.rejections[0]} if probe.rejections else {}
    rejected |= {gallery.entries[row].name: each for row, each in sorted(gallery.palms.rejections.items())}
    mirrored = False
    if score is None:
        decision = next(iter(rejected.values())).decision
    else:
        decision = "match" if match else "undecided" if threshold is None and score >= least else "no match"
    if decision == "no match" and reading.roi is not None:
        flipped = reading._replace(roi=np.fliplr(reading.roi).copy())
        mirror = describe(gallery.recogniser.network, [flipped], embed)
        mirrored = any(each["match"] for each in _candidates(mirror, gallery, threshold, config))
    result: dict[str, Any] = {
        "decision": decision,
        "match": match,
        "matcher": config.chosen_matcher,
        "score": score,
        "threshold": threshold,
        "far": far,
        "mirrored": mirrored,
        "rejected": {image: each.reason for image, each in rejected.items()},
    }
    if gallery.is_search:
        result |= {"identity": candidates[0]["identity"] if match else None, "candidates": candidates}
        result["far_of_search"] = far and float(f"{far * len(gallery):.6g}")
    is_strict = config.chosen_matcher == "cosine" and far and not match
    is_strict = is_strict and "measured_on" in calibration_of(gallery.recogniser, "cosine")
    notes = [_MIRRORED * mirrored, _ANY_CAMERA * bool(is_strict), note, *_about_the_matcher(config)]
    return result | ({"note": " ".join(filter(None, notes))} if any(notes) else {})


def _about_the_matcher(config: VerifyConfig) -> list[str]:
    if config.chosen_matcher == "cosine":
        return [_BARE_THRESHOLD * (config.matcher == "auto"), _COSINE]
    return [_OWN_RECOGNISER * (config.matcher == "auto" and config.recogniser != BUNDLED)]


def _candidates(
    probe: Described, gallery: Enrolled, threshold: float | None, config: VerifyConfig
) -> list[dict[str, Any]]:
    """The `top` identities, each with its best image."""
    if probe.rejections or len(gallery.palms.rejections) == len(gallery):
        return []
    rows, scores = _scores(probe, gallery, config)
    best: dict[str, dict[str, Any]] = {}
    for place in scores.argsort(descending=True, stable=True).numpy():
        row, score = int(rows[place]), float(scores[place])
        (image, identity, _), match = gallery.entries[row], threshold is not None and score >= threshold
        best.setdefault(identity, {"identity": identity, "image": image, "score": score, "match": match})
        if len(best) == config.top:
            break
    return list(best.values())


def _scores(probe: Described, gallery: Enrolled, config: VerifyConfig) -> tuple[torch.Tensor, torch.Tensor]:
    """The rows of the gallery that are worth a look, and their scores."""
    palms, usable = gallery.palms, torch.ones(len(gallery), dtype=torch.bool)
    usable[list(palms.rejections)] = False
    rows = usable.nonzero()[:, 0]
    if probe.embeddings is not None and palms.embeddings is not None:
        cosines = torch.from_numpy(palms.embeddings.numpy() @ probe.embeddings[0].numpy())[rows].clamp(-1, 1)
        if config.chosen_matcher == "cosine":
            return rows, cosines
        rows = rows[cosines.topk(min(config.shortlist, len(rows))).indices]
    assert probe.templates and palms.templates
    matcher = ready_matcher(device := palms.templates.fine.device)
    rows, most = rows.to(device), max(_LEAST_REGISTERED, _PER_CANDIDATE * config.top)
    if len(rows) > most:
        agreement = matcher.agreement(probe.templates.coarse, palms.templates.coarse.index_select(0, rows))
        rows = rows[agreement[0].topk(most).indices]
    pairs = torch.stack([torch.zeros_like(rows), rows], dim=1)
    return rows.cpu(), matcher.scores(probe.templates, palms.templates, pairs).cpu()
