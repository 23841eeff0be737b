"""From identities to palms (Fig. 4b)."""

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
from diffpalm.creases.deformation import FIELD_SIZE, KNOTS, Warp
from diffpalm.creases.priors import crease_sampler, uses_traced_palms
from diffpalm.data.folders import find_images
from diffpalm.data.images import read_image
from diffpalm.diffusion.config import GeneratorSpec
from diffpalm.diffusion.noise import SharedNoise
from diffpalm.diffusion.samplers import build_sampler
from diffpalm.errors import require
from diffpalm.generation.config import GenerateConfig
from diffpalm.pixels import fit_images, to_neg1_pos1
from diffpalm.runtime.device import Runtime
from diffpalm.runtime.seeding import derive_seed

Pair = tuple[int, int]  # (identity, sample), both from 1


class Synthesiser:
    def __init__(self, config: GenerateConfig, runtime: Runtime) -> None:
        self.config, self.runtime = config, runtime
        self.sampler = build_sampler(config.sampler, config.steps)
        stored = load_generator(config.generator)
        self.generator, self.lineage = stored.network.to(runtime.device), stored.lineage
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

        self.inputs["deformation_fit"] = None
        if config.deform:
            path = locate("deformation_fit", config.deformation_fit, DEFORMATIONS_FILE)
            self._fields = read_deformations(path, FIELD_SIZE)
            self.inputs["deformation_fit"] = digest_files([path])

    def crease_map(self, identity: int) -> np.ndarray:
        """uint8 (1, H, W)."""
        size = self.generator.spec.size
        return read_image(self.map_files[identity - 1], size, 1) if self.map_files else self._draw(identity, size)

    def batches(self, pairs: Iterable[Pair]) -> Iterator[tuple[list[Pair], Tensor]]:
        """The pairs a batch at a time, each batch with its (B, C, H, W) images in [-1, 1]."""
        todo, width = iter(pairs), 0
        while batch := list(itertools.islice(todo, self.batch_size)):
            width = max(width, len(batch))  # padding the last batch keeps one shape, so nothing is compiled twice
            yield batch, self._render(batch + batch[-1:] * (width - len(batch)))[: len(batch)]

    def _render(self, pairs: Sequence[Pair]) -> Tensor:
        config, device = self.config, self.runtime.device
        identities, samples = zip(*pairs, strict=True)
        maps = {identity: self.crease_map(identity) for identity in set(identities)}
        creases = to_neg1_pos1(np.stack([maps[identity] for identity in identities]), device)
        noise = SharedNoise(config.sharing, config.seed, identities, samples, self.generator.shape, device)
        if config.deform:
            streams = (np.random.default_rng(derive_seed(config.seed, *pair)) for pair in pairs)
            fields = np.stack([self._fields.sample(rng, config.deform) for rng in streams])
            warp = Warp(torch.from_numpy(fields).float().view(-1, 2, KNOTS, KNOTS).to(device), creases.shape[-1])
            creases, noise.warp = warp.images(creases), warp.noise
        looks = self.generator.draw_looks(noise, config.cameras and [camera - 1 for camera in config.cameras])
        images = self.sample(creases, noise, looks)
        require(torch.isfinite(images).all(), f"generator={config.generator} produced values that are not finite")
        return fit_images(images, self.shape)

    def sample(self, creases: Tensor, noise: SharedNoise, looks: Tensor) -> Tensor:
        generator = self.generator.with_looks(looks)
        return generator.restore(self.sampler(generator, creases, noise))


def best_batch_size(spec: GeneratorSpec, device: torch.device) -> int:
    """A CPU is fastest while the activations fit its cache, and a GPU wants all that fits its memory."""
    activations = spec.model.widths[0] * (spec.size // spec.model.patch) ** 2
    if device.type == "cuda":
        return min(512, max(1, torch.cuda.mem_get_info(device)[0] // (200 * activations)))
    return max(2, 2**20 * (1 if device.type == "cpu" else 4) // activations)
