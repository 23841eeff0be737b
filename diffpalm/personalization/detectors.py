"""Face detectors."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from diffpalm.artifacts.downloads import cached_download
from diffpalm.artifacts.paths import locate
from diffpalm.personalization.alignment import SIDE, TEMPLATE, Face
from diffpalm.roi.blaze import TFLiteNetwork, detect
from diffpalm.roi.geometry import Frame

Detector = Callable[[np.ndarray], Face | None]  # uint8 RGB (H, W, 3) to its largest face

_CONFIDENCE = 0.8  # at MediaPipe's default of 0.5, it sees faces in blurred noise
BLAZE_FACE_URL = (
    "https://storage.googleapis.com/mediapipe-models/face_detector/blaze_face_short_range/float16/1/"
    "blaze_face_short_range.tflite"
)


def blaze_face(model: str | None) -> Detector:
    key = "family.detector.model"
    if model:
        path = locate(key, model, Path(BLAZE_FACE_URL).name)
    else:
        path = cached_download(BLAZE_FACE_URL, key, lambda file: file.read_bytes()[4:8] == b"TFL3")
    network = TFLiteNetwork(path.read_bytes(), 128, f"{key}={path} is not a BlazeFace model")

    def largest_face(image: np.ndarray) -> Face | None:
        height, width = image.shape[:2]
        view = Frame.around(complex(width - 1, height - 1) / 2, max(height, width), network.side)
        if not (found := detect(network, view.cut(np.ascontiguousarray(image)) / 127.5 - 1, _CONFIDENCE)):
            return None
        centre, size, points = max(found, key=lambda each: each.size.real)
        places = view.to_photo(np.array([centre - size / 2, centre + size / 2, *points[:4]])) + (0.5 + 0.5j)
        return Face((complex(places[0]), complex(places[1])), places[2:])

    return largest_face


def whole_image(model: str | None) -> Detector:
    """For images that are aligned crops already. Every step then has an identity term."""
    return lambda image: Face((0, complex(image.shape[1], image.shape[0])), TEMPLATE * len(image) / SIDE)


# A detector is made from the keys under family.detector.
DETECTORS: dict[str, Callable[..., Detector]] = {"blaze_face": blaze_face, "whole_image": whole_image}
