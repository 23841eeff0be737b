"""Deciding whether images show one palm: ROIs or photos in, a score and a calibrated threshold out."""

import functools
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from diffpalm.data.images import fit_photo, read_photo
from diffpalm.data.pixels import to_unit
from diffpalm.errors import InputError, require
from diffpalm.recognition.palm_check import PalmCheck
from diffpalm.recognition.recogniser import Recogniser
from diffpalm.stages.embedding import describe_images
from diffpalm.stages.models import Stored, load_palm_check

if TYPE_CHECKING:
    from diffpalm.stages.photos import Cropped

_LARGEST_PLAIN_ROI = 256  # a larger square may be a photo, so a hand is looked for first
_SQUARE = 1.15


class Threshold(NamedTuple):
    value: float
    far: float | None  # of one comparison; None if the user gave the value


def calibrated_threshold(stored: Stored[Recogniser], far: float, comparisons: int = 1) -> Threshold:
    """A search has a chance of a false match at every image, so `far` is divided among them as far as we can."""
    calibration = stored.training.get("calibration", {})
    levels = {float(key.partition("@")[2]): value for key, value in calibration.get("thresholds", {}).items()}
    remedy = "set threshold= to one that evaluate prints for your camera"
    require(levels and calibration["real"], f"this recogniser was not calibrated on real palms: {remedy}")
    require(
        far >= min(levels), f"far={far:g} is below {min(levels):g}, the lowest that it was calibrated for: {remedy}"
    )
    level = max((level for level in levels if level <= far / comparisons * (1 + 1e-9)), default=min(levels))
    return Threshold(levels[level], level)


@dataclass
class Sighting:
    embedding: np.ndarray | None
    rejection: str | None = None

    def score(self, other: "Sighting") -> float | None:
        return (
            None
            if self.embedding is None or other.embedding is None
            else float(np.clip(self.embedding @ other.embedding, -1, 1))
        )


class PalmReader:
    """Embeds the palm in each image, which may be an ROI, a hand photo, or neither."""

    def __init__(self, recogniser: Recogniser, kind: str, landmarker: str | None, rotate: int = 0) -> None:
        self.recogniser, self.kind, self.landmarker, self.rotate = recogniser, kind, landmarker, rotate

    def read(self, images: Sequence[Path | np.ndarray]) -> list[Sighting]:
        """Files, or uint8 RGB (H, W, 3) arrays."""
        with ExitStack() as resources:

            @functools.cache
            def cropper() -> Callable[[np.ndarray], "Cropped"]:
                from diffpalm.stages.photos import find_landmarker, open_cropper  # only photos need MediaPipe

                return resources.enter_context(
                    open_cropper(find_landmarker(self.landmarker), self.recogniser.spec.size)
                )

            found = [self._roi(image, cropper) for image in tqdm(images, "Reading", unit="image", delay=2)]
        rois = [roi for roi in found if not isinstance(roi, str)]
        embeddings = iter(describe_images(self.recogniser, np.stack(rois))[0] if rois else ())
        return [Sighting(None, roi) if isinstance(roi, str) else Sighting(next(embeddings)) for roi in found]

    def _roi(
        self, image: Path | np.ndarray, cropper: Callable[[], Callable[[np.ndarray], "Cropped"]]
    ) -> np.ndarray | str:
        """The recogniser's input, or the reason that there is none."""
        photo = read_photo(image) if isinstance(image, Path) else image
        channels, size, _ = self.recogniser.shape
        square = max(photo.shape[:2]) <= _SQUARE * min(photo.shape[:2])
        may_be_roi = self.kind == "roi" or (self.kind == "auto" and square)
        if self.kind != "roi" and not (may_be_roi and max(photo.shape[:2]) <= _LARGEST_PLAIN_ROI):
            try:
                cropped = cropper()(photo)
            except InputError as error:
                raise InputError(f"{error}. If these are ROIs and not photos, set kind=roi") from error
            if (roi := cropped.roi()) is not None:
                return fit_photo(roi.transpose(1, 2, 0), size, channels)
            if cropped.crop.frame or not may_be_roi:
                return str(cropped.crop.rejection)
        return fit_photo(photo, size, channels, self.rotate) if self._is_palm(photo) else "it does not look like a palm"

    @functools.cached_property
    def _check(self) -> PalmCheck:
        return load_palm_check()

    @torch.no_grad()
    def _is_palm(self, photo: np.ndarray) -> bool:
        return bool(self._check(to_unit(fit_photo(photo, self._check.spec.size, 1))[None]) > 0)
