"""Settings of `personalize`, free of torch so that it can check them at once."""

from dataclasses import dataclass
from typing import Any

from diffpalm.config import inline
from diffpalm.data.config import DataKeys
from diffpalm.errors import (
    POSITIVE,
    SEED,
    SHARE,
    require,
    require_choice,
    require_ranges,
)
from diffpalm.runtime.config import RuntimeConfig


@dataclass
class PersonalizeConfig:
    out: str | None
    shots: int | None
    samples: int
    seed: int
    objective: str
    family: dict[str, Any]
    recogniser: str
    prior_images: int
    rank: int
    steps: int
    lr: float
    weight_decay: float
    clip: float
    dataset: DataKeys = inline()
    runtime: RuntimeConfig = inline()

    def __post_init__(self) -> None:
        require(self.dataset.data, "set data= to a folder with a few images of each identity, or to a list file")
        require(len(self.dataset.sources("train")) == 1, "data= takes one dataset here")
        require_choice("objective", self.objective, ("dreambooth", "portraitbooth", "id_booth"))
        require_ranges(self, shots=(1,), samples=(1, 9_999), seed=SEED, prior_images=(1, 9_999), rank=(1, 256))
        require_ranges(self, steps=(0,), lr=POSITIVE, weight_decay=SHARE, clip=POSITIVE)
