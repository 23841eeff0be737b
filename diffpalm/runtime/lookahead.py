"""Preparing the next batch while the device works on this one."""

import itertools
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor


def map_ahead[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result]:
    """`map`, with a thread at work on the next item."""
    with ThreadPoolExecutor(1) as pool:
        started = (pool.submit(work, item) for item in items)
        for current, _ in itertools.pairwise(itertools.chain(started, [Future()])):
            yield current.result()
