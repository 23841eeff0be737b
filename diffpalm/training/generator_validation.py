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
from diffpalm.training.divergence import Probe
from diffpalm.training.generator_task import GeneratorTask
from diffpalm.training.logger import Logger
from diffpalm.training.task import Validator

_IMAGES, _COLUMNS = 128, 6


@dataclass
class GeneratorValidator(Validator):
    task: GeneratorTask
    held_out: np.ndarray
    sampler: Callable[[Generator, Tensor, SharedNoise], Tensor]
    folder: Path

    def validate(self, network: Generator, logger: Logger) -> dict[str, Any]:
        clean, creases = self._examples(self.held_out if len(self.held_out) else self.task.images, _IMAGES)
        shown = evenly_spaced(len(clean), _COLUMNS)
        rows = (clean[shown], creases[shown], self._samples(network, creases[shown]))
        logger.image("real, creases, sample", grid := contact_sheet([list(to_bytes(row)) for row in rows]))
        write_png(self.folder / "samples.png", grid)
        return {"held_out_loss": self._loss(network, clean, creases)} if len(self.held_out) else {}

    @torch.no_grad()
    def probe(self, network: Generator) -> list[Probe]:
        """The loss hardly counts overall brightness, so blown-out samples are looked for too."""
        clean, creases = self._examples(self.task.images, 16)
        loss, samples = self._loss(network, clean, creases), self._samples(network, creases[:_COLUMNS])
        clipped, real = (float((images.abs() > 0.99).float().mean()) for images in (samples, clean))
        return [Probe("loss", loss, 0.1 * loss), Probe("share of clipped pixels", clipped, 0.15 + real)]

    def _examples(self, source: np.ndarray, most: int) -> tuple[Tensor, Tensor]:
        images = to_neg1_pos1(np.array(source[evenly_spaced(len(source), most)]), next(self.task.parameters()).device)
        draws = torch.rand(len(images), 6, generator=torch_stream(self.task.loop.seed))
        return self.task.augment(images, to_neg1_pos1(crease_maps(to_grey(images)), images.device), draws)

    def _samples(self, network: Generator, creases: Tensor) -> Tensor:
        count = len(creases)
        noise = SharedNoise(Sharing(0), self.task.loop.seed, range(count), [0] * count, network.shape, creases.device)
        return self.sampler(network, creases, noise)

    def _loss(self, network: Generator, clean: Tensor, creases: Tensor) -> float:
        t = self.task.times(
            (torch.randperm(len(clean), generator=torch_stream(self.task.loop.seed)) + 0.5) / len(clean)
        )
        epsilon = keyed_normal(np.arange(len(clean))[:, None], network.shape, clean.device)
        batches = zip(*(tensor.split(16) for tensor in (clean, creases, t, epsilon)), strict=True)
        return sum(float(diffusion_loss(network, *batch).loss) * len(batch[0]) for batch in batches) / len(t)
