"""Cropping hand photos from files: the landmarker that it needs, and many photos at a time."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from diffpalm.artifacts.downloads import cached_download
from diffpalm.artifacts.paths import locate
from diffpalm.roi.cropping import Crop, locate_palm
from diffpalm.roi.landmarks import Detector

LANDMARKER_FILE = "hand_landmarker.task"
LANDMARKER_URL = (
    f"https://storage.googleapis.com/mediapipe-models/hand_landmarker/hand_landmarker/float16/1/{LANDMARKER_FILE}"
)


def find_landmarker(name: str | None) -> Path:
    """The file that landmarker= names, or else its maker's, fetched once."""
    if name:
        return locate("landmarker", name, LANDMARKER_FILE)
    return cached_download(LANDMARKER_URL, "landmarker", zipfile.is_zipfile)


class Cropped(NamedTuple):
    photo: np.ndarray  # uint8 RGB (H, W, 3)
    crop: Crop

    def roi(self, mirror: bool = False) -> np.ndarray | None:
        """uint8 (3, size, size), or None if the photo was rejected. `mirror` puts every thumb on the left."""
        frame, thumb_is_left, rejection = self.crop
        if frame is None or rejection:
            return None
        roi = frame.cut(self.photo).transpose(2, 0, 1)
        return roi[..., ::-1] if mirror and not thumb_is_left else roi

    def unless_a_back(self) -> "Cropped":
        """Landmarks cannot tell the back of a left hand from a right palm. The skin can."""
        from diffpalm.data.roi_check import BACK_OF_HAND, classify_roi, why_no_palm  # it needs torch

        if (roi := self.roi()) is not None and why_no_palm(classify_roi(roi.transpose(1, 2, 0))) == BACK_OF_HAND:
            return Cropped(self.photo, self.crop._replace(rejection=BACK_OF_HAND))
        return self


def make_cropper(landmarker: Path, size: int) -> Callable[[np.ndarray], Cropped]:
    """A function that several threads may call: each call takes an idle detector, or opens another."""
    idle = [Detector(landmarker)]  # a bad file fails here, once

    def crop(photo: np.ndarray) -> Cropped:
        try:
            detector = idle.pop()
        except IndexError:
            detector = Detector(landmarker)
        cropped = Cropped(photo, locate_palm(photo, detector, size))
        idle.append(detector)
        return cropped

    return crop
