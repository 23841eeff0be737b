"""Generator training (§3.2), as a task for the shared loop."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from diffpalm.config import GENERATOR_FILE, default_values
from diffpalm.creases.extraction import crease_maps
from diffpalm.data.datasets import Palms
from diffpalm.data.images import has_colour, write_png
from diffpalm.data.lineage import Lineage
from diffpalm.data.pixels import to_bytes, to_grey, to_unit
from diffpalm.diffusion.augmentation import stretch, zoom_and_mirror
from diffpalm.diffusion.config import DenoisingConfig, GeneratorSpec, Sharing, T
from diffpalm.diffusion.generator import NO_CREASES, Generator
from diffpalm.diffusion.losses import denoise
from diffpalm.diffusion.noise import SharedNoise, keyed_normal
from diffpalm.diffusion.samplers import build_sampler
from diffpalm.diffusion.spectrum import power_spectrum
from diffpalm.errors import require
from diffpalm.report.sheets import contact_sheet
from diffpalm.runtime.loop import Task
from diffpalm.runtime.seeding import torch_stream
from diffpalm.stages.models import Stored, load_generator, save_model
from diffpalm.stages.training_data import TrainingData, batch_indices, spread

_SPECTRUM_IMAGES = 2048
_REVIEW_IMAGES = 128
_GRID_COLUMNS = 6


def starting_generator(
    config: DenoisingConfig, datasets: Sequence[Palms], init: str | None, seed: int
) -> Stored[Generator]:
    stored = load_generator(init, "init") if init else None
    if config.colour != "auto":
        channels = 3 if config.colour == "rgb" else 1
    elif stored:
        channels = stored.network.spec.channels
    else:
        channels = 3 if any(has_colour(palms.paths) for palms in datasets) else 1
    spec = GeneratorSpec(config.model, config.size, channels, config.prediction)
    torch.manual_seed(seed)
    generator = Generator(spec)
    if stored is None:
        return Stored(generator, Lineage(), {})
    theirs = stored.network.spec
    require(
        replace(theirs, model=replace(theirs.model, dropout=spec.model.dropout)) == spec,
        f"init={init} needs model, size, colour and prediction set as it was trained: {theirs}",
    )
    generator.load_state_dict(stored.network.state_dict())
    return replace(stored, network=generator)


class DenoisingTask(Task):
    network: Generator

    def __init__(
        self,
        start: Stored[Generator],
        data: TrainingData,
        config: DenoisingConfig,
        batch_size: int,
        seed: int,
        folder: Path,
    ) -> None:
        super().__init__()
        self.network, self.lineage = start.network, start.lineage | data.lineage
        self.data, self.config, self.batch_size, self.seed, self.folder = data, config, batch_size, seed, folder
        # Full and sparse maps, extracted when an image is first drawn: training starts at once, and pays once.
        self.maps = np.zeros((len(data.images), 2, config.size, config.size), np.uint8)
        self.has_maps = np.zeros(len(data.images), bool)
        if self.network.power is not None and not start.training:
            self.network.power.copy_(self._measure_spectrum())

    def heavy_parts(self, network: Any) -> list[Any]:
        return [network.unet]

    def forward(self, step: int, rows: slice, progress: float) -> Tensor:
        indices = batch_indices(len(self.data.images), self.batch_size, step, self.seed)[rows]
        stream = torch_stream(self.seed, step, 1)
        draws = torch.rand(self.batch_size, 7, generator=stream)[rows]
        # One time from each of batch_size strata steadies the gradient.
        quantiles = (torch.arange(self.batch_size)[rows] + draws[:, 6].double()) / self.batch_size
        images = to_unit(self.data.images[indices], self._device)
        if len(new := np.flatnonzero(~self.has_maps[indices])):
            self.maps[indices[new]] = crease_maps(to_grey(images[new.tolist()])).cpu().numpy()
            self.has_maps[indices] = True
        clean, creases = self._augment(images, to_unit(self.maps[indices], self._device), draws)
        keys = np.stack(np.broadcast_arrays(self.seed, step, np.arange(self.batch_size)[rows]), axis=1)
        epsilon = keyed_normal(keys, clean.shape[1:], self._device)
        return denoise(self.network, clean, creases, self._times(quantiles), epsilon).loss

    def review(self, average: Any, step: int, progress: float, writer: SummaryWriter) -> dict[str, float]:
        held_out = self.data.held_out_images
        source = held_out if len(held_out) else self.data.images
        images = to_unit(np.array(source[spread(len(source), _REVIEW_IMAGES)]), self._device)
        draws = torch.rand(len(images), 6, generator=torch_stream(self.seed))
        clean, creases = self._augment(images, to_unit(crease_maps(to_grey(images)), self._device), draws)

        shown = spread(len(clean), _GRID_COLUMNS)
        sampling = default_values("generate")
        noise = SharedNoise(Sharing(0), self.seed, shown, [0] * len(shown), average.shape, self._device)
        samples = build_sampler(sampling.sampler, sampling.steps)(average, creases[shown], noise)
        grid = contact_sheet([list(to_bytes(row)) for row in (clean[shown], creases[shown], samples)])
        writer.add_image("real, creases, sample", grid, step)
        write_png(self.folder / "samples.png", grid)
        if not len(held_out):
            return {}

        t = self._times((torch.randperm(len(clean), generator=torch_stream(self.seed)) + 0.5) / len(clean))
        epsilon = keyed_normal(np.arange(len(clean))[:, None], average.shape, self._device)
        batches = zip(*(tensor.split(16) for tensor in (clean, creases, t, epsilon)), strict=True)
        return {
            "held_out_loss": sum(float(denoise(average, *batch).loss) * len(batch[0]) for batch in batches) / len(t)
        }

    def keep(self, average: Any, summary: dict[str, Any]) -> None:
        save_model(self.folder / GENERATOR_FILE, Stored(average, self.lineage, summary))

    @property
    def _device(self) -> torch.device:
        return next(self.parameters()).device

    def _times(self, quantiles: Tensor) -> Tensor:
        return (T * quantiles**self.config.time_bias).long().clamp_max(T - 1)

    def _augment(self, images: Tensor, maps: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
        config = self.config
        sparse, dropped = draws[:, 4:6].to(images.device).T[..., None, None, None]
        creases = torch.where(sparse < config.sparse_creases, maps[:, 1:], maps[:, :1])
        both = torch.cat([stretch(images) if config.stretch else images, creases], dim=1)
        both = zoom_and_mirror(both, draws, config.zoom, config.mirror)
        return both[:, :-1], torch.where(dropped < config.crease_dropout, NO_CREASES, both[:, -1:])

    def _measure_spectrum(self) -> Tensor:
        chosen = np.resize(spread(len(self.data.images), _SPECTRUM_IMAGES), _SPECTRUM_IMAGES)
        stream, spectra = torch_stream(self.seed), []
        for indices in chosen.reshape(-1, 64):
            images = to_unit(self.data.images[indices])
            clean, _ = self._augment(
                images, torch.ones_like(images[:, :1]).repeat(1, 2, 1, 1), torch.rand(64, 6, generator=stream)
            )
            spectra.append(power_spectrum(clean))
        return torch.stack(spectra).mean(0).clamp_min(1e-8)
