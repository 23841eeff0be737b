"""The settings that fix which palms are generated, shared by `generate` and the Python API."""

from dataclasses import dataclass
from typing import Any

from diffpalm.diffusion.config import Sharing, T
from diffpalm.errors import require_positive, require_range
from diffpalm.runtime.config import RuntimeConfig


@dataclass
class GenerateConfig(RuntimeConfig):
    generator: str
    ids: int
    samples: int
    seed: int
    K: int
    share: str
    share_start: bool
    steps: int
    sampler: dict[str, Any]
    prior: dict[str, Any]
    gamma: float
    crease_fit: str
    creases: str | None
    deform: float
    deformation_fit: str
    save_creases: bool
    batch_size: int | None

    def __post_init__(self) -> None:
        Sharing(self.K, self.share, self.share_start)
        require_range("ids", self.ids, 1, 9_999_999)
        require_range("samples", self.samples, 1, 9_999)
        require_range("seed", self.seed, 0, 2**63 - 1)
        require_range("steps", self.steps, 2, T)
        require_positive("gamma", self.gamma)
        require_range("deform", self.deform, 0, 10)
        if self.batch_size is not None:
            require_range("batch_size", self.batch_size, 1, 4096)
        super().__post_init__()
