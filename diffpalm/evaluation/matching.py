"""From ROIs or hand photos to templates, which can be compared."""

import functools
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from diffpalm.data.images import fit_photo, read_photo
from diffpalm.data.roi_check import SURE, classify_rois, require_upright
from diffpalm.errors import InputError, require
from diffpalm.evaluation.config import VerifyConfig
from diffpalm.evaluation.embedding import describe_images
from diffpalm.recognition.palm_check import WHOLE_HAND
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

    def __init__(self, recogniser: Recogniser, config: VerifyConfig) -> None:
        self.recogniser, self.config, self.rotate = recogniser, config, config.rotate % 360

    def read(self, images: Sequence[Path | np.ndarray]) -> list[Template]:
        """Files, or uint8 RGB (H, W, 3) arrays."""
        checked: list[tuple[object, np.ndarray]] = []
        with ExitStack() as resources:

            @functools.cache
            def cropper() -> Callable[[np.ndarray], "Cropped"]:
                from diffpalm.cropping.cropper import find_landmarker, open_cropper  # only photos need MediaPipe

                landmarker = find_landmarker(self.config.landmarker)
                return resources.enter_context(open_cropper(landmarker, self.recogniser.spec.size))

            found = [self._roi(image, cropper, checked) for image in tqdm(images, "Reading", unit="image", delay=2)]
        if checked and self.config.check_rois:
            names, probabilities = zip(*checked, strict=True)
            require_upright(np.stack(probabilities), names, self.rotate, "gallery")
            turned = probabilities[0][1:4].max() > SURE and (names[0] is images[0] or not isinstance(images[0], Path))
            require(not turned, f"the fingers do not point up in {names[0]}: turn it as the gallery lies")
        rois = [roi for roi in found if not isinstance(roi, str)]
        embeddings = iter(describe_images(self.recogniser, np.stack(rois))[0] if rois else ())
        return [Template(None, roi) if isinstance(roi, str) else Template(next(embeddings)) for roi in found]

    def _roi(
        self, image: Path | np.ndarray, cropper: Callable[[], Callable[[np.ndarray], "Cropped"]], checked: list[Any]
    ) -> np.ndarray | str:
        """The recogniser's input, or the reason that there is none. What was taken for an ROI joins `checked`."""
        photo, name = (read_photo(image), image) if isinstance(image, Path) else (image, "an image")
        channels, size, _ = self.recogniser.shape
        kind, longest = self.config.kind, max(photo.shape[:2])
        may_be_roi = kind == "roi" or (kind == "auto" and longest <= _SQUARE * min(photo.shape[:2]))
        found = (
            classify_rois(lambda side: fit_photo(photo, side, 1, self.rotate, name)[None])[0] if may_be_roi else None
        )
        is_plain = found is not None and longest <= _LARGEST_PLAIN_ROI and found[WHOLE_HAND] < 0.5
        if kind != "roi" and not is_plain:
            try:
                cropped = cropper()(photo)
            except InputError as error:
                raise InputError(f"{error}. If these are ROIs and not photos, set kind=roi") from error
            if (roi := cropped.roi()) is not None:
                return fit_photo(roi.transpose(1, 2, 0), size, channels)
            if cropped.crop.frame or found is None:
                return str(cropped.crop.rejection)
        if found is None or found[:4].sum() < 0.5:
            return "it does not look like a palm"
        checked.append((name, found))
        return fit_photo(photo, size, channels, self.rotate)
