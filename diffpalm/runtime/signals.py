"""Ctrl-C and a scheduler's SIGTERM."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from threading import Event, current_thread, main_thread
from typing import Any


@contextmanager
def _handling(numbers: Sequence[int], handler: Any) -> Iterator[dict[int, Any]]:
    previous = {number: signal.signal(number, handler) for number in numbers if current_thread() is main_thread()}
    try:
        yield previous
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


def terminating_as_interrupt() -> AbstractContextManager[object]:
    """SIGTERM then cleans up as Ctrl-C does. Slurm and torchrun each send one, so later ones are ignored."""

    def handle(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    return _handling([signal.SIGTERM], handle)


@contextmanager
def deferred_stop() -> Iterator[Event]:
    """Turn signals into a request, so that the step ends and is saved. Only a second Ctrl-C acts at once."""
    requested = Event()

    def handle(number: int, frame: object) -> None:
        requested.set()
        if number == signal.SIGINT:
            signal.signal(number, previous[number])

    with _handling([signal.SIGINT, signal.SIGTERM], handle) as previous:
        yield requested
