"""Settings of the commands that fit something, free of torch so that they are checked at once."""

from dataclasses import dataclass
from typing import Any

from diffpalm.config import added, inline
from diffpalm.data.config import DataKeys
from diffpalm.diffusion.config import GeneratorSpec, UNetConfig
from diffpalm.errors import (
    POSITIVE,
    SEED,
    SHARE,
    require,
    require_choice,
    require_positive,
    require_range,
    require_ranges,
)
from diffpalm.recognition.config import ORIENTATION_COUNTS, AugmentConfig, RecogniserSpec
from diffpalm.runtime.config import RuntimeConfig


@dataclass
class LoopConfig:
    seed: int
    minutes: float | None
    batch_size: int
    micro_batch: int | None
    optimizer: str
    lr: float
    weight_decay: float
    warmup: float
    cooldown: float
    lr_drops: list[float]
    clip: float | None
    ema: float
    save_minutes: float
    cache: str | None = added(None)

    def __post_init__(self) -> None:
        require_ranges(self, seed=SEED, batch_size=(1, 65_536), minutes=POSITIVE, micro_batch=POSITIVE, lr=POSITIVE)
        require_ranges(self, clip=POSITIVE, weight_decay=SHARE, warmup=SHARE, cooldown=SHARE, ema=SHARE)
        require_ranges(self, save_minutes=(0,))
        require_choice("optimizer", self.optimizer, ("adamw", "muon", "sgd"))
        for drop in self.lr_drops:
            require_range("lr_drops", drop, 0, 1)


@dataclass
class DenoisingConfig:
    """The generator to build, and what it is shown in training."""

    model: UNetConfig
    size: int
    colour: str
    prediction: str
    stretch: bool
    zoom: list[float]
    mirror: bool
    crease_dropout: float
    sparse_creases: float
    time_bias: float
    standardise: bool | None = added(None)

    def __post_init__(self) -> None:
        require_choice("colour", self.colour, ("auto", "grey", "rgb"))
        GeneratorSpec(self.model, self.size, 1, self.prediction)
        require(len(self.zoom) == 2 and 1 <= self.zoom[0] <= self.zoom[1] <= 4, "zoom must be [low, high], from 1 to 4")
        require_ranges(self, crease_dropout=SHARE, sparse_creases=SHARE, time_bias=(0.1, 10))


@dataclass
class MarginConfig:
    """The classification task that a recogniser learns from."""

    loss: str
    margin: float
    logit_scale: float
    margin_warmup: float
    sampled_classes: int
    orientations: int
    augment: AugmentConfig
    patience: int | None

    def __post_init__(self) -> None:
        require_choice("loss", self.loss, ("arcface", "cosface"))
        require_ranges(self, margin=(0, 1.5), logit_scale=POSITIVE, margin_warmup=SHARE, sampled_classes=(2,))
        require_ranges(self, patience=(1,))
        require_choice("orientations", self.orientations, ORIENTATION_COUNTS)
        require(self.orientations == 1 or not self.augment.mirror, "augment.mirror needs orientations=1")


@dataclass
class FitCreasesConfig:
    out: str | None
    labels: str | None
    outlier_fence: float | None
    dataset: DataKeys = inline()

    def __post_init__(self) -> None:
        require(self.dataset.data or self.labels, "set data= to palm ROIs, or labels= to a JSON file or LabelMe folder")
        if self.outlier_fence is not None:
            require_positive("outlier_fence", self.outlier_fence)


@dataclass
class TrainDiffusionConfig:
    out: str | None
    held_out: float
    init: str | None
    steps: int
    dataset: DataKeys = inline()
    denoising: DenoisingConfig = inline()
    loop: LoopConfig = inline()
    runtime: RuntimeConfig = inline()

    def __post_init__(self) -> None:
        require(self.dataset.data, "set data= to a folder of palm images, or to a list file")
        require_ranges(self, held_out=(0, 0.5), steps=(1,))


@dataclass
class DistilConfig:
    out: str | None
    generator: str | None
    features: str | None
    style_weight: float
    fidelity: float
    distinctness: float
    steps: int
    dataset: DataKeys = inline()
    loop: LoopConfig = inline()
    runtime: RuntimeConfig = inline()

    def __post_init__(self) -> None:
        require(self.generator, "set generator= to bundled, or to an output folder of train_diffusion")
        require(self.dataset.data, "set data= to the palm images that it should imitate")
        require_ranges(self, style_weight=POSITIVE, fidelity=SHARE, distinctness=(0,), steps=(1,))


@dataclass
class TrainRecogConfig:
    out: str | None
    held_out: float
    validation: DataKeys
    pairs: Any
    init: str | None
    init_lr_factor: float
    epochs: float
    steps: int | None
    aligner: str | None = added(None)
    dataset: DataKeys = inline()
    spec: RecogniserSpec = inline()
    classification: MarginConfig = inline()
    loop: LoopConfig = inline()
    runtime: RuntimeConfig = inline()

    def __post_init__(self) -> None:
        require_ranges(self, held_out=(0, 0.5), init_lr_factor=POSITIVE, epochs=POSITIVE, steps=(1,))
        require(self.spec.align or not self.aligner, "aligner= needs align= above 0, such as 0.8")
