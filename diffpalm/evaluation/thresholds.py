"""The stored threshold that keeps false matches within a rate."""

from typing import NamedTuple

from diffpalm.artifacts.models import Stored
from diffpalm.errors import InputError
from diffpalm.recognition.recogniser import Recogniser


class Threshold(NamedTuple):
    value: float
    far: float  # of one comparison


def measured_thresholds(stored: Stored[Recogniser]) -> dict[float, float]:
    """By false accept rate. Those set on synthetic palms do not hold for real ones."""
    calibration = stored.training.get("calibration", {})
    thresholds = calibration["thresholds"] if calibration.get("real") else {}
    return {float(key.partition("@")[2]): value for key, value in thresholds.items()}


def threshold_within(stored: Stored[Recogniser], far: float) -> Threshold | None:
    levels = measured_thresholds(stored)
    level = max((level for level in levels if level <= far * (1 + 1e-9)), default=None)
    return None if level is None else Threshold(levels[level], level)


def calibrated_threshold(stored: Stored[Recogniser], far: float) -> Threshold:
    remedy = "set threshold= to one that evaluate prints for your camera"
    if not (levels := measured_thresholds(stored)):
        raise InputError(f"this recogniser was not calibrated on real palms, or on too few: {remedy}")
    if not (threshold := threshold_within(stored, far)):
        raise InputError(f"far={far:g} is below {min(levels):g}, the lowest that it was calibrated for: {remedy}")
    return threshold
