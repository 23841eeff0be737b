"""A recogniser's batches. Each orientation of a palm is a class of its own."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from diffpalm.errors import require
from diffpalm.recognition.augmentation import draws_needed
from diffpalm.recognition.margins import sample_classes
from diffpalm.runtime.seeding import torch_stream
from diffpalm.training.config import LoopConfig, MarginConfig
from diffpalm.training.data import TrainingData, batch_indices

_MOST_CLASSES = 2_000_000


class RecogniserBatch(NamedTuple):
    pixels: Tensor  # uint8, as they are stored
    orientations: Tensor
    labels: Tensor
    draws: Tensor  # for augmentation
    sampled_classes: Tensor  # empty if the step compares with all


class RecogniserBatches:
    def __init__(self, data: TrainingData, config: MarginConfig, loop: LoopConfig) -> None:
        self.data, self.config, self.loop = data, config, loop
        self.identities = int(data.classes.max()) + 1
        require(self.identities >= 2, "data= has one identity to train on, and a recogniser needs at least two")
        self.classes = self.identities * config.orientations
        require(self.classes <= _MOST_CLASSES, f"data= and orientations= make more than {_MOST_CLASSES:,} classes")
        self.compared = min(self.classes, max(config.sampled_classes, loop.batch_size))  # classes in each step
        self.epoch_steps = len(data.images) * config.orientations / loop.batch_size

    def __call__(self, step: int, rows: slice) -> RecogniserBatch:
        config, size, count = self.config, self.loop.batch_size, len(self.data.images)
        orientations, images = np.divmod(batch_indices(count * config.orientations, size, step, self.loop.seed), count)
        stream = torch_stream(self.loop.seed, step, 1)
        draws, labels = (
            torch.rand(size, draws_needed(config.augment), generator=stream),
            self.labels(images, orientations),
        )
        among = (
            sample_classes(labels, self.classes, self.compared, stream) if self.compared < self.classes else labels[:0]
        )
        pixels = self.pixels(images[rows])
        return RecogniserBatch(pixels, torch.from_numpy(orientations[rows]), labels[rows], draws[rows], among)

    def labels(self, images: np.ndarray, orientations: np.ndarray | int) -> Tensor:
        return torch.from_numpy(self.data.classes[images] + orientations * self.identities)

    def pixels(self, images: np.ndarray) -> Tensor:
        return torch.from_numpy(self.data.images[images])
