"""The settings of the commands whose stages read them whole. Free of torch, so that they are checked at once."""

from dataclasses import dataclass
from typing import Any

from diffpalm.data.config import DataKeys, Source
from diffpalm.diffusion.config import Sharing, T
from diffpalm.errors import require, require_positive, require_range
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
    max_similarity: float | None
    avoid: str | None
    recogniser: str
    batch_size: int | None

    def __post_init__(self) -> None:
        Sharing(self.K, self.share, self.share_start)
        require_range("ids", self.ids, 1, 9_999_999)
        require_range("samples", self.samples, 1, 9_999)
        require_range("seed", self.seed, 0, 2**63 - 1)
        require_range("steps", self.steps, 2, T)
        require_positive("gamma", self.gamma)
        require_range("deform", self.deform, 0, 10)
        require(self.max_similarity is not None or not self.avoid, "avoid= needs max_similarity=, such as 0.5")
        if self.max_similarity is not None:
            require_range("max_similarity", self.max_similarity, -1, 1)
        if self.batch_size is not None:
            require_range("batch_size", self.batch_size, 1, 4096)
        super().__post_init__()


@dataclass
class AssessConfig(RuntimeConfig):
    data: Any
    naming: Any
    rotate: Any
    real: str | None
    identities: str | None
    unseen: str | None
    unseen_identities: str | None
    real_naming: str
    real_rotate: int
    baseline: str | None
    recogniser: str
    leak_recogniser: str
    threshold: float
    features: str
    realism_images: int
    show_real: bool

    def __post_init__(self) -> None:
        require(self.data, "set data= to the dataset to assess")
        for key in ("identities", "unseen", "unseen_identities"):
            require(self.real or not getattr(self, key), f"{key}= needs real=")
        require_range("threshold", self.threshold, -1, 1)
        require_range("realism_images", self.realism_images, 2, 10_000)
        self.sources()
        super().__post_init__()

    def sources(self) -> dict[str, list[Source]]:
        unseen = self.unseen or (self.real if self.unseen_identities else None)
        naming, rotate = (value[0] if isinstance(value, list) else value for value in (self.naming, self.rotate))
        keys = {
            "data": DataKeys(self.data, self.naming, None, "all", self.rotate),
            "real": DataKeys(self.real, self.real_naming, self.identities, "all", self.real_rotate),
            "unseen": DataKeys(unseen, self.real_naming, self.unseen_identities, "all", self.real_rotate),
            "baseline": DataKeys(self.baseline, naming, None, "all", rotate),
        }
        return {key: each.sources("test", key) for key, each in keys.items()}
