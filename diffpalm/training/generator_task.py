"""Generator training (§3.2): its batches and its loss."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from diffpalm.creases.extraction import crease_maps
from diffpalm.diffusion.augmentation import zoom_and_mirror
from diffpalm.diffusion.config import T
from diffpalm.diffusion.generator import NO_CREASES, Generator
from diffpalm.diffusion.losses import diffusion_loss
from diffpalm.diffusion.noise import keyed_normal
from diffpalm.pixels import send, to_grey, to_neg1_pos1
from diffpalm.runtime.seeding import torch_stream
from diffpalm.training.config import DenoisingConfig, LoopConfig
from diffpalm.training.data import TrainingData, balanced_rows, batch_indices, camera_numbers
from diffpalm.training.task import Task

type Batch = tuple[Tensor, ...]  # images, their crease maps and cameras, the keys of ε, uniform draws, and times


class GeneratorTask(Task):
    network: Generator
    compiles_on_cpu = replays = True

    def __init__(self, network: Generator, data: TrainingData, config: DenoisingConfig, loop: LoopConfig) -> None:
        super().__init__()
        self.network, self.images, self.config, self.loop = network, (images := data.images), config, loop
        self.cameras = self.cameras_of(data.counts)
        self._balanced = balanced_rows(self.cameras)
        # Full and sparse maps, extracted when an image is first drawn: training starts at once, and pays once.
        self._maps = np.zeros((len(images), 2, config.size, config.size), np.uint8)
        self._has_maps = np.zeros(len(images), bool)

    def make_batch(self, step: int, rows: slice) -> Batch:
        size, seed, device = self.loop.batch_size, self.loop.seed, next(self.parameters()).device
        indices = self._balanced[batch_indices(len(self._balanced), size, step, seed)[rows]]
        draws = torch.rand(size, 7, generator=torch_stream(seed, step, 1))[rows]
        if len(new := np.unique(indices[~self._has_maps[indices]])):
            self._maps[new] = crease_maps(to_grey(to_neg1_pos1(self.images[new], device))).cpu().numpy()
            self._has_maps[new] = True
        # One time from each of batch_size strata steadies the gradient.
        t = self.times((torch.arange(size)[rows] + draws[:, 6].double()) / size)
        keys = np.stack(np.broadcast_arrays(seed, step, np.arange(size)[rows]), axis=1)
        arrays = self.images[indices], self._maps[indices], self.cameras[indices], keys
        return (*map(torch.from_numpy, arrays), draws, t)

    def forward(self, batch: Batch, progress: Tensor) -> Tensor:
        device = next(self.parameters()).device
        pixels, maps, cameras, keys, draws, t = (send(each, device) for each in batch)
        images = to_neg1_pos1(pixels)
        clean, creases = self.augment(images, to_neg1_pos1(maps), draws)
        generator = self.network.with_looks(self.network.looks_of(images, cameras))
        return diffusion_loss(generator, clean, creases, t, keyed_normal(keys, clean.shape[1:], device)).loss

    def cameras_of(self, counts: Sequence[int]) -> np.ndarray:
        """Each dataset is a camera, for a generator that tells them apart."""
        return camera_numbers(counts) * bool(self.network.spec.cameras)

    def times(self, quantiles: Tensor) -> Tensor:
        return (T * quantiles**self.config.time_bias).long().clamp_max(T - 1)

    def augment(self, images: Tensor, maps: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
        config = self.config
        sparse, dropped = draws[:, 4:6].to(images.device).T[..., None, None, None]
        creases = torch.where(sparse < config.sparse_creases, maps[:, 1:], maps[:, :1])
        both = torch.cat([self.network.normalise(images), creases], dim=1)
        both = zoom_and_mirror(both, draws, config.zoom, config.mirror)
        return both[:, :-1], torch.where(dropped < config.crease_dropout, NO_CREASES, both[:, -1:])
