"""From a picture, which may be an ROI, a hand photo or neither, to the ROI to match."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch

from diffpalm.data.images import fit_photo, read_photo
from diffpalm.data.roi_check import NOT_A_PALM, classify_roi, why_no_palm
from diffpalm.errors import InputError
from diffpalm.evaluation.config import VerifyConfig
from diffpalm.evaluation.registered import ready_matcher
from diffpalm.pixels import to_bytes, to_neg1_pos1
from diffpalm.recognition.palm_check import NO_PALM, WHOLE_HAND
from diffpalm.registration.descriptor import SIDE
from diffpalm.registration.skin import painted_over

if TYPE_CHECKING:
    from diffpalm.cropping.cropper import Cropped

Picture = Path | np.ndarray  # a file, or uint8 RGB (H, W, 3)

_SQUARE = 1.15
_DOUBT = 0.06  # a square with this chance of being a whole hand is searched for one
_THUMBNAIL = 256  # in a larger picture a hand may be too small for the palm check to see
_PARTLY_MASKED = (0.35, 0.95)  # shares of skin


class Reading(NamedTuple):
    roi: np.ndarray | None  # uint8 RGB (H, W, 3), with the fingers up
    rejection: str | None
    probabilities: np.ndarray | None = None  # the palm check's, if the picture itself was taken for an ROI


def make_reader(config: VerifyConfig, size: int) -> Callable[[Picture], Reading]:
    """Photos are cropped to `size`."""

    @functools.cache
    def cropper() -> Callable[[np.ndarray], "Cropped"] | InputError:
        from diffpalm.cropping.cropper import find_landmarker, make_cropper  # only photos need OpenCV

        try:
            return make_cropper(find_landmarker(config.landmarker), size)
        except InputError as error:
            return InputError(f"{error}. If these are ROIs and not photos, set kind=roi")

    return lambda picture: _unmasked(_read(config, cropper, picture))


def _unmasked(reading: Reading) -> Reading:
    """Bars across a palm can hide it from the palm check, which then gets a second look without them."""
    if reading.roi is None or reading.rejection != NOT_A_PALM:
        return reading
    image = to_neg1_pos1(fit_photo(reading.roi, SIDE, 1)[None])
    skin = ready_matcher(torch.device("cpu")).skin_mask.skin(image)
    if not _PARTLY_MASKED[0] < skin.mean() < _PARTLY_MASKED[1]:
        return reading
    found = classify_roi(to_bytes(painted_over(image, skin))[0].repeat(3, axis=0).transpose(1, 2, 0))
    if found[:4].sum() < 0.5:
        return reading
    return Reading(reading.roi, None, None if reading.probabilities is None else found)


def _read(
    config: VerifyConfig, cropper: Callable[[], Callable[[np.ndarray], "Cropped"] | InputError], picture: Picture
) -> Reading:
    kind, rotate = config.kind, config.rotate % 360
    photo, name = (read_photo(picture), picture) if isinstance(picture, Path) else (picture, "an image")
    longest, as_roi, hand = max(photo.shape[:2]), None, 1.0
    if kind == "roi" or (kind == "auto" and longest <= _SQUARE * min(photo.shape[:2])):
        found = classify_roi(photo, rotate, name)
        as_roi = Reading(np.ascontiguousarray(np.rot90(photo, -rotate // 90)), why_no_palm(found), found)
        hand = found[WHOLE_HAND] + found[NO_PALM] * (longest > _THUMBNAIL)
        if kind == "roi" or hand < _DOUBT:
            return as_roi
    if isinstance(crop := cropper(), InputError):
        if as_roi and hand < 0.5:
            return as_roi
        raise crop
    if (roi := (cropped := crop(photo)).roi(bool(config.mirror))) is not None:
        roi = np.ascontiguousarray(roi.transpose(1, 2, 0))
        return Reading(roi, why_no_palm(classify_roi(roi)))  # the same check as its crop would get from a file
    return as_roi if as_roi and not cropped.crop.frame else Reading(None, cropped.crop.rejection)
