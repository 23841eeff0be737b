"""MediaPipe's 21 hand landmarks, made steady and independent of how the hand is turned."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from diffpalm.extras import import_extra
from diffpalm.roi.geometry import Frame
from diffpalm.roi.mediapipe_tasks import open_task

WRIST = 0
KNUCKLES = np.array([5, 9, 13, 17])  # index to little finger; each finger's next joint follows its knuckle
_SIDE = 320
_CONFIDENCE = 0.4

Detector = Callable[[np.ndarray], np.ndarray | None]  # an RGB image to its largest hand's landmarks


@contextmanager
def open_detector(path: Path) -> Iterator[Detector]:
    mediapipe = import_extra("mediapipe", "roi")
    vision = mediapipe.tasks.vision
    options = vision.HandLandmarkerOptions(
        mediapipe.tasks.BaseOptions(model_asset_buffer=path.read_bytes()),
        num_hands=2,
        min_hand_detection_confidence=_CONFIDENCE,
        min_hand_presence_confidence=_CONFIDENCE,
    )
    landmarker = open_task(vision.HandLandmarker, options, f"landmarker={path} is not a hand_landmarker.task")

    def detect(image: np.ndarray) -> np.ndarray | None:
        found = landmarker.detect(mediapipe.Image(mediapipe.ImageFormat.SRGB, np.ascontiguousarray(image)))
        height, width = image.shape[:2]
        hands = [np.array([p.x * width + 1j * p.y * height for p in h]) - (0.5 + 0.5j) for h in found.hand_landmarks]
        return max(hands, key=lambda hand: abs(wrist_to_knuckles(hand)), default=None)

    with landmarker:
        yield detect


def wrist_to_knuckles(hand: np.ndarray) -> complex:
    return complex(hand[KNUCKLES].mean() - hand[WRIST])


def thumb_is_left(hand: np.ndarray) -> bool:
    """As seen with the fingers up. A left palm facing the camera has its thumb there."""
    return bool(((hand[KNUCKLES[-1]] - hand[KNUCKLES[0]]) / wrist_to_knuckles(hand)).imag > 0)


def find_hand(photo: np.ndarray, detect: Detector) -> np.ndarray | None:
    """Landmarks in the photo's pixels. A hand counts only if it is found again in a view that is centred on it."""
    height, width = photo.shape[:2]
    # A margin helps with a hand that fills the frame. Other turns and zooms get more chances at a hard one.
    for across in (1.3, 1.3j, -1.8, -1j, 2.5 * 1j**0.5, 0.6):
        view = Frame.around(complex(width - 1, height - 1) / 2, across * max(height, width), _SIDE)
        hand = _in_view(photo, view, detect)
        for _ in range(2):
            hand = None if hand is None else _upright_average(photo, hand, detect)
        if hand is not None:
            return hand
    return None


def _in_view(photo: np.ndarray, frame: Frame, detect: Detector) -> np.ndarray | None:
    hand = detect(frame.cut(photo))
    return None if hand is None else frame.to_photo(hand)


def _upright_average(photo: np.ndarray, hand: np.ndarray, detect: Detector) -> np.ndarray | None:
    """Look again with the fingers up, and at the mirror of that view, so that both hands are treated alike."""
    up = wrist_to_knuckles(hand)
    frame = Frame.around(hand[WRIST] + 0.9 * up, 3.2j * up, _SIDE)
    view = frame.cut(photo)
    plain, mirrored = detect(view), detect(cv2.flip(view, 1))
    found = [each for each in (plain, None if mirrored is None else _SIDE - 1 - mirrored.conj()) if each is not None]
    return frame.to_photo(np.mean(found, axis=0)) if found else None
