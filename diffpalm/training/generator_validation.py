"""A generator's held-out loss, and the picture of its samples."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from diffpalm.creases.extraction import crease_maps
from diffpalm.data.datasets import evenly_spaced
from diffpalm.data.images import write_png
from diffpalm.data.sheets import contact_sheet
from diffpalm.diffusion.config import Sharing
from diffpalm.diffusion.generator import Generator
from diffpalm.diffusion.losses import diffusion_loss
from diffpalm.diffusion.noise import SharedNoise, keyed_normal
from diffpalm.pixels import to_bytes, to_grey, to_neg1_pos1
from diffpalm.runtime.seeding import torch_stream
from diffpalm.training.data import TrainingData
from diffpalm.training.divergence import Probe
from diffpalm.training.generator_task import GeneratorTask
from diffpalm.training.logger import Logger
from diffpalm.training.task import Validator

_IMAGES, _COLUMNS = 128, 6


@dataclass
class GeneratorValidator(Validator):
    task: GeneratorTask
    data: TrainingData
    sampler: Callable[[Generator, Tensor, SharedNoise], Tensor]
    folder: Path

    def validate(self, network: Generator, logger: Logger) -> dict[str, Any]:
        held_out = bool(len(self.data.held_out_images))
        examples = self._examples(held_out, _IMAGES)
        looks, clean, creases = (tensor[evenly_spaced(len(tensor), _COLUMNS)] for tensor in examples)
        bound = network.with_looks(looks)
        rows = (bound.restore(clean), creases, bound.restore(self._samples(bound, creases)))
        logger.image("real, creases, sample", grid := contact_sheet([list(to_bytes(row)) for row in rows]))
        write_png(self.folder / "samples.png", grid)
        return {"held_out_loss": self._loss(network, *examples)} if held_out else {}

    @torch.no_grad()
    def probe(self, network: Generator) -> list[Probe]:
        """The loss hardly counts overall brightness, so blown-out samples are looked for too."""
        looks, clean, creases = self._examples(False, 16)
        loss = self._loss(network, looks, clean, creases)
        samples = self._samples(network.with_looks(looks[:_COLUMNS]), creases[:_COLUMNS])
        clipped, real = (float((images.abs() > 0.99).float().mean()) for images in (samples, clean))
        return [Probe("loss", loss, 0.1 * loss), Probe("share of clipped pixels", clipped, 0.15 + real)]

    def _examples(self, held_out: bool, most: int) -> tuple[Tensor, Tensor, Tensor]:
        """Looks, clean images and crease maps, with as many from each camera."""
        task, data = self.task, self.data
        source, cameras = (
            (data.held_out_images, task.cameras_of(data.held_out_counts)) if held_out else (data.images, task.cameras)
        )
        groups = [np.flatnonzero(cameras == camera) for camera in np.unique(cameras)]
        chosen = np.concatenate([rows[evenly_spaced(len(rows), max(1, most // len(groups)))] for rows in groups])
        images = to_neg1_pos1(source[chosen], next(task.parameters()).device)
        draws = torch.rand(len(images), 6, generator=torch_stream(task.loop.seed))
        maps = to_neg1_pos1(crease_maps(to_grey(images)), images.device)
        return task.network.looks_of(images, torch.from_numpy(cameras[chosen])), *task.augment(images, maps, draws)

    def _samples(self, network: Generator, creases: Tensor) -> Tensor:
        count = len(creases)
        noise = SharedNoise(Sharing(0), self.task.loop.seed, range(count), [0] * count, network.shape, creases.device)
        return self.sampler(network, creases, noise)

    def _loss(self, network: Generator, looks: Tensor, clean: Tensor, creases: Tensor) -> float:
        order = torch.randperm(len(clean), generator=torch_stream(self.task.loop.seed))
        t = self.task.times((order + 0.5) / len(clean))
        epsilon = keyed_normal(np.arange(len(clean))[:, None], network.shape, clean.device)
        batches = zip(*(tensor.split(16) for tensor in (looks, clean, creases, t, epsilon)), strict=True)
        return sum(float(diffusion_loss(network.with_looks(b[0]), *b[1:]).loss) * len(b[0]) for b in batches) / len(t)
