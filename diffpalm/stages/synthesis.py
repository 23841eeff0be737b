"""From identities to palms (Fig. 4b): in memory, and streamed into a dataset folder."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from diffpalm.data.generated import PREVIEW, DatasetFolder, write_files
from diffpalm.data.images import read_image, write_png
from diffpalm.data.pixels import to_bytes, to_unit
from diffpalm.diffusion.config import GeneratorSpec, Sharing
from diffpalm.diffusion.generator import Generator
from diffpalm.diffusion.noise import SharedNoise
from diffpalm.errors import require
from diffpalm.report.sheets import contact_sheet
from diffpalm.runtime.device import Runtime

CreaseSource = Callable[[int, int], np.ndarray]  # (identity, size) to a uint8 (1, size, size) map


def creases_from_files(paths: Sequence[Path]) -> CreaseSource:
    def read(identity: int, size: int) -> np.ndarray:
        crease_map = read_image(paths[identity - 1], size, 1)
        require(crease_map.mean() > 127, f"{paths[identity - 1]} is mostly dark: draw creases dark on opaque white")
        return crease_map

    return read


@dataclass
class Synthesiser:
    generator: Generator
    creases: CreaseSource
    sampler: Callable[[Generator, Tensor, SharedNoise], Tensor]
    sharing: Sharing
    seed: int
    runtime: Runtime

    def crease_map(self, identity: int) -> np.ndarray:
        return self.creases(identity, self.generator.spec.size)

    def render(self, pairs: Sequence[tuple[int, int]]) -> np.ndarray:
        """The uint8 (B, C, H, W) images for these (identity, sample) pairs."""
        identities, samples = zip(*pairs, strict=True)
        maps = {identity: self.crease_map(identity) for identity in set(identities)}
        creases = to_unit(np.stack([maps[identity] for identity in identities]), self.runtime.device)
        noise = SharedNoise(self.sharing, self.seed, identities, samples, self.generator.shape, self.runtime.device)
        images = self.sampler(self.generator, creases, noise)
        require(torch.isfinite(images).all(), "generator= produced values that are not finite")
        return to_bytes(images)

    def fill(
        self, dataset: DatasetFolder, ids: int, samples: int, steps: int, batch_size: int | None, save_creases: bool
    ) -> int:
        """Make this rank's share of the images that the folder lacks, and return how many those were."""
        runtime = self.runtime
        mine = range(1 + runtime.rank, ids + 1, runtime.world)
        count = sum(1 for _ in dataset.missing(mine, samples))
        batch_size = max(1, min(batch_size or best_batch_size(self.generator.spec, runtime.device), count))
        self.generator.to(runtime.device)
        runtime.accelerate(self.generator.unet, passes=count * steps * runtime.world)

        def batches() -> Iterator[list[tuple[Path, np.ndarray]]]:
            todo = dataset.missing(mine, samples)
            with tqdm(
                desc=f"Generating ({runtime})",
                total=count,
                unit="image",
                disable=not runtime.is_main or not count,
                mininterval=1,
            ) as bar:
                while pairs := list(itertools.islice(todo, batch_size)):
                    # Padding the last batch keeps one shape, so nothing is compiled twice.
                    images = self.render(pairs + pairs[-1:] * (batch_size - len(pairs)))
                    yield [(dataset.image(*pair), image) for pair, image in zip(pairs, images, strict=False)]
                    bar.update(len(pairs))

        write_files(batches())
        if save_creases:
            write_files([(dataset.creases(i), self.crease_map(i))] for i in mine if not dataset.creases(i).exists())
        return count

    def write_preview(self, dataset: DatasetFolder, ids: int, samples: int) -> None:
        channels, size, _ = self.generator.shape
        rows = [
            [
                self.crease_map(i),
                *(read_image(dataset.image(i, j), size, channels) for j in range(1, min(samples, 8) + 1)),
            ]
            for i in range(1, min(ids, 8) + 1)
        ]
        write_png(dataset.root / PREVIEW, contact_sheet(rows))


def best_batch_size(spec: GeneratorSpec, device: torch.device) -> int:
    """A CPU is fastest while the activations fit its cache, and a GPU wants all that fits its memory."""
    activations = spec.model.widths[0] * (spec.size // spec.model.patch) ** 2
    if device.type == "cuda":
        return min(512, max(1, torch.cuda.mem_get_info(device)[0] // (200 * activations)))
    return max(2, 2**20 * (1 if device.type == "cpu" else 4) // activations)
