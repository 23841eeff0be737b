"""Settings of `generate`, free of torch so that they are checked at once."""

from dataclasses import dataclass
from typing import Any

from diffpalm.config import added, inline
from diffpalm.diffusion.config import Sharing, T
from diffpalm.errors import COSINE, POSITIVE, SEED, require, require_choice, require_ranges
from diffpalm.runtime.config import RuntimeConfig


@dataclass
class GenerateConfig:
    out: str | None
    generator: str
    ids: int
    samples: int
    seed: int
    steps: int
    sampler: dict[str, Any]
    prior: dict[str, Any]
    gamma: float
    crease_fit: str
    creases: str | None
    deform: float
    deformation_fit: str
    save_creases: bool
    max_similarity: float | None
    avoid: str | None
    recogniser: str
    batch_size: int | None
    colour: str = added("auto")
    cameras: list[int] | None = added(None)
    sharing: Sharing = inline()
    runtime: RuntimeConfig = inline()

    def __post_init__(self) -> None:
        require_choice("colour", self.colour, ("auto", "grey"))
        require(self.cameras != [], "cameras is empty")
        require_ranges(self, ids=(1, 9_999_999), samples=(1, 9_999), seed=SEED, steps=(2, T), gamma=POSITIVE)
        require_ranges(self, deform=(0, 10), max_similarity=COSINE, batch_size=(1, 4096))
        require(self.max_similarity is not None or not self.avoid, "avoid= needs max_similarity=, such as 0.5")
