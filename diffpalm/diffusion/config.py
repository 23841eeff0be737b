"""Settings of the diffusion model, free of torch so that commands can check them at once."""

from dataclasses import dataclass

from diffpalm.config import CommandConfig
from diffpalm.errors import require, require_choice, require_range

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
        require_range("model.blocks", self.blocks, 1, 32)
        require_range("model.patch", self.patch, 1, 16)
        require_range("model.dropout", self.dropout, 0, 0.9)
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

    def __post_init__(self) -> None:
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


@dataclass
class DenoisingConfig(CommandConfig):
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

    def __post_init__(self) -> None:
        require_choice("colour", self.colour, ("auto", "grey", "rgb"))
        GeneratorSpec(self.model, self.size, 1, self.prediction)
        require(len(self.zoom) == 2 and 1 <= self.zoom[0] <= self.zoom[1] <= 4, "zoom must be [low, high], from 1 to 4")
        require_range("crease_dropout", self.crease_dropout, 0, 1)
        require_range("sparse_creases", self.sparse_creases, 0, 1)
        require_range("time_bias", self.time_bias, 0.1, 10)
        super().__post_init__()
