"""Palms from Python."""

import operator
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from diffpalm.api.settings import as_keys
from diffpalm.artifacts.paths import BUNDLED
from diffpalm.composer import load_config
from diffpalm.errors import require, require_range
from diffpalm.generation.config import GenerateConfig
from diffpalm.generation.synthesis import Pair, Synthesiser
from diffpalm.pixels import to_bytes
from diffpalm.runtime.device import choose_runtime, own_precision

_ONLY_FOR_FOLDERS = {
    "generator",
    "out",
    "ids",
    "samples",
    "save_creases",
    "shard",
    "max_similarity",
    "avoid",
    "recogniser",
}


class PalmGenerator:
    """Synthesises palms. Identities and samples count from 1, and each is the image that `generate` writes for it."""

    def __init__(self, config: GenerateConfig) -> None:
        self._synthesiser = Synthesiser(config, choose_runtime(config.runtime))
        self._synthesiser.runtime.accelerate(self._synthesiser.network)

    def __reduce__(self) -> tuple[Any, ...]:
        return PalmGenerator, (self._synthesiser.config,)  # a DataLoader's workers load their own

    def creases(self, identities: int | Iterable[int]) -> Tensor:
        """uint8 (identities, 1, H, W), dark on white. A number n stands for identities 1 to n."""
        return torch.from_numpy(np.stack([self._synthesiser.crease_map(i) for i in self._numbers(identities)]))

    def generate(self, identities: int | Iterable[int], samples: int) -> Tensor:
        """uint8 (identities, samples, C, H, W) on the CPU. A number n stands for identities 1 to n."""
        require_range("samples", samples, 1)
        pairs = [(identity, sample) for identity in self._numbers(identities) for sample in range(1, samples + 1)]
        return self._render(pairs).unflatten(0, (-1, samples))

    @own_precision()
    def _render(self, pairs: Sequence[Pair]) -> Tensor:
        return torch.from_numpy(np.concatenate([to_bytes(images) for _, images in self._synthesiser.batches(pairs)]))

    def _numbers(self, identities: int | Iterable[int]) -> list[int]:
        listed = identities if isinstance(identities, Iterable) else range(1, identities + 1)
        numbers = list(map(operator.index, listed))
        require(numbers, "identities is empty")
        for number in (min(numbers), max(numbers)):
            require_range("an identity", number, 1, len(self._synthesiser.map_files) or 2**62)
        return numbers


class SyntheticPalms(Dataset[tuple[Any, int]]):
    """`ids` × `samples` palms, made on demand. An item is a (C, H, W) image from 0 to 1, and a label from 0."""

    def __init__(
        self, generator: PalmGenerator, ids: int, samples: int, transform: Callable[[Tensor], Any] | None = None
    ) -> None:
        generator._numbers([ids])
        require_range("samples", samples, 1)
        self.generator, self.ids, self.samples, self.transform = generator, ids, samples, transform

    def __len__(self) -> int:
        return self.ids * self.samples

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[tuple[Any, int]]:
        """A DataLoader asks for a whole batch here, which is then sampled together."""
        places = [divmod(range(len(self))[index], self.samples) for index in indices]
        images = self.generator._render([(label + 1, sample + 1) for label, sample in places]) / 255
        transformed = map(self.transform, images) if self.transform else images
        return [(image, label) for image, (label, _) in zip(transformed, places, strict=True)]


def load_generator(name: str | os.PathLike[str] = BUNDLED, **settings: Any) -> PalmGenerator:
    """`name` and `settings` are the keys of `generate`: for example K=200, gamma=0.5, prior="joint", seed=3."""
    keys = as_keys(settings, "generate", _ONLY_FOR_FOLDERS)
    return PalmGenerator(load_config("generate", GenerateConfig, keys, {"generator": os.fspath(name)}))
