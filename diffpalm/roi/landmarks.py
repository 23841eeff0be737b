"""A hand's 21 landmarks by MediaPipe's networks, made steady and independent of how the hand is turned."""

import zipfile
from pathlib import Path

import cv2
import numpy as np

from diffpalm.errors import InputError, first_line
from diffpalm.roi.blaze import TFLiteNetwork, detect
from diffpalm.roi.geometry import Frame

WRIST = 0
KNUCKLES = np.array([5, 9, 13, 17])  # index to little finger; each finger's next joint follows its knuckle
_NETWORKS = (("hand_detector.tflite", 192), ("hand_landmarks_detector.tflite", 224))
_CONFIDENCE = 0.4
_MOST_HANDS = 2
_BOXES_A_VIEW = 2.6  # the landmark network was trained on views this many palm boxes wide
_VIEW_CENTRE, _VIEW_SIDE = 0.95, 2.9  # the same view, in lengths from the wrist to the knuckles


class Detector:
    """One thread at a time may use it."""

    def __init__(self, path: Path) -> None:
        bad_model = f"landmarker={path} is not a hand_landmarker.task"
        try:
            with zipfile.ZipFile(path) as task:
                self._palms, self._landmarks = (TFLiteNetwork(task.read(n), side, bad_model) for n, side in _NETWORKS)
        except (zipfile.BadZipFile, KeyError) as error:
            raise InputError(f"{bad_model}: {first_line(error)}") from error

    def largest_hand(self, photo: np.ndarray, centre: complex, across: complex) -> np.ndarray | None:
        """In the square of the photo that these place."""
        view, hands = Frame.around(centre, across, self._palms.side), []
        for palm in detect(self._palms, view.cut(photo) / 255, _CONFIDENCE)[:_MOST_HANDS]:
            middle, wrist, knuckle = view.to_photo(np.array([palm.centre, *palm.points[[0, 2]]]))
            up = np.sign(knuckle - wrist) * abs(view.step) * max(palm.size.real, palm.size.imag)
            hands.append(self.landmarks(photo, middle + up / 2, _BOXES_A_VIEW * 1j * up, both_ways=False))
        found = (hand for hand in hands if hand is not None)
        return max(found, key=lambda hand: abs(wrist_to_knuckles(hand)), default=None)

    def landmarks(self, photo: np.ndarray, centre: complex, across: complex, both_ways: bool) -> np.ndarray | None:
        """Of a hand that stands upright in this square. `both_ways` adds its mirror, so both hands fare alike."""
        frame, found = Frame.around(centre, across, self._landmarks.side), []
        view = frame.cut(photo)
        for mirrored in (False, True)[: 1 + both_ways]:
            places, presence, *_ = self._landmarks((cv2.flip(view, 1) if mirrored else view) / 255)
            points = places[::3] + 1j * places[1::3] - (0.5 + 0.5j)
            if presence[0] >= _CONFIDENCE:
                found.append(frame.width - 1 - points.conj() if mirrored else points)
        return frame.to_photo(np.mean(found, axis=0, dtype=complex)) if found else None


def wrist_to_knuckles(hand: np.ndarray) -> complex:
    return complex(hand[KNUCKLES].mean() - hand[WRIST])


def thumb_is_left(hand: np.ndarray) -> bool:
    """As seen with the fingers up. A left palm facing the camera has its thumb there."""
    return bool(((hand[KNUCKLES[-1]] - hand[KNUCKLES[0]]) / wrist_to_knuckles(hand)).imag > 0)


def find_hand(photo: np.ndarray, detector: Detector) -> np.ndarray | None:
    """Landmarks in the photo's pixels. A hand counts only if it is found again in a view that is centred on it."""
    height, width = photo.shape[:2]
    # A margin helps with a hand that fills the frame. Other turns and zooms get more chances at a hard one.
    for across in (1.3, 1.3j, -1.8, -1j, 2.5 * 1j**0.5, 0.6):
        hand = detector.largest_hand(photo, complex(width - 1, height - 1) / 2, across * max(height, width))
        for _ in range(2):
            if hand is not None:
                up = wrist_to_knuckles(hand)
                hand = detector.landmarks(photo, hand[WRIST] + _VIEW_CENTRE * up, _VIEW_SIDE * 1j * up, both_ways=True)
        if hand is not None:
            return hand
    return None
