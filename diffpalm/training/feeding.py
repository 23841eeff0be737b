"""The batches of each step, as one rank takes them."""

import itertools
from collections.abc import Generator, Sequence
from typing import Any

from diffpalm.runtime.lookahead import map_ahead
from diffpalm.training.task import Task


def passes_of(first: int, last: int, micro_batch: int | None) -> list[tuple[int, int]]:
    """The rows of each pass. Batch normalisation needs two images, so a last pass of one is avoided."""
    starts = list(range(first, last, micro_batch or last - first))
    if len(starts) > 1 and last - starts[-1] == 1 and micro_batch != 1:
        starts[-1:] = [] if micro_batch == 2 else [starts[-1] - 1]
    return list(itertools.pairwise([*starts, last]))


def step_batches(task: Task, passes: Sequence[slice], first_step: int, ahead: bool) -> Generator[list[Any]]:
    """A batch for each pass of each step. With `ahead`, a thread reads the next step's during this one."""

    def read(step: int) -> list[Any]:
        return [task.make_batch(step, rows) for rows in passes]

    yield from (map_ahead if ahead else map)(read, itertools.count(first_step))
