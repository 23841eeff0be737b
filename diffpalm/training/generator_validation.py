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
        task, seed, device = self.task, self.task.loop.seed, next(network.parameters()).device
        source = self.held_out if len(self.held_out) else task.images
        images = to_neg1_pos1(np.array(source[evenly_spaced(len(source), _IMAGES)]), device)
        draws = torch.rand(len(images), 6, generator=torch_stream(seed))
        clean, creases = task.augment(images, to_neg1_pos1(crease_maps(to_grey(images)), device), draws)

        shown = evenly_spaced(len(clean), _COLUMNS)
        noise = SharedNoise(Sharing(0), seed, shown, [0] * len(shown), network.shape, device)
        rows = (clean[shown], creases[shown], self.sampler(network, creases[shown], noise))
        logger.image("real, creases, sample", grid := contact_sheet([list(to_bytes(row)) for row in rows]))
        write_png(self.folder / "samples.png", grid)
        if not len(self.held_out):
            return {}

        t = task.times((torch.randperm(len(clean), generator=torch_stream(seed)) + 0.5) / len(clean))
        epsilon = keyed_normal(np.arange(len(clean))[:, None], network.shape, device)
        batches = zip(*(tensor.split(16) for tensor in (clean, creases, t, epsilon)), strict=True)
        return {"held_out_loss": sum(float(diffusion_loss(network, *b).loss) * len(b[0]) for b in batches) / len(t)}
