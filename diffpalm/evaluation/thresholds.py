"""The stored threshold that keeps false matches within a rate."""

from typing import Any, NamedTuple

from diffpalm.errors import InputError

Calibration = dict[str, Any]  # as stored with a recogniser, or with the registered matcher's descriptor


class Threshold(NamedTuple):
    value: float
    far: float  # of one comparison


def measured_thresholds(calibration: Calibration) -> dict[float, float]:
    """By false accept rate. Those set on synthetic palms do not hold for real ones."""
    thresholds = calibration["thresholds"] if calibration.get("real") else {}
    return {float(key.partition("@")[2]): value for key, value in thresholds.items()}


def threshold_within(calibration: Calibration, *fars: float) -> Threshold | None:
    """For the first of `fars` that was measured."""
    levels = measured_thresholds(calibration)
    for far in fars:
        if level := max((level for level in levels if level <= far * (1 + 1e-9)), default=None):
            return Threshold(levels[level], level)
    return None


def calibrated_threshold(calibration: Calibration, *fars: float) -> Threshold:
    remedy = "set threshold= to one that evaluate prints for your camera"
    if not (levels := measured_thresholds(calibration)):
        cause = "this recogniser's cosine was not calibrated on real palms, or on too few"
        raise InputError(f"{cause}: run calibrate, leave matcher= out, or {remedy}")
    if not (threshold := threshold_within(calibration, *fars)):
        raise InputError(f"far={fars[-1]:g} is below {min(levels):g}, the lowest that it was calibrated for: {remedy}")
    return threshold


def measured_on(calibration: Calibration, far: float) -> str:
    """Where a rate holds, as a sentence."""
    for key, palms in calibration.get("measured_on", {}).items():
        if float(key.partition("@")[2]) == far:
            return f"far={far:g} was measured on {palms}."
    return f"far={far:g} was measured on {calibration['palms']:,} validation palms, and holds only for their camera."


def threshold_lines(calibration: Calibration) -> list[str]:
    """What was stored, in words."""
    levels = measured_thresholds(calibration)
    lines = [
        f"At a cosine of {value:.3f}, at most 1 stranger in {1 / far:,.0f} is accepted."
        for far, value in levels.items()
    ]
    return lines or ["No cosine threshold is stored: verify's default matcher needs none, and calibrate sets them."]
