"""Face detectors."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from diffpalm.artifacts.downloads import cached_download
from diffpalm.artifacts.paths import locate
from diffpalm.extras import import_extra
from diffpalm.personalization.alignment import SIDE, TEMPLATE, Face
from diffpalm.roi.mediapipe_tasks import native_logs_off, open_task

Detector = Callable[[np.ndarray], Face | None]  # uint8 RGB (H, W, 3) to its largest face

_CONFIDENCE = 0.8  # at MediaPipe's default of 0.5, it sees faces in blurred noise
BLAZE_FACE_URL = (
    "https://storage.googleapis.com/mediapipe-models/face_detector/blaze_face_short_range/float16/1/"
    "blaze_face_short_range.tflite"
)


def blaze_face(model: str | None) -> Detector:
    mediapipe = import_extra("mediapipe", "roi")
    key, vision = "family.detector.model", mediapipe.tasks.vision
    if model:
        path = locate(key, model, Path(BLAZE_FACE_URL).name)
    else:
        path = cached_download(BLAZE_FACE_URL, key, lambda file: file.read_bytes()[4:8] == b"TFL3")
    options = vision.FaceDetectorOptions(
        mediapipe.tasks.BaseOptions(model_asset_buffer=path.read_bytes()), min_detection_confidence=_CONFIDENCE
    )
    bad_model = f"{key}={path} is not a BlazeFace model"

    def detect(image: np.ndarray) -> Face | None:
        # Opening one takes milliseconds, and one that is still open when Python exits prints tracebacks.
        with native_logs_off(), open_task(vision.FaceDetector, options, bad_model) as detector:
            found = detector.detect(mediapipe.Image(mediapipe.ImageFormat.SRGB, np.ascontiguousarray(image))).detections
        if not found:
            return None
        face = max(found, key=lambda each: each.bounding_box.width)
        box, (height, width) = face.bounding_box, image.shape[:2]
        start = complex(box.origin_x, box.origin_y)
        points = np.array([complex(point.x * width, point.y * height) for point in face.keypoints[:4]])
        return Face((start, start + complex(box.width, box.height)), points)

    return detect


def whole_image(model: str | None) -> Detector:
    """For images that are aligned crops already. Every step then has an identity term."""
    return lambda image: Face((0, complex(image.shape[1], image.shape[0])), TEMPLATE * len(image) / SIDE)


# A detector is made from the keys under family.detector.
DETECTORS: dict[str, Callable[..., Detector]] = {"blaze_face": blaze_face, "whole_image": whole_image}
