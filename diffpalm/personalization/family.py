"""What the objectives need of a diffusion model."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from torch import Tensor, nn

from diffpalm.artifacts.lineage import Lineage


class Example(NamedTuple):
    clean: Tensor  # (C, H, W), in the space where the model diffuses
    condition: Any  # a crease map, or an encoded prompt
    embedding: Tensor | None  # of the stored image; None if nothing was detected in it


class Family(Protocol):
    network: nn.Module  # the denoiser, which gets the adapter
    targets: list[str]  # the ends of the names of its layers to adapt
    shape: tuple[int, int, int]  # of its images
    inputs: dict[str, Any]  # digests of the files that it loaded
    lineage: Lineage

    def prior_images(self, numbers: Sequence[int]) -> Iterator[np.ndarray]:
        """Strangers, as uint8 (C, H, W)."""

    def encode(self, image: Tensor, subject: str | int) -> tuple[Tensor, Any]:
        """An Example's first two fields. `subject` is an identity's name, or a prior image's number."""

    def diffusion_loss(self, examples: Sequence[Example], t: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The mean training loss, and the one-step estimates of the clean examples."""

    def decode(self, clean: Tensor) -> Tensor:
        """One estimate to an image (C, H, W) in [-1, 1], differentiably."""

    def embed(self, image: Tensor) -> Tensor | None:
        """The recogniser's embedding, differentiably, or None if there is nothing to recognise."""

    def sample(self, own: Sequence[Example], name: str, seed: int, samples: Sequence[int]) -> Iterator[np.ndarray]:
        """New uint8 (C, H, W) images of an identity, each a function of `seed` and its number."""
