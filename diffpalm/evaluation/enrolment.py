"""From pictures to what the matchers compare, with the reason for each picture that cannot be used."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from diffpalm.data.config import DataKeys
from diffpalm.data.datasets import open_palms
from diffpalm.data.folders import EXTENSIONS
from diffpalm.data.images import READ_BATCH, fit_photo
from diffpalm.data.roi_check import BACK_OF_HAND, require_upright
from diffpalm.errors import require
from diffpalm.evaluation.config import VerifyConfig
from diffpalm.evaluation.embedding import describe_images
from diffpalm.evaluation.reading import Picture, Reading, open_reader
from diffpalm.evaluation.registered import make_templates, ready_matcher
from diffpalm.recognition.recogniser import Recogniser
from diffpalm.registration.descriptor import SIDE
from diffpalm.registration.matcher import Templates
from diffpalm.registration.usability import why_unusable

NO_PALM, TOO_LITTLE_SKIN = "no palm", "too little skin"
_SOME_SKIN = 0.1


class Rejection(NamedTuple):
    decision: str
    reason: str


class Listing(NamedTuple):
    """A gallery that has not been read yet."""

    pictures: Sequence[Picture]
    names: Sequence[str]
    identities: Sequence[str]
    is_search: bool  # and not one comparison


class Described(NamedTuple):
    """A row for each picture. That of a rejected one means nothing."""

    rejections: dict[int, Rejection]
    templates: Templates
    embeddings: torch.Tensor | None


@dataclass(frozen=True, repr=False)
class Gallery:
    """Enrolled palms, in memory. It holds biometric templates."""

    names: Sequence[str]
    identities: Sequence[str]
    is_search: bool
    palms: Described
    recogniser: Recogniser

    def __len__(self) -> int:
        return len(self.names)


def list_gallery(config: VerifyConfig) -> Listing:
    (source,) = DataKeys(config.gallery, config.naming, rotate=config.rotate).sources("test", "gallery")
    if source.path.suffix.lower() in EXTENSIONS and not source.path.is_dir():
        require(source.path.is_file(), f"{source.path} is not a file")
        return Listing([source.path], [str(source.path)], [source.path.name], False)
    palms = open_palms(source, need_identities=False)
    identities = dict(zip(palms.paths, (label.identity for label in palms.labels), strict=True))
    return Listing(list(identities), list(map(str, identities)), list(identities.values()), True)


def enrol(recogniser: Recogniser, listing: Listing, config: VerifyConfig, embed: bool = False) -> Gallery:
    """Embeddings are made only if `config` needs them, or with `embed`."""
    embed = embed or config.chosen_matcher == "cosine" or len(listing.pictures) > config.shortlist
    parts: list[Described] = []
    rejections: dict[int, Rejection] = {}
    checked: dict[int, np.ndarray] = {}
    with open_reader(config, roi_size(recogniser)) as read:
        numbered = enumerate(map(read, tqdm(listing.pictures, "Reading", unit="image", delay=2)))
        for batch in itertools.batched(numbered, READ_BATCH):
            rows, readings = zip(*batch, strict=True)
            parts.append(part := describe(recogniser, readings, embed))
            rejections |= {rows[place]: rejection for place, rejection in part.rejections.items()}
            checked |= {row: found for row, (_, _, found) in batch if found is not None and row not in rejections}
    if checked and config.check_rois:
        names = [listing.names[row] for row in checked]
        require_upright(np.array(list(checked.values())), names, config.rotate % 360, "gallery")
    embeddings = torch.cat([part.embeddings for part in parts if part.embeddings is not None]) if embed else None
    palms = Described(rejections, Templates.join([part.templates for part in parts]), embeddings)
    return Gallery(listing.names, listing.identities, listing.is_search, palms, recogniser)


def roi_size(recogniser: Recogniser) -> int:
    return max(SIDE, recogniser.shape[1])


def describe(recogniser: Recogniser, readings: Sequence[Reading], embed: bool) -> Described:
    rois = [np.zeros((SIDE, SIDE, 3), np.uint8) if each.roi is None else each.roi for each in readings]
    matcher = ready_matcher(next(recogniser.parameters()).device)
    templates = make_templates(matcher, [np.stack([fit_photo(roi, SIDE, 1) for roi in rois])])
    rejections, has_some_skin = {}, (templates.usable > 0).float().mean((1, 2, 3)) > _SOME_SKIN
    for row, (reading, fault) in enumerate(zip(readings, why_unusable(templates), strict=True)):
        # The palm check is not to be trusted on a scrap of skin, and a palm that lost its lines looks like a back.
        if fault and (reading.rejection in (None, BACK_OF_HAND) or has_some_skin[row]):
            rejections[row] = Rejection(TOO_LITTLE_SKIN, fault)
        elif reading.rejection:
            rejections[row] = Rejection(NO_PALM, reading.rejection)
    if not embed:
        return Described(rejections, templates, None)
    channels, size, _ = recogniser.shape
    embeddings = describe_images(recogniser, np.stack([fit_photo(roi, size, channels) for roi in rois]))[0]
    return Described(rejections, templates, torch.from_numpy(embeddings))
