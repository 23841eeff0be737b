"""The images that a trainer draws from: decoded once, mapped from disk, and served in a seeded order."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from diffpalm.artifacts.lineage import Lineage
from diffpalm.data.copies import without_copies
from diffpalm.data.datasets import Palms, joint_classes
from diffpalm.data.provenance import lineage_of, own_lineage
from diffpalm.runtime.device import Runtime
from diffpalm.runtime.seeding import derive_seed
from diffpalm.training.decoding import decoded


@dataclass
class TrainingData:
    images: np.ndarray  # uint8 (N, C, H, W)
    classes: np.ndarray  # from 0, with each dataset's identities kept apart
    real: bool  # some of the images were not made by `generate`
    held_out_images: np.ndarray
    held_out_classes: np.ndarray
    held_out_real: bool  # thresholds set on synthetic palms do not hold for real ones
    lineage: Lineage
    counts: Sequence[int] = ()  # of each dataset's images
    held_out_counts: Sequence[int] = ()
    digests: frozenset[bytes] = frozenset()  # of the real training images
    held_out_digests: frozenset[bytes] = frozenset()


@contextmanager
def training_data(
    datasets: Sequence[Palms],
    held_out: float,
    shape: tuple[int, int, int],
    runtime: Runtime,
    folder: Path,
    cache: str | None,
    validation: Sequence[Palms] = (),
    labelled: bool = True,
) -> Iterator[TrainingData]:
    """Hold out `validation`, or else a share of each dataset."""
    training, kept = (
        (datasets, validation) if validation else zip(*(palms.hold_out(held_out) for palms in datasets), strict=True)
    )
    kept = runtime.on_main(lambda: list(map(without_copies, kept)) if labelled else kept)
    with decoded([*training, *kept], shape, runtime, folder, cache) as images:
        classes = joint_classes(training)
        yield TrainingData(
            images=images[: len(classes)],
            classes=classes,
            real=not all(palms.synthetic for palms in training),
            held_out_images=images[len(classes) :],
            held_out_classes=joint_classes(kept),
            held_out_real=all(not palms.generated().any() for palms in kept),
            counts=[len(palms.paths) for palms in training],
            held_out_counts=[len(palms.paths) for palms in kept],
            digests=runtime.on_main(lambda: _digests(training)),
            held_out_digests=runtime.on_main(lambda: _digests(kept)),
            lineage=runtime.on_main(lambda: lineage_of([*datasets, *validation])),
        )


def _digests(datasets: Sequence[Palms]) -> frozenset[bytes]:
    return frozenset(digest for palms in datasets for digest in own_lineage(palms).digests)


def batch_indices(count: int, batch_size: int, step: int, seed: int) -> np.ndarray:
    """This step's part of an endless run of shuffles of range(count)."""
    epochs, places = np.divmod(np.arange(step * batch_size, (step + 1) * batch_size), count)
    return np.concatenate([_shuffle(count, int(epoch), seed)[places[epochs == epoch]] for epoch in np.unique(epochs)])


def camera_numbers(counts: Sequence[int]) -> np.ndarray:
    """The number of each image's dataset, from each dataset's count of images."""
    return np.repeat(np.arange(len(counts)), counts)


def balanced_rows(cameras: np.ndarray) -> np.ndarray:
    """Rows of `cameras`, with those of small cameras repeated so that all are drawn equally often."""
    rows = [np.flatnonzero(cameras == camera) for camera in np.unique(cameras)]
    return np.concatenate([np.resize(each, max(map(len, rows))) for each in rows])


@functools.lru_cache(4)
def _shuffle(count: int, epoch: int, seed: int) -> np.ndarray:
    return np.random.default_rng(derive_seed(seed, epoch)).permutation(count)
