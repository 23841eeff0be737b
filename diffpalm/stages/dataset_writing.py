"""Streaming generated palms into a dataset folder."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from diffpalm.data.generated import PREVIEW, DatasetFolder, write_files
from diffpalm.data.images import read_image, write_png
from diffpalm.data.pixels import to_bytes
from diffpalm.report.sheets import contact_sheet
from diffpalm.stages.synthesis import Synthesiser

_PREVIEW_SIDE = 8


def fill_dataset(dataset: DatasetFolder, synthesiser: Synthesiser, identities: Sequence[int]) -> int:
    """Make this rank's share of the images that the folder lacks, and return how many those were."""
    config, runtime = synthesiser.config, synthesiser.runtime
    mine = identities[runtime.rank :: runtime.world]
    count = sum(1 for _ in dataset.missing(mine, config.samples))
    # On a CPU, compiled sampling is at best as fast as eager, and for large networks slower.
    passes = 0 if runtime.device.type == "cpu" else count * config.steps * runtime.world
    runtime.accelerate(synthesiser.generator.unet, passes)

    def files() -> Iterator[Iterator[tuple[Path, np.ndarray]]]:
        quiet = not runtime.is_main or not count
        with tqdm(desc=f"Generating ({runtime})", total=count, unit="image", disable=quiet, mininterval=1) as bar:
            for pairs, images in synthesiser.batches(dataset.missing(mine, config.samples)):
                yield zip([dataset.image(*pair) for pair in pairs], to_bytes(images), strict=True)
                bar.update(len(pairs))

    write_files(files())
    if config.save_creases:
        write_files([(dataset.creases(i), synthesiser.crease_map(i))] for i in mine if not dataset.creases(i).exists())
    return count


def write_preview(
    dataset: DatasetFolder,
    identities: Sequence[int],
    samples: int,
    size: int,
    channels: int,
    heading: Callable[[int], np.ndarray] | None = None,
) -> None:
    """A row for each of the first identities: its `heading`, then its samples."""
    shown = range(1, min(samples, _PREVIEW_SIDE) + 1)
    rows = [
        [*([heading(i)] if heading else []), *(read_image(dataset.image(i, j), size, channels) for j in shown)]
        for i in identities[:_PREVIEW_SIDE]
    ]
    write_png(dataset.root / PREVIEW, contact_sheet(rows))
