"""Telling a run that has failed from one that is only short."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from diffpalm.errors import InputError

# A healthy run tells most of its training palms apart long before these are reached.
_COLLAPSE_STEPS, _COLLAPSE_VISITS = 200, 30
_COLLAPSE_CHECKS = 25  # steps apart, since each waits for the device
FEWEST_STEPS = 4  # a shorter run is a smoke test, and batch normalisation has no statistics yet


def require_learning(accuracy: Tensor, step: int, progress: float, batch_size: int, classes: int) -> None:
    overdue = progress >= 0.5 and step >= _COLLAPSE_STEPS and step * batch_size >= _COLLAPSE_VISITS * classes
    if overdue and step % _COLLAPSE_CHECKS == 0 and accuracy < 0.05 + 1 / classes:
        raise InputError(
            f"training has collapsed: at step {step} it names only {accuracy:.1%} of its own training palms. "
            "Raise margin_warmup, or lower margin, lr or augment, and check that the labels are right"
        )


class Probe(NamedTuple):
    """An error on a few training images. Training must not end with more of it than it began with, plus `slack`."""

    name: str
    error: float
    slack: float


def require_no_worse(start: Sequence[Probe], end: Sequence[Probe]) -> None:
    for before, after in zip(start, end, strict=True):
        if not after.error <= before.error + before.slack:
            change = f"its {after.name} rose from {before.error:.3g} to {after.error:.3g}"
            raise InputError(
                f"training has diverged, so no weights were kept: {change}. Lower lr, and choose another out"
            )
