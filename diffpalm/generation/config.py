"""Settings of `generate`, free of torch so that they are checked at once."""

from dataclasses import dataclass
from typing import Any

from diffpalm.config import added, inline
from diffpalm.diffusion.config import Sharing, T
from diffpalm.errors import COSINE, POSITIVE, SEED, SHARE, require, require_choice, require_ranges
from diffpalm.runtime.config import RuntimeConfig


@dataclass
class Variation:
    """How far one sample's capture strays at capture=1. configs/generate.yaml says what each key is."""

    shift: float
    turn: float
    scale: float
    tilt: float
    rough: float
    exposure: float
    shading: float
    white_balance: float
    line_depth: float
    relief: float
    blotches: float
    focus: float
    noise: float
    compression: float

    def __post_init__(self) -> None:
        require_ranges(self, "variation.", **dict.fromkeys(vars(self), SHARE) | {"turn": (0, 45), "focus": (0, 8)})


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
    deform: float | None
    variation: Variation
    deformation_fit: str
    save_creases: bool
    max_similarity: float | None
    avoid: str | None
    recogniser: str
    batch_size: int | None
    colour: str = added("auto")
    cameras: list[int] | None = added(None)
    capture: float = added(0.0)
    shard: int | None = added(None)
    sharing: Sharing = inline()
    runtime: RuntimeConfig = inline()

    def __post_init__(self) -> None:
        require_choice("colour", self.colour, ("auto", "grey"))
        require(self.cameras != [], "cameras is empty")
        require_ranges(self, ids=(1, 9_999_999), samples=(1, 9_999), seed=SEED, steps=(1, T), gamma=POSITIVE)
        require_ranges(self, capture=(0, 3), deform=(0, 10), max_similarity=COSINE, batch_size=(1, 4096), shard=(1,))
        require(self.max_similarity is not None or not self.avoid, "avoid= needs max_similarity=, such as 0.5")

    @property
    def cupping(self) -> float:
        return self.capture if self.deform is None else self.deform
