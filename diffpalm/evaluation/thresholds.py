"""The stored threshold that keeps false matches within a rate."""

from typing import NamedTuple

from diffpalm.artifacts.models import Stored
from diffpalm.errors import require
from diffpalm.recognition.recogniser import Recogniser


class Threshold(NamedTuple):
    value: float
    far: float | None  # of one comparison; None if the user gave the value


def calibrated_threshold(stored: Stored[Recogniser], far: float, comparisons: int = 1) -> Threshold:
    """A search has a chance of a false match at every image, so `far` is divided among them as far as we can."""
    calibration = stored.training.get("calibration", {})
    levels = {float(key.partition("@")[2]): value for key, value in calibration.get("thresholds", {}).items()}
    remedy = "set threshold= to one that evaluate prints for your camera"
    require(levels and calibration["real"], f"this recogniser was not calibrated on real palms: {remedy}")
    require(
        far >= min(levels), f"far={far:g} is below {min(levels):g}, the lowest that it was calibrated for: {remedy}"
    )
    level = max((level for level in levels if level <= far / comparisons * (1 + 1e-9)), default=min(levels))
    return Threshold(levels[level], level)
