"""Settings of a recogniser, free of torch so that commands can check them at once."""

from dataclasses import dataclass
from typing import Any

from diffpalm.config import added, earlier_values
from diffpalm.errors import SHARE, require_choice, require_ranges

ORIENTATION_COUNTS = (1, 2, 4, 8)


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
    align_turn: bool = added(False)
    aligner_width: int = added(32)

    def __post_init__(self) -> None:
        require_ranges(self, size=(32, 512), align=SHARE, local_contrast=(0, 64), parts=(1, 16), part_size=(2, 1024))
        require_ranges(self, whiten=(0, 4096), aligner_width=(2, 512))
        require_choice("colour", self.colour, ("grey", "rgb"))
        if not self.align:  # the aligner's keys then play no part, and must not tell two runs apart
            vars(self).update(earlier_values(RecogniserSpec))
        require_choice("views", self.views, ORIENTATION_COUNTS)


@dataclass
class AugmentConfig:
    """Each kind of change is off unless it is set."""

    mirror: bool = False
    turn: float = 0
    shift: float = 0
    scale: float = 0
    warp: float = 0
    light: float = 0
    blur: float = 0
    noise: float = 0
    damage: float = 0
    rand_ops: int = 0
    rand_magnitude: int = 1

    def __post_init__(self) -> None:
        require_ranges(self, "augment.", turn=(0, 180), shift=SHARE, scale=SHARE, warp=SHARE, light=SHARE, noise=SHARE)
        require_ranges(self, "augment.", damage=SHARE, blur=(0, 16), rand_ops=(0, 16), rand_magnitude=(1, 30))
