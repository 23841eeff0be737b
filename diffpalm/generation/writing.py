"""Streaming generated palms into a dataset folder."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tqdm import tqdm

from diffpalm.artifacts.paths import PREVIEW
from diffpalm.data.generated import DatasetFolder, mark_of
from diffpalm.data.images import read_image, write_png
from diffpalm.data.sheets import contact_sheet
from diffpalm.generation.synthesis import Synthesiser
from diffpalm.pixels import to_bytes

_PREVIEW_SIDE = 8


def write_files(dataset: DatasetFolder, batches: Iterable[Iterable[tuple[Path, np.ndarray]]]) -> None:
    """Write each batch of PNGs on threads while the next is being made."""

    def write(path: Path, pixels: np.ndarray) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_png(path, pixels, mark_of(path, dataset.fingerprint))

    pending: list[Future[None]] = []
    with ThreadPoolExecutor(min(max(1, (os.cpu_count() or 1) // 2), 8)) as pool:
        for batch in batches:
            for future in pending:  # waiting here bounds memory, and surfaces a full disk
                future.result()
            pending = [pool.submit(write, *file) for file in batch]
        for future in pending:
            future.result()


def fill_dataset(dataset: DatasetFolder, synthesiser: Synthesiser, identities: Sequence[int]) -> int:
    """Make this rank's share of the images that the folder lacks, and return how many those were."""
    config, runtime = synthesiser.config, synthesiser.runtime
    # Rank 0 lists them before any rank writes, or the ranks would divide different lists.
    unfinished = runtime.on_main(lambda: list(dict.fromkeys(i for i, _ in dataset.missing(identities, config.samples))))
    mine = unfinished[runtime.rank :: runtime.world]
    count = sum(1 for _ in dataset.missing(mine, config.samples))
    runtime.accelerate(synthesiser.network, count * config.steps * runtime.world)

    def files() -> Iterator[Iterator[tuple[Path, np.ndarray]]]:
        quiet = not runtime.is_main or not count
        with tqdm(desc=f"Generating ({runtime})", total=count, unit="image", disable=quiet, mininterval=1) as bar:
            for pairs, images in synthesiser.batches(dataset.missing(mine, config.samples)):
                yield zip([dataset.image(*pair) for pair in pairs], to_bytes(images), strict=True)
                bar.update(len(pairs))

    write_files(dataset, files())
    if config.save_creases:
        lacking = (i for i in identities[runtime.rank :: runtime.world] if not dataset.creases(i).exists())
        write_files(dataset, ([(dataset.creases(i), synthesiser.crease_map(i))] for i in lacking))
    return count


def write_preview(
    dataset: DatasetFolder,
    identities: Sequence[int],
    samples: int,
    shape: tuple[int, int, int],
    heading: Callable[[int], np.ndarray] | None = None,
) -> None:
    """A row for each of the first identities: its `heading`, then its samples."""
    shown = range(1, min(samples, _PREVIEW_SIDE) + 1)
    rows = [[read_image(dataset.image(i, j), shape[1], shape[0]) for j in shown] for i in identities[:_PREVIEW_SIDE]]
    rows = [[heading(i), *row] for i, row in zip(identities, rows, strict=False)] if heading else rows
    write_png(dataset.root / PREVIEW, contact_sheet(rows))
