"""Finding and recognising a face: a detector, an alignment and a recogniser, each chosen by name."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from diffpalm.config import BUNDLED, RECOGNISER_FILE, configured, locate
from diffpalm.data.lineage import Lineage
from diffpalm.data.pixels import fit_images, to_bytes
from diffpalm.errors import InputError, first_line, require, require_choice
from diffpalm.extras import import_extra
from diffpalm.personalization.alignment import ALIGNMENTS, SIDE, TEMPLATE, Face, cut_face
from diffpalm.roi.landmarks import created, native_logs_off
from diffpalm.runtime.device import Runtime
from diffpalm.runtime.downloads import fetched
from diffpalm.runtime.files import digest_named
from diffpalm.stages.embedding import ready_recogniser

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
        path = fetched(BLAZE_FACE_URL, key, lambda file: file.read_bytes()[4:8] == b"TFL3")
    options = vision.FaceDetectorOptions(
        mediapipe.tasks.BaseOptions(model_asset_buffer=path.read_bytes()), min_detection_confidence=_CONFIDENCE
    )
    bad_model = f"{key}={path} is not a BlazeFace model"

    def detect(image: np.ndarray) -> Face | None:
        # Opening one takes milliseconds, and one that is still open when Python exits prints tracebacks.
        with native_logs_off(), created(vision.FaceDetector, options, bad_model) as detector:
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


class FaceEmbedder:
    def __init__(self, detector: dict[str, Any], alignment: str, recogniser: str, runtime: Runtime) -> None:
        require_choice("family.alignment", alignment, ALIGNMENTS)
        require(recogniser != BUNDLED, "recogniser=bundled knows palms, not faces")
        self._detect, self._alignment = configured("family.detector", DETECTORS, detector)(), alignment
        self._recognise: Callable[[Tensor], Tensor]
        if recogniser.startswith(("hf-hub:", "local-dir:")):
            self._recognise, self.digest, self.lineage = _timm_model(recogniser, runtime), recogniser, Lineage()
        else:
            stored = ready_recogniser(recogniser, runtime)
            network = stored.network.requires_grad_(False)
            self._recognise = lambda faces: network.embed(fit_images(faces, network.shape))
            self.digest, self.lineage = digest_named("recogniser", recogniser, RECOGNISER_FILE), stored.lineage

    def __call__(self, image: Tensor) -> Tensor | None:
        face = self._detect(to_bytes(image.detach()).transpose(1, 2, 0))
        return face and self._recognise(cut_face(image, face, self._alignment))[0].float()


def _timm_model(name: str, runtime: Runtime) -> torch.nn.Module:
    """It must take 112×112 RGB in [-1, 1], as ArcFace models do."""
    timm = import_extra("timm", "diffusers")
    try:
        model = timm.create_model(name, pretrained=True)
    except Exception as error:  # the hub clients raise many kinds, from HTTP to validation
        raise InputError(f"recogniser={name} cannot be loaded: {first_line(error)}") from error
    return model.to(runtime.device).eval().requires_grad_(False)
