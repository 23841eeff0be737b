"""From pictures to what the matchers compare, with the reason for each picture that cannot be used."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
import torch
from tqdm import tqdm

from diffpalm.data.images import fit_photo
from diffpalm.data.parallel import READ_BATCH
from diffpalm.data.roi_check import BACK_OF_HAND, require_upright
from diffpalm.evaluation.config import VerifyConfig
from diffpalm.evaluation.embedding import describe_images
from diffpalm.evaluation.reading import Picture, Reading, make_reader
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


class Described(NamedTuple):
    """A row for each picture. That of a rejected one means nothing."""

    rejections: dict[int, Rejection]
    templates: Templates | None
    embeddings: torch.Tensor | None

    def take(self, rows: Sequence[int]) -> "Described":
        index = torch.tensor(rows, dtype=torch.long)
        rejections = {place: self.rejections[row] for place, row in enumerate(rows) if row in self.rejections}
        templates = self.templates and self.templates.take(index.to(self.templates.fine.device))
        return Described(rejections, templates, None if self.embeddings is None else self.embeddings[index])

    @classmethod
    def join(cls, parts: Sequence["Described"]) -> "Described":
        """It keeps what all the parts have."""
        rejections: dict[int, Rejection] = {}
        start = 0
        for part in parts:
            rejections |= {start + row: rejection for row, rejection in part.rejections.items()}
            start += len(part.templates.fine if part.templates else cast(torch.Tensor, part.embeddings))
        templates = [part.templates for part in parts if part.templates]
        embeddings = [part.embeddings for part in parts if part.embeddings is not None]
        return cls(
            rejections,
            Templates.join(templates) if len(templates) == len(parts) else None,
            torch.cat(embeddings) if len(embeddings) == len(parts) else None,
        )


def describe_pictures(
    recogniser: Recogniser, pictures: Sequence[Picture], names: Sequence[str], config: VerifyConfig, embed: bool
) -> Described:
    parts: list[Described] = []
    checked: dict[int, np.ndarray] = {}
    read = make_reader(config, roi_size(recogniser))
    numbered = enumerate(map(read, tqdm(pictures, "Reading", unit="image", delay=2)))
    for batch in itertools.batched(numbered, READ_BATCH):
        parts.append(describe(recogniser, [reading for _, reading in batch], embed))
        checked |= {row: found for row, (_, _, found) in batch if found is not None}
    palms = Described.join(parts)
    if config.check_rois and (rows := [row for row in checked if row not in palms.rejections]):
        found = np.array([checked[row] for row in rows])
        require_upright(found, [names[row] for row in rows], config.rotate % 360, "gallery")
    return palms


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
