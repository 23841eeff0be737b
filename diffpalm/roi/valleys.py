"""The two finger valleys that fix the ROI: guessed from landmarks, then found on the image."""

import cv2
import numpy as np

from diffpalm.roi.geometry import Frame
from diffpalm.roi.landmarks import KNUCKLES

# Lengths are in hundredths of the distance between the two valleys.
_WIDTH, _HEIGHT = 50, 70
_REACH = 14  # how far from the guess a valley may lie
_FAINTEST_GAP, _SURELY_NOT_SKIN = 8, 20  # in Lab units
_ALONG_FINGER = 0.33  # where a valley lies between the knuckles and the next joints


def guess_valleys(hand: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The valleys beside the index and the little finger, and the direction in which each one's gap opens."""
    knuckles, joints = (hand[indices].reshape(2, 2).mean(axis=1) for indices in (KNUCKLES, KNUCKLES + 1))
    return knuckles + _ALONG_FINGER * (joints - knuckles), (joints - knuckles) / np.abs(joints - knuckles)


def find_valleys(photo: np.ndarray, hand: np.ndarray) -> np.ndarray:
    guesses, directions = guess_valleys(hand)
    unit = abs(guesses[1] - guesses[0]) / 100
    frames = [
        Frame.around(g, 1j * up * unit * _WIDTH, _WIDTH, _HEIGHT) for g, up in zip(guesses, directions, strict=True)
    ]
    bottoms = [_gap_bottom(frame.cut(photo)) for frame in frames]
    return np.array(
        [g if b is None else f.to_photo(np.array(b)) for g, b, f in zip(guesses, bottoms, frames, strict=True)]
    )


def _gap_bottom(view: np.ndarray) -> complex | None:
    """The lowest point of the gap that opens upwards from near the view's centre, whatever lies behind it."""
    lab = cv2.GaussianBlur(cv2.cvtColor(view.astype(np.float32) / 255, cv2.COLOR_RGB2Lab), (0, 0), 0.8)
    middle = slice(_WIDTH // 2 - _REACH, _WIDTH // 2 + _REACH)
    skin = np.median(lab[_HEIGHT // 2 + 8 :, middle].reshape(-1, 3), axis=0)
    # Skin is often lighter than the palm below it, and a gap seldom differs in that alone.
    difference: np.ndarray = lab - skin
    difference[..., 0] *= np.where(difference[..., 0] > 0, 0.5, 1)
    foreign = np.linalg.norm(difference, axis=2)
    above = slice(_HEIGHT // 2 - 25, _HEIGHT // 2 - 5)
    strength = np.median(foreign[above, middle].max(axis=1))
    if strength < _FAINTEST_GAP:
        return None
    # Against clutter, the gap's boldest colour says nothing of its faintest.
    threshold = min(0.55 * strength, max(0.33 * np.linalg.norm(skin), _SURELY_NOT_SKIN))
    for factor in (1, 1.3, 1.6):  # a shadow can join the gap to the palm, and a stricter threshold parts them
        _, labels = cv2.connectedComponents((foreign > factor * threshold).astype(np.uint8), connectivity=4)
        rows, columns = np.nonzero(labels == np.bincount(labels[above, middle].ravel())[1:].argmax() + 1)
        tip = rows >= rows.max() - 3
        bottom = complex(columns[tip].mean(), rows[tip].mean() + 1.5)
        if abs(bottom - complex(_WIDTH - 1, _HEIGHT - 1) / 2) <= _REACH and np.ptp(columns[tip]) < _WIDTH / 2:
            return bottom
    return None
