"""Cropping hand photos from files: the landmarker that it needs, and many photos at a time."""

import os
import shutil
import threading
import urllib.request
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from diffpalm.config import locate
from diffpalm.errors import InputError, first_line, require
from diffpalm.extras import import_extra
from diffpalm.roi.cropping import Crop, locate_palm
from diffpalm.roi.landmarks import native_logs_off, open_detector
from diffpalm.runtime.files import atomic

LANDMARKER_FILE = "hand_landmarker.task"
LANDMARKER_URL = (
    f"https://storage.googleapis.com/mediapipe-models/hand_landmarker/hand_landmarker/float16/1/{LANDMARKER_FILE}"
)


def find_landmarker(name: str | None) -> Path:
    """The file that landmarker= names, or else its maker's, fetched once."""
    import_extra("mediapipe", "roi")
    if name:
        return locate("landmarker", name, LANDMARKER_FILE)
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "diffpalm" / LANDMARKER_FILE
    if not path.exists():
        remedy = "set landmarker= to a copy, or make one with scripts/make_landmarker.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with atomic(path) as partial:
                with urllib.request.urlopen(LANDMARKER_URL, timeout=20) as response, partial.open("wb") as file:
                    shutil.copyfileobj(response, file)
                require(zipfile.is_zipfile(partial), f"{LANDMARKER_URL} sent something else: {remedy}")
        except OSError as error:
            raise InputError(f"{LANDMARKER_URL} cannot be fetched ({first_line(error)}): {remedy}") from error
    return path


class Cropped(NamedTuple):
    photo: np.ndarray  # uint8 RGB (H, W, 3)
    crop: Crop

    def roi(self) -> np.ndarray | None:
        """uint8 (3, size, size), or None if the photo was rejected."""
        frame, _, rejection = self.crop
        return None if frame is None or rejection else frame.cut(self.photo).transpose(2, 0, 1)


@contextmanager
def open_cropper(landmarker: Path, size: int) -> Iterator[Callable[[np.ndarray], Cropped]]:
    """A function that several threads may call: each gets a detector of its own."""
    local = threading.local()
    with native_logs_off(), ExitStack() as detectors:

        def crop(photo: np.ndarray) -> Cropped:
            if not hasattr(local, "detect"):
                local.detect = detectors.enter_context(open_detector(landmarker))
            return Cropped(photo, locate_palm(photo, local.detect, size))

        local.detect = detectors.enter_context(open_detector(landmarker))  # a bad file fails here, once
        yield crop
