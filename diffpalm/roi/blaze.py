"""MediaPipe's small networks for hands and faces, run by OpenCV."""

from typing import NamedTuple

import cv2
import numpy as np

from diffpalm.errors import InputError, first_line, require

_STRIDES = ((8, 2), (16, 6))  # of each grid of anchors, with the anchors in a cell
_SAME_OBJECT = 0.3  # the overlap, over the union, above which two boxes are averaged


class TFLiteNetwork:
    def __init__(self, model: bytes, side: int, bad_model: str) -> None:
        require(model[4:8] == b"TFL3", bad_model)
        self.side, self._bad_model = side, bad_model
        try:
            self._network = cv2.dnn.readNetFromTFLite(np.frombuffer(model, np.uint8))
        except cv2.error as error:
            raise InputError(f"{bad_model}: {first_line(error)}") from error

    def __call__(self, image: np.ndarray) -> list[np.ndarray]:
        """(side, side, 3) to each output, in the order of their names."""
        self._network.setInput(np.ascontiguousarray(image.transpose(2, 0, 1)[None], np.float32))
        try:
            return [each[0] for each in self._network.forward(sorted(self._network.getUnconnectedOutLayersNames()))]
        except cv2.error as error:
            raise InputError(f"{self._bad_model}: {first_line(error)}") from error


class Detection(NamedTuple):
    """Points are x + iy, with the first pixel's centre at 0."""

    centre: complex
    size: complex
    points: np.ndarray


def detect(network: TFLiteNetwork, image: np.ndarray, confidence: float) -> list[Detection]:
    """What a single-shot detector such as BlazePalm or BlazeFace finds, the surest first."""
    logits, offsets = sorted(network(image), key=np.size)
    grids = [((np.arange(network.side // stride) + 0.5) * stride - 0.5, count) for stride, count in _STRIDES]
    anchors = np.concatenate([(steps + 1j * steps[:, None]).ravel().repeat(count) for steps, count in grids])
    scores = 1 / (1 + np.exp(-logits[:, 0].clip(-50, 50)))
    values = offsets[:, ::2] + 1j * offsets[:, 1::2] + anchors[:, None] * (np.arange(offsets.shape[1] // 2) != 1)
    left, found = np.argsort(-scores)[: (scores >= confidence).sum()], []
    while len(left):
        same = _overlaps(values[left, 0], values[left, 1]) > _SAME_OBJECT
        same[0] = True
        mean = np.average(values[left[same]], 0, scores[left[same]])
        found.append(Detection(complex(mean[0]), complex(mean[1]), mean[2:]))
        left = left[~same]
    return found


def _overlaps(centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Of each box with the first."""
    middle, half = (np.stack([each.real, each.imag]) for each in (centres, sizes / 2))
    low, high = middle - half, middle + half
    shared = (np.minimum(high, high[:, :1]) - np.maximum(low, low[:, :1])).clip(0).prod(0)
    areas = sizes.real * sizes.imag
    return shared / (areas + areas[0] - shared).clip(1e-9)
