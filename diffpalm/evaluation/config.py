"""Settings of the commands that match palms, free of torch so that they are checked at once."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from diffpalm.artifacts.paths import BUNDLED, GALLERY_SUFFIX
from diffpalm.config import added, inline
from diffpalm.data.config import DataKeys, Source, pair_files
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

UNTRAINED = ("registered", "compcode", "ordinal", "bocv")  # the matchers that need no recogniser


@dataclass
class EvaluateConfig:
    out: str | None
    recogniser: Any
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
    gallery: Any = added(None)
    save_scores: bool = added(False)
    dataset: DataKeys = inline()
    runtime: RuntimeConfig = inline()

    def __post_init__(self) -> None:
        dataset, external = self.dataset, self.embeddings or self.scores
        given = [self.recogniser != BUNDLED, bool(self.embeddings), bool(self.scores)]
        require(sum(given) <= 1, "set only one of recogniser=, embeddings= and scores=")
        require_choice("matcher", self.matcher, ("cosine", *UNTRAINED))
        alone = f"matcher={self.matcher} compares the images itself, with no recogniser=, embeddings= or scores="
        require(self.matcher == "cosine" or not any(given), alone)
        require(dataset.data or self.pairs or external, "set data= to a folder of test palms, or to a list file")
        require(dataset.data or not (dataset.identities or dataset.split != "all"), "identities= and split= need data=")
        require(not (self.disturb and external), "disturb= needs a recogniser, to embed the disturbed images")
        if pair_files(self.pairs, dataset.sources("test")):
            require(not external and self.protocol == "all", "pairs= excludes embeddings=, scores= and protocol=")
        require_choice("protocol", self.protocol, ("all", "cross_session", "identification"))
        require_ranges(self, resamples=(0, 100_000), seed=SEED, shortlist=(1,))
        names = self.recognisers
        require(names and len(set(names)) == len(names) and None not in names, "recogniser= must list distinct names")
        if self.gallery:
            require(dataset.data and not self.pairs, "gallery= needs the probes as data=, and excludes pairs=")
            require(len(self.galleries) == len(dataset.sources("test")), "gallery= needs one entry for each of data=")

    @property
    def recognisers(self) -> list[str]:
        listed = self.recogniser if isinstance(self.recogniser, list) else [self.recogniser]
        return [name and str(name) for name in listed] if self.matcher == "cosine" else [self.matcher]

    @property
    def galleries(self) -> list[Source]:
        """Named and chosen from as data= is."""
        return replace(self.dataset, data=self.gallery).sources("test", "gallery") if self.gallery else []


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
    mirror: bool | None = added(None)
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
        self.dataset.require_one()
        require_ranges(self, directions=(1, 4096), most_images=(30, 20_000))


@dataclass
class CalibrateConfig:
    out: str | None
    recogniser: str
    dataset: DataKeys = inline()
    runtime: RuntimeConfig = inline()

    def __post_init__(self) -> None:
        require(self.dataset.data, "set data= to ROIs of real palms that the recogniser was not trained on")
        self.dataset.require_one()


@dataclass
class EnrolConfig:
    POSITIONAL: ClassVar[tuple[str, ...]] = ("gallery", "add")

    gallery: str | None
    add: str | None
    identity: str | None
    remove: Any
    naming: str
    kind: str
    rotate: int
    check_rois: bool
    landmarker: str | None
    mirror: bool | None
    matcher: str
    recogniser: str
    runtime: RuntimeConfig = inline()

    def __post_init__(self) -> None:
        is_gallery = str(self.gallery).lower().endswith(GALLERY_SUFFIX)
        require(is_gallery, f"set gallery= to a file whose name ends in {GALLERY_SUFFIX}")
        require(self.add or not self.identity, "identity= names the palm in add=, which is not set")

    @property
    def removed(self) -> list[str]:
        return [] if self.remove is None else [*map(str, self.remove if type(self.remove) is list else [self.remove])]
