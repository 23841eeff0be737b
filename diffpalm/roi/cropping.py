"""The palm's square, at the place and scale of Tongji's ROIs."""

from typing import NamedTuple

import numpy as np

from diffpalm.roi.geometry import Frame, inside
from diffpalm.roi.landmarks import KNUCKLES, Detector, find_hand, thumb_is_left, wrist_to_knuckles
from diffpalm.roi.valleys import find_valleys

# In units of the distance between the valleys, measured by registering Tongji's ROIs on its photos.
_SIDE = 1.26
_BELOW = 0.815
_TOWARDS_LITTLE_FINGER = 0.015
SMALLEST_SIDE = 48  # pixels


class Crop(NamedTuple):
    frame: Frame | None  # None if there is no hand
    thumb_is_left: bool = False
    rejection: str | None = None


def locate_palm(photo: np.ndarray, detector: Detector, size: int) -> Crop:
    """`photo` is uint8 RGB (H, W, 3). Fingertips may be out of the picture; the valleys and the square may not."""
    hand = find_hand(photo, detector)
    if hand is None:
        return Crop(None, rejection="no hand was found")
    valleys, left = find_valleys(photo, hand), thumb_is_left(hand)
    span = valleys[1] - valleys[0]
    across = span if left else -span
    frame = Frame.around(valleys.mean() + 1j * _BELOW * across + _TOWARDS_LITTLE_FINGER * span, _SIDE * across, size)

    up = wrist_to_knuckles(hand)
    fingers = (hand[KNUCKLES + 3] - hand[KNUCKLES]) / up
    faults = {
        "the fingers are bent over the palm": (fingers.real < 0.1).any(),
        "the palm is turned away from the camera": abs(span) < 0.3 * abs(up),
        "part of the palm is outside the photo": not inside(
            np.append(frame.corners(), valleys), photo, 0.03 * abs(span)
        ),
        f"the palm is less than {SMALLEST_SIDE} pixels wide": _SIDE * abs(span) < SMALLEST_SIDE,
    }
    return Crop(frame, left, next((fault for fault, found in faults.items() if found), None))
