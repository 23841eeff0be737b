"""From identities to palms (Fig. 4b)."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from diffpalm.artifacts.files import digest_files
from diffpalm.artifacts.models import load_generator
from diffpalm.artifacts.paths import DEFORMATIONS_FILE, GENERATOR_FILE, PRIOR_FILE, locate
from diffpalm.artifacts.priors import read_deformations, read_fit
from diffpalm.artifacts.records import digest_named
from diffpalm.creases.deformation import FIELD_SIZE
from diffpalm.creases.priors import crease_sampler, uses_traced_palms
from diffpalm.data.folders import find_images
from diffpalm.data.images import read_image
from diffpalm.diffusion.config import GeneratorSpec
from diffpalm.diffusion.noise import SharedNoise
from diffpalm.diffusion.samplers import build_sampler
from diffpalm.diffusion.student import DistilledGenerator
from diffpalm.errors import require
from diffpalm.generation.capture import Capture, canvas_side, metered, without_green_highlights
from diffpalm.generation.config import GenerateConfig
from diffpalm.pixels import fit_images, to_neg1_pos1
from diffpalm.runtime.device import Runtime
from diffpalm.runtime.lookahead import map_ahead

Pair = tuple[int, int]  # (identity, sample), both from 1
_REPAYS_PROCESSES = 1000  # identities


class Synthesiser:
    def __init__(self, config: GenerateConfig, runtime: Runtime) -> None:
        self.config, self.runtime = config, runtime
        self.sampler = build_sampler(config.sampler, config.steps)
        stored = load_generator(config.generator)
        self.generator, self.lineage = stored.network.to(runtime.device), stored.lineage
        spec = self.generator.spec
        remedy = "set steps=4 or more, or run distil on it"
        require(config.steps > 1 or spec.distilled, f"generator={config.generator} has no one-pass student: {remedy}")
        self.network = self.generator.heavy_parts()[config.steps == 1]
        self.shape = (1 if config.colour == "grey" else self.generator.shape[0], *self.generator.shape[1:])
        for camera in config.cameras or ():
            known = self.generator.spec.cameras
            require(
                0 < camera <= known, f"cameras names {camera}, and generator={config.generator} tells {known} apart"
            )
        self.batch_size = config.batch_size or best_batch_size(self.generator.spec, runtime.device)
        # Each file that shapes the palms, by content. Keys that play no part are None.
        self.inputs: dict[str, Any] = {"generator": digest_named("generator", config.generator, GENERATOR_FILE)}

        self.map_files = find_images(Path(config.creases).expanduser()) if config.creases else []
        self.ids = len(self.map_files) or config.ids
        if self.map_files:
            self.inputs |= {"creases": digest_files(self.map_files), "prior": None, "gamma": None, "crease_fit": None}
            for identity, path in enumerate(self.map_files, 1):
                require(self.crease_map(identity).mean() > 127, f"{path} is mostly dark: draw creases on opaque white")
        else:
            path = locate("crease_fit", config.crease_fit, PRIOR_FILE)
            fit, traced = read_fit(path)
            self._draw = crease_sampler(config.prior, fit, config.gamma, config.seed)
            if uses_traced_palms(config.prior):
                self.lineage |= traced
            self.inputs["crease_fit"] = digest_named("crease_fit", config.crease_fit, PRIOR_FILE)

        self.capture = load_capture(config)
        bends = config.cupping and digest_files([locate("deformation_fit", config.deformation_fit, DEFORMATIONS_FILE)])
        self.inputs |= {"deform": config.cupping, "deformation_fit": bends or None}
        self.side = spec.size
        if config.capture or config.steps == 1:
            self.side = self.inputs["canvas"] = canvas_side(spec.size, spec.model.stride)
        self._canvas = self.generator.enlarged(self.side)
        self._recent_map = functools.lru_cache(2)(self.crease_map)  # an identity's samples span batches

    def crease_map(self, identity: int, side: int | None = None) -> np.ndarray:
        """uint8 (1, H, W). A larger `side` adds the margin."""
        size = self.generator.spec.size
        if not self.map_files:
            return self._draw(identity, size, side)
        margin = ((side or size) - size) // 2
        own = read_image(self.map_files[identity - 1], size, 1)
        return np.pad(own, [(0, 0), (margin, margin), (margin, margin)], "edge")  # lines run on

    def batches(self, pairs: Iterable[Pair]) -> Iterator[tuple[list[Pair], Tensor]]:
        """The pairs a batch at a time, each batch with its (B, C, H, W) images in [-1, 1].

        A batch is checked when the next is asked for, since that waits for the device. Keep nothing before then.
        """
        batches, width = map(list, itertools.batched(pairs, self.batch_size)), 0
        for batch, maps in map_ahead(lambda batch: (batch, self._canvas_maps([i for i, _ in batch])), batches):
            width = max(width, len(batch))  # padding the last batch keeps one shape, so nothing is compiled twice
            rows = [min(row, len(batch) - 1) for row in range(width)]
            images = self._render([batch[row] for row in rows], maps[rows])[: len(batch)]
            yield batch, images
            require(images.sum().isfinite(), f"generator={self.config.generator} produced values that are not finite")

    def _canvas_maps(self, identities: Sequence[int]) -> np.ndarray:
        """Each identity's is drawn once. One interpreter cannot draw as fast as a GPU renders."""
        distinct, rows = np.unique(identities, return_inverse=True)
        if self.map_files or self.runtime.device.type == "cpu" or self.ids < _REPAYS_PROCESSES:
            return np.stack([self._recent_map(identity, self.side) for identity in distinct.tolist()])[rows]
        import joblib

        workers = min(joblib.cpu_count() // self.runtime.world // 3 + 1, 8)
        jobs = (joblib.delayed(self._draw)(i, self.generator.spec.size, self.side) for i in distinct.tolist())
        return np.stack(joblib.Parallel(workers)(jobs))[rows]

    @torch.no_grad()
    def _render(self, pairs: Sequence[Pair], maps: np.ndarray) -> Tensor:
        config, device = self.config, self.runtime.device
        identities, samples = zip(*pairs, strict=True)
        creases = to_neg1_pos1(maps, device)
        noise = SharedNoise(config.sharing, config.seed, identities, samples, self._canvas.shape, device)
        looks = self.generator.draw_looks(noise, config.cameras and [camera - 1 for camera in config.cameras])
        generator, poses, size = self._canvas.with_looks(looks), self.capture.draw_poses(noise), self.shape[-1]
        if isinstance(generator, DistilledGenerator) and config.steps == 1:
            styles = generator.draw_styles(noise, min(1, config.capture))
            palms = generator.render(noise.at_once(generator.spectrum), creases, styles)
            crops = generator.normalise(self.capture.crop(palms, poses, size))  # as the critic saw them
            generator = generator.with_looks(generator.looks_in_style(styles))
        elif config.capture:
            crops = self.capture.crop(self.sampler(generator, creases, noise), poses, size)
        else:
            crops = self.sampler(generator, *self.capture.cupped(creases, noise))
        images = self.capture.photograph(generator.restore(crops), noise)
        images = without_green_highlights(images) if config.capture or config.steps == 1 else images
        return fit_images(images, self.shape)

    def sample(self, creases: Tensor, noise: SharedNoise, looks: Tensor) -> Tensor:
        generator = self.generator.with_looks(looks)
        return metered(generator.restore(self.sampler(generator, creases, noise)))


def load_capture(config: GenerateConfig) -> Capture:
    path = config.cupping and locate("deformation_fit", config.deformation_fit, DEFORMATIONS_FILE)
    return Capture(
        config.variation, config.capture, read_deformations(path, FIELD_SIZE) if path else None, config.cupping
    )


def best_batch_size(spec: GeneratorSpec, device: torch.device) -> int:
    """A CPU is fastest while the activations fit its cache, and a GPU wants all that fits its memory."""
    activations = spec.model.widths[0] * (spec.size // spec.model.patch) ** 2
    if device.type == "cuda":
        return min(512, max(1, torch.cuda.mem_get_info(device)[0] // (200 * activations)))
    return max(2, 2**20 * (1 if device.type == "cpu" else 4) // activations)
