"""Filling a dataset folder with new images of known identities, one adapter each."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from diffpalm.artifacts.records import Kind
from diffpalm.artifacts.weights import load_weights, save_weights
from diffpalm.config import configured
from diffpalm.data.datasets import Palms
from diffpalm.data.generated import DatasetFolder
from diffpalm.data.images import read_batches
from diffpalm.errors import require
from diffpalm.generation.config import GenerateConfig
from diffpalm.generation.writing import write_files, write_preview
from diffpalm.personalization.adapter import Adapter
from diffpalm.personalization.config import PersonalizeConfig
from diffpalm.personalization.family import Example, Family
from diffpalm.personalization.objectives import OBJECTIVES
from diffpalm.personalization.palms import PalmFamily
from diffpalm.personalization.stable_diffusion import StableDiffusionFamily
from diffpalm.pixels import to_neg1_pos1
from diffpalm.runtime.device import Runtime
from diffpalm.runtime.seeding import derive_seed

# A family takes (runtime, recogniser, sampling), then the keys of its file in configs/family/.
FAMILIES: dict[str, Callable[..., Family]] = {"palm": PalmFamily, "stable_diffusion": StableDiffusionFamily}


def _without_paths(options: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in options.items() if key not in ("generator", "model")}
    return {key: _without_paths(value) if isinstance(value, dict) else value for key, value in kept.items()}


class Personalizer:
    def __init__(self, config: PersonalizeConfig, palms: Palms, runtime: Runtime, sampling: GenerateConfig) -> None:
        self.config, self.palms, self.runtime, self.names = config, palms, runtime, palms.identities
        self._rows: list[list[int]] = [[] for _ in self.names]
        for row, index in enumerate(palms.classes()):
            self._rows[index].append(row)
        options = {key: value for key, value in config.family.items() if key != "recipe"}
        fixed = {"runtime": runtime, "recogniser": config.recogniser, "sampling": replace(sampling, seed=config.seed)}
        self.family = configured("family", FAMILIES, options, **fixed)()
        # Files count by their contents, which the family has digested, and not by their paths.
        self.inputs = self.family.inputs | {"family": _without_paths(options)}
        self.adapter = Adapter(self.family.network, self.family.targets, config.rank)
        runtime.accelerate(self.family.network)

    def check_images(self) -> None:
        """A bad file or a missing face fails now, not hours from now."""
        for identity, name in enumerate(self.names, 1):
            images = to_neg1_pos1(self._pixels(identity), self.runtime.device)
            require(
                not self._needs_embeddings or any(self.family.embed(image) is not None for image in images),
                f"the detector finds no face in any image of {name}, so objective={self.config.objective} cannot apply",
            )

    def fill(self, dataset: DatasetFolder) -> int:
        """Make this rank's share of what the folder lacks, and return how many adapters that took."""
        config, runtime = self.config, self.runtime
        numbers = range(1, len(self.names) + 1)
        lacking = runtime.on_main(lambda: [i for i in numbers if any(dataset.missing([i], config.samples))])
        untrained = runtime.on_main(lambda: {i for i in lacking if config.steps and not dataset.adapter(i).exists()})
        priors = self._prior_examples(dataset) if untrained else []
        mine = lacking[runtime.rank :: runtime.world]
        for identity in tqdm(mine, f"Personalizing ({runtime})", unit="identity", disable=not runtime.is_main):
            name, path = self.names[identity - 1], dataset.adapter(identity)
            seed = derive_seed(config.seed, identity, 0)
            own = [self._example(pixels, name) for pixels in self._pixels(identity)]
            if identity in untrained:
                recognised = self.adapter.fit(self.family, own, priors, config, seed, runtime.loss_scaler())
                path.parent.mkdir(exist_ok=True)
                record: dict[str, Any] = {"identity": name, "steps": config.steps, "identity_steps": recognised}
                save_weights(path, Kind.ADAPTER, self.adapter.weights, base=self.family.inputs, **record)
            elif config.steps:
                self.adapter.load(load_weights(path, Kind.ADAPTER)[0])
            samples = [sample for _, sample in dataset.missing([identity], config.samples)]
            images = zip(samples, self.family.sample(own, name, seed, samples), strict=True)
            write_files(dataset, ([(dataset.image(identity, sample), pixels)] for sample, pixels in images))
        return len(untrained.intersection(mine))

    def write_preview(self, dataset: DatasetFolder) -> None:
        """New images only: the folder may be shared more widely than the photos."""
        write_preview(dataset, range(1, len(self.names) + 1), self.config.samples, (self.family.shape[0], 128, 128))

    @property
    def _needs_embeddings(self) -> bool:
        return OBJECTIVES[self.config.objective].references > 0 and self.config.steps > 0

    def _pixels(self, identity: int) -> np.ndarray:
        channels, size, _ = self.family.shape
        return np.concatenate(list(self.palms.take(self._rows[identity - 1]).batches(size, channels)))

    @torch.no_grad()
    def _example(self, pixels: np.ndarray, subject: str | int) -> Example:
        image = to_neg1_pos1(pixels, self.runtime.device)
        embedding = self.family.embed(image) if self._needs_embeddings else None
        return Example(*self.family.encode(image, subject), embedding)

    def _prior_examples(self, dataset: DatasetFolder) -> Sequence[Example]:
        """Call it while the adapter is at its start, so that the base model makes them."""
        paths: list[Path] = [dataset.prior_image(number) for number in range(1, self.config.prior_images + 1)]

        def make() -> None:
            numbers = [number for number, path in enumerate(paths, 1) if not path.exists()]
            images = tqdm(self.family.prior_images(numbers), "Prior images", len(numbers), disable=not numbers)
            write_files(dataset, ([(paths[n - 1], pixels)] for n, pixels in zip(numbers, images, strict=True)))

        self.runtime.on_main(make)
        channels, size, _ = self.family.shape
        stored = (pixels for batch in read_batches(paths, size, channels) for pixels in batch)
        priors = [self._example(pixels, number) for number, pixels in enumerate(stored, 1)]
        require(
            OBJECTIVES[self.config.objective].references < 2 or any(prior.embedding is not None for prior in priors),
            f"the detector finds no face in any prior image, so objective={self.config.objective} has no negatives",
        )
        return priors
