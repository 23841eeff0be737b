"""Sharing a CPU among pieces of work whose tensors are too small for torch to share well."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import torch

_MOST_WORKERS = 4  # more would mostly wait for the interpreter


def map_on_cores[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], device: torch.device
) -> Iterator[Result]:
    """`map`, with torch's threads divided among several items at once. The caller's `no_grad` does not reach them."""
    threads = torch.get_num_threads()
    workers = min(threads, len(items), _MOST_WORKERS) if device.type == "cpu" else 1
    if workers <= 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,))
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # later threads would start with the workers' share
