"""Settings of `personalize`, free of torch so that it can check them at once."""

from dataclasses import dataclass
from typing import Any

from diffpalm.data.config import DataConfig
from diffpalm.errors import require, require_choice, require_positive, require_range
from diffpalm.runtime.config import RuntimeConfig


@dataclass
class PersonalizeConfig(DataConfig, RuntimeConfig):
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

    def __post_init__(self) -> None:
        require(self.data, "set data= to a folder with a few images of each identity, or to a list file")
        require(len(self.sources("train")) == 1, "data= takes one dataset here")
        require_choice("objective", self.objective, ("dreambooth", "portraitbooth", "id_booth"))
        if self.shots is not None:
            require_range("shots", self.shots, 1)
        require_range("samples", self.samples, 1, 9_999)
        require_range("seed", self.seed, 0, 2**63 - 1)
        require_range("prior_images", self.prior_images, 1, 9_999)
        require_range("rank", self.rank, 1, 256)
        require_range("steps", self.steps, 0)
        require_positive("lr", self.lr)
        require_range("weight_decay", self.weight_decay, 0, 1)
        require_positive("clip", self.clip)
        super().__post_init__()
