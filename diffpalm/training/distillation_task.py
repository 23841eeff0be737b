"""Distilling to one pass: a student draws palms on sampled creases, and a critic compares them with real ones."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from diffpalm.creases.extraction import crease_maps
from diffpalm.data.datasets import evenly_spaced
from diffpalm.data.images import write_png
from diffpalm.data.sheets import contact_sheet
from diffpalm.diffusion.critic import Critic, FixedFeatures, critic_loss, student_loss
from diffpalm.diffusion.noise import keyed_normal
from diffpalm.diffusion.spectrum import dct, idct
from diffpalm.diffusion.student import STYLES, DistilledGenerator, strangers_likeness
from diffpalm.extras import import_extra, loading
from diffpalm.generation.capture import POSE_DRAWS, Capture, canvas_side
from diffpalm.pixels import to_bytes, to_grey, to_neg1_pos1
from diffpalm.recognition.alignment import resample_window
from diffpalm.runtime.device import Runtime
from diffpalm.runtime.seeding import torch_stream
from diffpalm.training.config import DistilConfig
from diffpalm.training.data import TrainingData, balanced_rows, batch_indices, camera_numbers
from diffpalm.training.logger import Logger
from diffpalm.training.task import Task, Validator

_LOSSES = ("critic_loss", "detail_error", "line_depth_error", "strangers_likeness")
_STYLE_IMAGES = 192
_CREASE_MAPS = 256  # in use at a time, with one new a step: a GPU learns from them faster than they are drawn
_WINDOW = 7 / 8  # of an image's side, which the critic sees
_QUIETEST = 3e-4  # weaker frequencies hold only rounding, and are not brought up

# Real images and their cameras; then for as many made ones, their maps, poses, styles' draws and noise keys; and
# uniform draws for the critic's windows on both.
type Batch = tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]


class DistillationTask(Task):
    network: DistilledGenerator
    losses: Tensor
    replays = reads_ahead = True
    adam_betas = (0.0, 0.99)  # momentum makes the two players circle

    def __init__(
        self,
        network: DistilledGenerator,
        data: TrainingData,
        draw_map: Callable[[int, int, int], np.ndarray],
        capture: Capture,
        config: DistilConfig,
        runtime: Runtime,
    ) -> None:
        super().__init__()
        self.network, self.images, self.config = network, data.images, config
        network.unet.requires_grad_(False)
        network.embeddings.requires_grad_(False)
        # Half of the crops are rough, so that the critic often sees the margin.
        self.capture = replace(capture, variation=replace(capture.variation, rough=0.5))
        self.cameras = camera_numbers(data.counts)
        self._balanced = balanced_rows(self.cameras)
        self.side = canvas_side(network.spec.size, network.spec.model.stride)
        self._map = functools.lru_cache(4 * _CREASE_MAPS)(lambda number: draw_map(number, network.spec.size, self.side))
        self.features, widths = _fixed_features(config.features)
        self.critic = Critic(2 * network.spec.channels, widths, network.spec.cameras)
        for part in filter(None, (self.features, self.critic)):
            replace(runtime, compile="false").accelerate(part)
        self.register_buffer("losses", torch.zeros(len(_LOSSES)))

    def fit_styles(self) -> None:
        for camera in range(self.network.spec.cameras):
            rows = np.flatnonzero(self.cameras == camera)
            images = to_neg1_pos1(self.images[rows[evenly_spaced(len(rows), _STYLE_IMAGES)]], self.losses.device)
            creases = to_neg1_pos1(crease_maps(to_grey(images)), images.device).mean(1, keepdim=True)
            self.network.fit_styles(images, creases, camera)
        self.network.style_mean[:, -1] *= self.config.fidelity

    def make_batch(self, step: int, rows: slice) -> Batch:
        size, seed = self.config.loop.batch_size, self.config.loop.seed
        real = self._balanced[batch_indices(len(self._balanced), size, step, seed)[rows]]
        identities = (1 + step + batch_indices(_CREASE_MAPS, size, step, seed)[rows]).tolist()
        stream = torch_stream(seed, step, 1)
        poses, styles = torch.randn(size, POSE_DRAWS + STYLES, generator=stream)[rows].split([POSE_DRAWS, STYLES], 1)
        keys = np.stack(np.broadcast_arrays(seed, step, np.arange(size)[rows]), axis=1)
        images, cameras = torch.from_numpy(self.images[real]), torch.from_numpy(self.cameras[real])
        maps, windows = np.stack(list(map(self._map, identities))), torch.rand(size, 2, 5, generator=stream)
        fields = self.capture.poses(poses)
        return images, cameras, torch.from_numpy(maps), fields, styles, torch.from_numpy(keys), windows[rows]

    def forward(self, batch: Batch, progress: Tensor) -> Tensor:
        generator, real, made, style_error, likeness = self.real_and_made(self.network, batch)
        windows, cameras = batch[-1].to(real.device), generator.cameras
        real_views, made_views = (self._views(generator, x, windows[:, i]) for i, x in enumerate((real, made)))
        both = [torch.cat([a, b.detach()]) for a, b in zip(real_views, made_views, strict=True)]
        scores = self.critic(both, cameras.repeat(2))
        telling = critic_loss(*zip(*(each.chunk(2) for each in scores), strict=True))
        self.critic.requires_grad_(False)  # one backward pass then serves both players
        fooling = student_loss(self.critic(made_views, cameras))
        self.critic.requires_grad_(True)
        powers, depth = F.smooth_l1_loss(style_error, torch.zeros_like(style_error), reduction="none").split(4, 1)
        self.losses.lerp_(torch.stack([telling, powers.mean(), depth.mean(), likeness]).detach(), 0.02)
        config = self.config
        return telling + fooling + config.style_weight * (powers.mean() + depth.mean()) + config.distinctness * likeness

    def real_and_made(
        self, network: DistilledGenerator, batch: Batch
    ) -> tuple[DistilledGenerator, Tensor, Tensor, Tensor, Tensor]:
        """The generator with the real images' looks, both kinds of image standardised, and the made ones' errors."""
        pixels, cameras, maps, poses, normal, keys, _ = (each.to(self.losses.device) for each in batch)
        real, creases = to_neg1_pos1(pixels), to_neg1_pos1(maps)
        generator = network.with_looks(network.looks_of(real, cameras))
        styles, canvas = generator.styles_from(normal), generator.enlarged(self.side)
        palms = canvas.render(keyed_normal(keys, canvas.shape, keys.device), creases, styles)
        made, creases = (self.capture.crop(each, poses, network.spec.size) for each in (palms, creases))
        made = network.normalise(made)
        errors = generator.style_error(made, creases, styles), strangers_likeness(palms, cameras)
        return generator, network.normalise(real), made, *errors

    def _views(self, generator: DistilledGenerator, images: Tensor, draws: Tensor) -> list[Tensor]:
        """A random window, mirror and gain keep the critic from learning a few hundred photos by heart."""
        whitened = idct(dct(images) * (generator.spectrum + _QUIETEST).rsqrt())
        both = torch.cat([3 * images, whitened], dim=1) * (0.4 * draws[:, 3, None, None, None] - 0.2).exp()
        both = torch.where(draws[:, 4, None, None, None] < 0.5, both.flip(-1), both)
        log_size = math.log(_WINDOW) + 0.25 * draws[:, 2:3] - 0.15
        pose = torch.cat([(2 * draws[:, :2] - 1) * (1 - log_size.exp()), log_size, torch.zeros_like(log_size)], dim=1)
        window = resample_window(both, pose, round(_WINDOW * both.shape[-1]))
        features = self.features(window[:, : images.shape[1]]) if self.features else []
        return [window.contiguous(memory_format=torch.channels_last), *features]


def _fixed_features(name: str | None) -> tuple[FixedFeatures | None, list[int]]:
    if not name:
        return None, []
    timm = import_extra("timm", "features")
    source = f"local-dir:{folder}" if (folder := Path(name).expanduser()).is_dir() else f"hf-hub:{name}"
    with loading(f"features={name}"):
        network = timm.create_model(source, pretrained=True, features_only=True, out_indices=(1, 2, 3))
    return FixedFeatures(network), network.feature_info.channels()


class DistillationValidator(Validator):
    def __init__(self, task: DistillationTask, folder: Path) -> None:
        self.task, self.folder = task, folder

    def validate(self, network: DistilledGenerator, logger: Logger) -> dict[str, Any]:
        generator, real, made, *_ = self.task.real_and_made(network, self.task.make_batch(0, slice(0, 12)))
        grid = contact_sheet([list(to_bytes(generator.restore(row))) for row in (real, made)])
        logger.image("real, sample", grid)
        write_png(self.folder / "samples.png", grid)
        return dict(zip(_LOSSES, self.task.losses.tolist(), strict=True))
