"""Settings of a recogniser, free of torch so that commands can check them at once."""

from dataclasses import dataclass
from typing import Any

from diffpalm.config import CommandConfig
from diffpalm.errors import require, require_choice, require_positive, require_range

_ORIENTATION_COUNTS = (1, 2, 4, 8)


@dataclass
class RecogniserSpec:
    """All that is needed to rebuild a recogniser from its tensors."""

    backbone: dict[str, Any]
    size: int
    colour: str
    align: float
    local_contrast: float
    parts: int
    part_size: int
    views: int
    whiten: int
    quality_head: bool

    def __post_init__(self) -> None:
        require_range("size", self.size, 32, 512)
        require_choice("colour", self.colour, ("grey", "rgb"))
        require_range("align", self.align, 0, 1)
        require_range("local_contrast", self.local_contrast, 0, 64)
        require_range("parts", self.parts, 1, 16)
        require_range("part_size", self.part_size, 2, 1024)
        require_choice("views", self.views, _ORIENTATION_COUNTS)
        require_range("whiten", self.whiten, 0, 4096)


@dataclass
class AugmentConfig:
    mirror: bool
    turn: float
    shift: float
    scale: float
    warp: float
    light: float
    blur: float
    noise: float
    damage: float
    rand_ops: int
    rand_magnitude: int

    def __post_init__(self) -> None:
        require_range("augment.turn", self.turn, 0, 180)
        for key in ("shift", "scale", "warp", "light", "noise", "damage"):
            require_range(f"augment.{key}", getattr(self, key), 0, 1)
        require_range("augment.blur", self.blur, 0, 16)
        require_range("augment.rand_ops", self.rand_ops, 0, 16)
        require_range("augment.rand_magnitude", self.rand_magnitude, 1, 30)


@dataclass
class MarginConfig(CommandConfig):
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
        require_range("margin", self.margin, 0, 1.5)
        require_positive("logit_scale", self.logit_scale)
        require_range("margin_warmup", self.margin_warmup, 0, 1)
        require_range("sampled_classes", self.sampled_classes, 2)
        require_choice("orientations", self.orientations, _ORIENTATION_COUNTS)
        require(self.orientations == 1 or not self.augment.mirror, "augment.mirror needs orientations=1")
        if self.patience is not None:
            require_range("patience", self.patience, 1)
        super().__post_init__()
