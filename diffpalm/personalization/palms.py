"""Our palm generator as a model family. An identity's extracted creases take the place of a prompt."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from diffpalm.artifacts.paths import RECOGNISER_FILE
from diffpalm.artifacts.records import digest_named
from diffpalm.creases.extraction import crease_maps
from diffpalm.diffusion.config import Sharing, T
from diffpalm.diffusion.losses import diffusion_loss
from diffpalm.diffusion.noise import SharedNoise
from diffpalm.errors import require_range
from diffpalm.evaluation.embedding import ready_recogniser
from diffpalm.generation.config import GenerateConfig
from diffpalm.generation.synthesis import Synthesiser
from diffpalm.personalization.family import Example
from diffpalm.pixels import fit_images, to_bytes, to_grey, to_neg1_pos1
from diffpalm.runtime.device import Runtime


class PalmFamily:
    def __init__(
        self, runtime: Runtime, recogniser: str, sampling: GenerateConfig, generator: str, sampling_steps: int
    ) -> None:
        require_range("family.sampling_steps", sampling_steps, 2, T)
        sampling = replace(sampling, generator=generator, steps=sampling_steps, capture=0.0, cameras=None)
        self._synthesiser = Synthesiser(sampling, runtime)
        self._generator, self._device = self._synthesiser.generator.requires_grad_(False), runtime.device
        stored = ready_recogniser(recogniser, runtime)
        self._recogniser = stored.network.requires_grad_(False)
        self.network: nn.Module = self._generator.unet
        # The network has one attention block, at 8×8, so detail has to be learned in its convolutions.
        self.targets = ["conv1", "conv2", "qkv", "project"]
        self.shape = self._generator.shape
        self.lineage = self._synthesiser.lineage | stored.lineage
        self.inputs = self._synthesiser.inputs | {"recogniser": digest_named("recogniser", recogniser, RECOGNISER_FILE)}

    def prior_images(self, numbers: Sequence[int]) -> Iterator[np.ndarray]:
        for images in [to_bytes(each) for _, each in self._synthesiser.batches((number, 1) for number in numbers)]:
            yield from images

    def encode(self, image: Tensor, subject: str | int) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """The condition is the crease map and the look."""
        generator, is_prior = self._generator, isinstance(subject, int)
        creases = self._synthesiser.crease_map(int(subject)) if is_prior else crease_maps(to_grey(image[None]))[0, :1]
        # A generator with no looks makes its images as it learned them.
        clean = image if is_prior and not generator.spec.cameras else generator.normalise(image[None])[0]
        return clean, (to_neg1_pos1(creases, self._device), generator.looks_of(image[None])[0])

    def diffusion_loss(self, examples: Sequence[Example], t: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        (creases, looks), clean = _conditions(examples), torch.stack([example.clean for example in examples])
        return diffusion_loss(self._generator.with_looks(looks), clean, creases, t, noise)

    def decode(self, clean: Tensor) -> Tensor:
        return clean

    def embed(self, image: Tensor) -> Tensor:
        return self._recogniser.embed(fit_images(image[None], self._recogniser.shape))[0]

    def sample(self, own: Sequence[Example], name: str, seed: int, samples: Sequence[int]) -> Iterator[np.ndarray]:
        """The identity is in the creases and the adapter, so no noise is shared."""
        width = self._synthesiser.batch_size
        for batch in (samples[start : start + width] for start in range(0, len(samples), width)):
            creases, looks = _conditions([own[(sample - 1) % len(own)] for sample in batch])
            noise = SharedNoise(Sharing(0), seed, [0] * len(batch), batch, self.shape, self._device)
            yield from to_bytes(self._synthesiser.sample(creases, noise, looks))


def _conditions(examples: Sequence[Example]) -> list[Tensor]:
    return [torch.stack(column) for column in zip(*(example.condition for example in examples), strict=True)]
