"""Settings of `assess`, free of torch so that they are checked at once."""

from dataclasses import dataclass, replace
from typing import Any

from diffpalm.config import added, inline
from diffpalm.data.config import DataKeys, Source
from diffpalm.errors import COSINE, require, require_choice, require_ranges
from diffpalm.runtime.config import RuntimeConfig


@dataclass
class AssessConfig:
    out: str | None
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
    check_rois: bool
    split: str = added("all")
    runtime: RuntimeConfig = inline()

    def __post_init__(self) -> None:
        require(self.data, "set data= to the dataset to assess")
        for key in ("identities", "unseen", "unseen_identities"):
            require(self.real or not getattr(self, key), f"{key}= needs real=")
        require(self.real or self.split == "all", "split= selects from real=, so it needs that")
        require_choice("split", self.split, ("all", "train", "test"))
        require_ranges(self, threshold=COSINE, realism_images=(2, 10_000))
        self.sources()

    def sources(self) -> dict[str, list[Source]]:
        unseen = DataKeys(self.unseen, self.real_naming, self.unseen_identities, "all", self.real_rotate)
        real = DataKeys(self.real, self.real_naming, self.identities, self.split, self.real_rotate)
        if not self.unseen and self.unseen_identities:
            unseen = replace(unseen, data=self.real)
        elif not self.unseen and self.split != "all":
            unseen = replace(real, split="test" if self.split == "train" else "train")
        naming, rotate = (value[0] if isinstance(value, list) else value for value in (self.naming, self.rotate))
        keys = {
            "data": DataKeys(self.data, self.naming, rotate=self.rotate),
            "real": real,
            "unseen": unseen,
            "baseline": DataKeys(self.baseline, naming, rotate=rotate),
        }
        return {key: replace(each, check_rois=self.check_rois).sources("test", key) for key, each in keys.items()}
