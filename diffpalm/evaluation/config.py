"""Settings of `evaluate`, `verify` and `adapt`, free of torch so that they are checked at once."""

from dataclasses import dataclass
from typing import Any, ClassVar

from diffpalm.artifacts.paths import BUNDLED
from diffpalm.config import added, inline
from diffpalm.data.config import DataKeys, pair_files
from diffpalm.errors import (
    COSINE,
    SEED,
    require,
    require_choice,
    require_positive,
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
    matcher: str = added("cosine")
    shortlist: int | None = added(100_000)
    dataset: DataKeys = inline()
    runtime: RuntimeConfig = inline()

    def __post_init__(self) -> None:
        dataset, external = self.dataset, self.embeddings or self.scores
        given = [self.recogniser != BUNDLED, bool(self.embeddings), bool(self.scores)]
        require(sum(given) <= 1, "set only one of recogniser=, embeddings= and scores=")
        require_choice("matcher", self.matcher, ("cosine", "registered", "bocv"))
        alone = f"matcher={self.matcher} compares the images itself, with no recogniser=, embeddings= or scores="
        require(self.matcher == "cosine" or not any(given), alone)
        require(dataset.data or self.pairs or external, "set data= to a folder of test palms, or to a list file")
        require(dataset.data or not (dataset.identities or dataset.split != "all"), "identities= and split= need data=")
        require(not (self.disturb and external), "disturb= needs a recogniser, to embed the disturbed images")
        if pair_files(self.pairs, dataset.sources("test")):
            require(not external and self.protocol == "all", "pairs= excludes embeddings=, scores= and protocol=")
        require_choice("protocol", self.protocol, ("all", "cross_session"))
        require_ranges(self, resamples=(0, 100_000), seed=SEED, shortlist=(1,))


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
    far: float | None
    threshold: float | None
    top: int
    json: bool
    matcher: str = added("cosine")
    usual_fars: list[float] | None = added(None)
    shortlist: int = added(1000)
    runtime: RuntimeConfig = inline()

    def __post_init__(self) -> None:
        require(self.probe and self.gallery, "give two images, or an image and a gallery folder")
        require_choice("rotate", self.rotate, (0, 90, 180, 270, -90))
        require_choice("kind", self.kind, ("auto", "roi", "photo"))
        require_choice("matcher", self.matcher, ("auto", "registered", "cosine"))
        require_ranges(self, top=(1,), threshold=COSINE, shortlist=(1,))
        require(self.chosen_fars, "set far= or usual_fars=")
        for far in self.chosen_fars:
            require_positive("far", far)
            require_range("far", far, 0, 1)

    @property
    def chosen_matcher(self) -> str:
        """A threshold with no matcher is a cosine, as `evaluate` prints by default."""
        return self.matcher if self.matcher != "auto" else "registered" if self.threshold is None else "cosine"

    @property
    def chosen_fars(self) -> list[float]:
        return list(self.usual_fars or ()) if self.far is None else [self.far]


@dataclass
class AdaptConfig:
    out: str | None
    recogniser: str
    directions: int
    most_images: int
    dataset: DataKeys = inline()
    runtime: RuntimeConfig = inline()

    def __post_init__(self) -> None:
        require(self.dataset.data, "set data= to a folder of your camera's ROIs")
        require(not isinstance(self.dataset.data, list), "data= takes one dataset here")
        require_ranges(self, directions=(1, 4096), most_images=(30, 20_000))
