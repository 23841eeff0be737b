"""Streaming generated palms into a dataset folder."""

import collections
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tqdm import tqdm

from diffpalm.artifacts.paths import PREVIEW
from diffpalm.data.generated import IMAGES, DatasetFolder, mark_of, shards_in
from diffpalm.data.images import png_bytes, read_image, write_png
from diffpalm.data.shards import members, write_shard
from diffpalm.data.sheets import contact_sheet
from diffpalm.generation.config import GenerateConfig
from diffpalm.generation.synthesis import Synthesiser
from diffpalm.pixels import to_bytes

_PREVIEW_SIDE = 8


type Batches = Iterable[Iterable[tuple[Path, np.ndarray]]]


def _on_threads[Result](work: Callable[[Path, np.ndarray], Result], batches: Batches) -> Iterator[Result]:
    """Each batch is worked on while the next is being made."""
    pending: list[Future[Result]] = []
    with ThreadPoolExecutor(min(max(1, (os.cpu_count() or 1) * 2 // 3), 12)) as pool:
        for batch in itertools.chain(batches, [()]):
            yield from (future.result() for future in pending)  # waiting here bounds memory, and surfaces a full disk
            pending = [pool.submit(work, *file) for file in batch]


def write_files(dataset: DatasetFolder, batches: Batches) -> None:
    def write(path: Path, pixels: np.ndarray) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_png(path, pixels, mark_of(path, dataset.fingerprint))

    collections.deque(_on_threads(write, batches), 0)


def fill_dataset(dataset: DatasetFolder, synthesiser: Synthesiser, identities: Sequence[int]) -> int:
    """Make this rank's share of the images that the folder lacks, and return how many those were."""
    config, runtime = synthesiser.config, synthesiser.runtime

    def my_share[Item](unfinished: Iterable[Item]) -> list[Item]:
        """Rank 0 lists them before any rank writes, or the ranks would divide different lists."""
        return runtime.on_main(lambda: list(unfinished))[runtime.rank :: runtime.world]

    def encode(path: Path, pixels: np.ndarray) -> tuple[str, bytes]:
        return f"{path.parent.name}/{path.name}", png_bytes(pixels, mark_of(path, dataset.fingerprint))

    def files(own: Iterable[int]) -> Batches:
        earlier: Iterable[tuple[Path, np.ndarray]] = ()
        for pairs, images in synthesiser.batches(dataset.missing(own, config.samples)):
            yield earlier  # while the device is at work on `images`
            earlier = zip([dataset.image(*pair) for pair in pairs], to_bytes(images), strict=True)
            bar.update(len(pairs))
        yield earlier

    shards = plan_shards(dataset, identities, config)
    my_shards = my_share(path for path in shards if not path.exists())
    unfinished = (
        identity for identity, _ in itertools.groupby(i for i, _ in dataset.missing(identities, config.samples))
    )
    mine = [identity for path in my_shards for identity in shards[path]] if shards else my_share(unfinished)
    count = sum(1 for _ in dataset.missing(mine, config.samples))
    runtime.accelerate(synthesiser.network, count * config.steps * runtime.world)
    quiet = not runtime.is_main or not count
    with tqdm(desc=f"Generating ({runtime})", total=count, unit="image", disable=quiet, mininterval=1) as bar:
        for path in my_shards:
            write_shard(path, _on_threads(encode, files(shards[path])))
        if not shards:
            write_files(dataset, files(mine))
    if config.save_creases:
        lacking = (i for i in identities[runtime.rank :: runtime.world] if not dataset.creases(i).exists())
        write_files(dataset, ([(dataset.creases(i), synthesiser.crease_map(i))] for i in lacking))
    return count


def plan_shards(dataset: DatasetFolder, identities: Sequence[int], config: GenerateConfig) -> dict[Path, list[int]]:
    """Each shard's identities. Its name changes with them, so a shard that exists is finished."""
    groups = itertools.groupby(identities, lambda i: (i - 1) // size) if (size := config.shard or 0) else ()
    return {dataset.shard(own[0], own[-1], config.samples): own for own in (list(group) for _, group in groups)}


def write_preview(
    dataset: DatasetFolder,
    identities: Sequence[int],
    samples: int,
    shape: tuple[int, int, int],
    heading: Callable[[int], np.ndarray] | None = None,
) -> None:
    """A row for each of the first identities: its `heading`, then its samples."""
    shown = range(1, min(samples, _PREVIEW_SIDE) + 1)
    packed = {path: path for path in members(shards_in(dataset.root / IMAGES)[:_PREVIEW_SIDE])}
    paths = ([dataset.image(i, j) for j in shown] for i in identities[:_PREVIEW_SIDE])
    rows = [[read_image(packed.get(path, path), shape[1], shape[0]) for path in row] for row in paths]
    rows = [[heading(i), *row] for i, row in zip(identities, rows, strict=False)] if heading else rows
    write_png(dataset.root / PREVIEW, contact_sheet(rows))
