"""A recogniser's batches. Each orientation of a palm is a class of its own."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from diffpalm.errors import require
from diffpalm.recognition.augmentation import draws_needed
from diffpalm.recognition.margins import sample_classes
from diffpalm.recognition.orientation import MIRROR, orient_each
from diffpalm.runtime.seeding import torch_stream
from diffpalm.training.config import LoopConfig, MarginConfig
from diffpalm.training.data import TrainingData, batch_indices

_ALIGNING_STRIDE = 3  # a third of each batch also trains the aligner
_MOST_CLASSES = 2_000_000


class Examples(NamedTuple):
    pixels: Tensor  # uint8; mirrored but not yet rotated, because the aligner knows only palms with the fingers up
    rotations: Tensor
    labels: Tensor


class RecogniserBatch(NamedTuple):
    step: int
    examples: Examples
    draws: Tensor  # for augmentation
    sampled_classes: Tensor | None
    aligner_pairs: tuple[Tensor, Tensor]  # two images of each of some of the palms


class RecogniserBatches:
    def __init__(self, data: TrainingData, config: MarginConfig, loop: LoopConfig) -> None:
        self.data, self.config, self.loop = data, config, loop
        self.identities = int(data.classes.max()) + 1
        require(self.identities >= 2, "data= has one identity to train on, and a recogniser needs at least two")
        self.classes = self.identities * config.orientations
        require(self.classes <= _MOST_CLASSES, f"data= and orientations= make more than {_MOST_CLASSES:,} classes")
        self.epoch_steps = len(data.images) * config.orientations / loop.batch_size
        self._mates = mates_in_class(data.classes, loop.seed)

    def __call__(self, step: int, rows: slice) -> RecogniserBatch:
        config, size, count = self.config, self.loop.batch_size, len(self.data.images)
        orientations, images = np.divmod(batch_indices(count * config.orientations, size, step, self.loop.seed), count)
        stream = torch_stream(self.loop.seed, step, 1)
        draws, among = torch.rand(size, draws_needed(config.augment), generator=stream), None
        if self.classes > config.sampled_classes:
            among = sample_classes(self.labels(images, orientations), self.classes, config.sampled_classes, stream)
        examples, some = self.examples(images[rows], orientations[rows]), slice(None, None, _ALIGNING_STRIDE)
        mates = self.examples(self._mates[images[rows][some]], orientations[rows][some])
        return RecogniserBatch(step, examples, draws[rows], among, (examples.pixels[some], mates.pixels))

    def labels(self, images: np.ndarray, orientations: np.ndarray | int) -> Tensor:
        return torch.from_numpy(self.data.classes[images] + orientations * self.identities)

    def examples(self, images: np.ndarray, orientations: np.ndarray) -> Examples:
        pixels = orient_each(torch.from_numpy(self.data.images[images]), torch.from_numpy(orientations & MIRROR))
        return Examples(pixels, torch.from_numpy(orientations & ~MIRROR), self.labels(images, orientations))


def mates_in_class(classes: np.ndarray, seed: int) -> np.ndarray:
    """For each image another of its class, or itself if it is alone there."""
    order = np.lexsort((np.random.default_rng(seed).random(len(classes)), classes))
    first, end = (np.searchsorted(classes[order], classes[order], side) for side in ("left", "right"))
    following, mates = np.arange(1, len(order) + 1), np.empty_like(order)
    mates[order] = order[np.where(following < end, following, first)]
    return mates
