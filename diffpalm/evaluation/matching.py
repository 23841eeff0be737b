"""From ROIs or hand photos to templates, which can be compared."""

import functools
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from tqdm import tqdm

from diffpalm.artifacts.models import load_palm_check
from diffpalm.data.images import fit_photo, read_photo
from diffpalm.errors import InputError
from diffpalm.evaluation.embedding import describe_images
from diffpalm.pixels import to_neg1_pos1
from diffpalm.recognition.palm_check import PalmCheck
from diffpalm.recognition.recogniser import Recogniser

if TYPE_CHECKING:
    from diffpalm.cropping.cropper import Cropped

_LARGEST_PLAIN_ROI = 256  # a larger square may be a photo, so a hand is looked for first
_SQUARE = 1.15


@dataclass
class Template:
    embedding: np.ndarray | None
    rejection: str | None = None

    def score(self, other: "Template") -> float | None:
        if self.embedding is None or other.embedding is None:
            return None
        return float(np.clip(self.embedding @ other.embedding, -1, 1))


class PalmReader:
    """Embeds the palm in each image, which may be an ROI, a hand photo, or neither."""

    def __init__(self, recogniser: Recogniser, kind: str, landmarker: str | None, rotate: int = 0) -> None:
        self.recogniser, self.kind, self.landmarker, self.rotate = recogniser, kind, landmarker, rotate

    def read(self, images: Sequence[Path | np.ndarray]) -> list[Template]:
        """Files, or uint8 RGB (H, W, 3) arrays."""
        with ExitStack() as resources:

            @functools.cache
            def cropper() -> Callable[[np.ndarray], "Cropped"]:
                from diffpalm.cropping.cropper import find_landmarker, open_cropper

                landmarker = find_landmarker(self.landmarker)
                return resources.enter_context(open_cropper(landmarker, self.recogniser.spec.size))

            found = [self._roi(image, cropper) for image in tqdm(images, "Reading", unit="image", delay=2)]
        rois = [roi for roi in found if not isinstance(roi, str)]
        embeddings = iter(describe_images(self.recogniser, np.stack(rois))[0] if rois else ())
        return [Template(None, roi) if isinstance(roi, str) else Template(next(embeddings)) for roi in found]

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
        return bool(self._check(to_neg1_pos1(fit_photo(photo, self._check.spec.size, 1))[None]) > 0)
