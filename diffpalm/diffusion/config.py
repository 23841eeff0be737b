"""Settings of the diffusion model, free of torch so that commands can check them at once."""

from dataclasses import dataclass

from diffpalm.config import added
from diffpalm.errors import require, require_choice, require_range, require_ranges

T = 1000
NORM_GROUPS = 32
HEADS = 4


@dataclass
class UNetConfig:
    widths: list[int]
    blocks: int
    patch: int
    attention_levels: list[int]
    learned_variance: bool
    spectral: bool
    dropout: float

    def __post_init__(self) -> None:
        require(
            self.widths and all(0 < width <= 4096 and width % NORM_GROUPS == 0 for width in self.widths),
            f"model.widths must be multiples of {NORM_GROUPS} up to 4096, got {self.widths}",
        )
        require_ranges(self, "model.", blocks=(1, 32), patch=(1, 16), dropout=(0, 0.9))
        for level in self.attention_levels:
            require_range("model.attention_levels", level, 0, len(self.widths) - 1)
        require(not (self.spectral and self.learned_variance), "model.spectral excludes model.learned_variance")

    @property
    def stride(self) -> int:
        """Image sides must be multiples of this."""
        return self.patch * 2 ** (len(self.widths) - 1)


@dataclass
class GeneratorSpec:
    """All that is needed to rebuild a generator from its tensors."""

    model: UNetConfig
    size: int
    channels: int
    prediction: str
    stretch: bool = added(True)  # it learned images that were stretched over the full range
    cameras: int = added(0)  # or, if there are any, standardised images of this many cameras
    distilled: bool = added(False)  # it also has a student, which makes a palm in one pass

    def __post_init__(self) -> None:
        require_range("cameras", self.cameras, 0, 64)
        require(self.model.spectral or not self.cameras, "standardise=true needs model.spectral=true")
        require(self.cameras or not self.distilled, "distil needs a generator trained with standardise=true")
        require_range("size", self.size, 16, 1024)
        require(self.size % self.model.stride == 0, f"size must be a multiple of {self.model.stride}, got {self.size}")
        require_choice("channels", self.channels, (1, 3))
        require_choice("prediction", self.prediction, ("v", "eps"))
        require(self.prediction == "v" or not self.model.spectral, "prediction=eps needs model.spectral=false")


@dataclass(frozen=True)
class Sharing:
    """Which of the T steps use one noise for all samples of an identity."""

    K: int
    share: str = "last"
    share_start: bool = False

    def __post_init__(self) -> None:
        require_range("K", self.K, 0, T)
        require_choice("share", self.share, ("last", "first"))


# The network that the Diff-Palm authors released.
_OFFICIAL_UNET = UNetConfig([64, 64, 128, 192, 256], 2, 1, [], learned_variance=True, spectral=False, dropout=0.2)
OFFICIAL_SPEC = GeneratorSpec(_OFFICIAL_UNET, size=128, channels=3, prediction="eps")
