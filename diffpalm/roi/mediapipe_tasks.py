"""Opening MediaPipe's tasks quietly, with plain errors."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

from diffpalm.errors import InputError, first_line


@contextmanager
def native_logs_off() -> Iterator[None]:
    """MediaPipe's C++ code writes start-up remarks straight to stderr, with no switch. Python's stderr stays on."""
    sys.stderr.flush()
    with (
        os.fdopen(os.dup(2), "w", buffering=1, encoding="utf-8", errors="replace") as saved,
        Path(os.devnull).open("wb") as null,
    ):
        os.dup2(null.fileno(), 2)
        try:
            with redirect_stderr(saved if sys.stderr is sys.__stderr__ else sys.stderr):
                yield
        finally:
            os.dup2(saved.fileno(), 2)


def open_task(task: Any, options: Any, bad_model: str) -> Any:
    """One of MediaPipe's tasks, with its two ways of failing told apart."""
    try:
        return task.create_from_options(options)
    except OSError as error:
        raise InputError(
            f"mediapipe needs system libraries ({first_line(error)}): install libegl1 and libgles2"
        ) from error
    except (RuntimeError, ValueError) as error:
        raise InputError(f"{bad_model}: {first_line(error)}") from error
