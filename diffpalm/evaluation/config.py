"""Settings of `evaluate` and `verify`, free of torch so that they are checked at once."""

from dataclasses import dataclass
from typing import Any, ClassVar

from diffpalm.artifacts.paths import BUNDLED
from diffpalm.config import inline
from diffpalm.data.config import DataKeys, pair_files
from diffpalm.errors import (
    COSINE,
    POSITIVE,
    SEED,
    require,
    require_choice,
    require_range,
    require_ranges,
)
from diffpalm.runtime.config import RuntimeConfig


@dataclass
class EvaluateConfig:
    out: str | None
    recogniser: str
    embeddings: str | None
    scores: str | None
    pairs: Any
    protocol: str
    allow_seen: bool
    disturb: bool
    resamples: int
    seed: int
    dataset: DataKeys = inline()
    runtime: RuntimeConfig = inline()

    def __post_init__(self) -> None:
        dataset, external = self.dataset, self.embeddings or self.scores
        given = [self.recogniser != BUNDLED, bool(self.embeddings), bool(self.scores)]
        require(sum(given) <= 1, "set only one of recogniser=, embeddings= and scores=")
        require(dataset.data or self.pairs or external, "set data= to a folder of test palms, or to a list file")
        require(dataset.data or not (dataset.identities or dataset.split != "all"), "identities= and split= need data=")
        require(not (self.disturb and external), "disturb= needs a recogniser, to embed the disturbed images")
        if pair_files(self.pairs, dataset.sources("test")):
            require(not external and self.protocol == "all", "pairs= excludes embeddings=, scores= and protocol=")
        require_choice("protocol", self.protocol, ("all", "cross_session"))
        require_ranges(self, resamples=(0, 100_000), seed=SEED)


@dataclass
class VerifyConfig:
    POSITIONAL: ClassVar[tuple[str, ...]] = ("probe", "gallery")

    out: str | None
    probe: str | None
    gallery: str | None
    naming: str
    kind: str
    rotate: int
    check_rois: bool
    landmarker: str | None
    recogniser: str
    far: float
    threshold: float | None
    top: int
    json: bool
    runtime: RuntimeConfig = inline()

    def __post_init__(self) -> None:
        require(self.probe and self.gallery, "give two images, or an image and a gallery folder")
        require_choice("rotate", self.rotate, (0, 90, 180, 270, -90))
        require_choice("kind", self.kind, ("auto", "roi", "photo"))
        require_ranges(self, far=POSITIVE, top=(1,), threshold=COSINE)
        require_range("far", self.far, 0, 1)
