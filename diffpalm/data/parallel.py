"""Doing one thing to each of many files, on all cores."""

import itertools
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

READ_BATCH, _CHUNK = 256, 32
_REPAYS_PROCESSES = 30_000  # files; threads start at once, but spend much of their time waiting for the interpreter


def map_files[Result](work: Callable[[Path], Result], paths: Sequence[Path]) -> Iterator[list[Result]]:
    """The results in order, a batch at a time."""
    batches = itertools.batched(paths, READ_BATCH)
    if len(paths) < _REPAYS_PROCESSES:
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            for batch in batches:
                with warnings.catch_warnings(action="ignore"):  # Pillow's remarks on palettes, sizes and EXIF
                    chunks = list(pool.map(lambda chunk: list(map(work, chunk)), itertools.batched(batch, _CHUNK)))
                yield [result for chunk in chunks for result in chunk]
        return
    import joblib  # unlike multiprocessing, it does not run the caller's script again

    with joblib.Parallel(workers := min(joblib.cpu_count(), 32), batch_size=1) as parallel:
        for wave in itertools.batched(batches, 8 * workers):  # so that a slow reader holds few results
            yield from parallel(joblib.delayed(_quietly)(work, batch) for batch in wave)


def _quietly[Result](work: Callable[[Path], Result], paths: Sequence[Path]) -> list[Result]:
    with warnings.catch_warnings(action="ignore"):
        return list(map(work, paths))
