"""Is this square of image a palm at all? A recogniser cannot say: any picture matches itself."""

from dataclasses import dataclass

from torch import Tensor, nn

from diffpalm.network import Network
from diffpalm.recognition.backbones import compact
from diffpalm.recognition.filters import blur_matrix, local_contrast


@dataclass
class PalmCheckSpec:
    size: int
    widths: list[int]


class PalmCheck(Network):
    spec: PalmCheckSpec
    blur: Tensor

    def __init__(self, spec: PalmCheckSpec) -> None:
        super().__init__()
        self.spec, self.shape = spec, (1, spec.size, spec.size)
        self.trunk = compact(1, spec.size, spec.widths, [1, 1, 2, 2], 0.0).trunk
        self.head = nn.Linear(spec.widths[-1], 1)
        self.register_buffer("blur", blur_matrix(spec.size, spec.size / 16), persistent=False)

    def heavy_parts(self) -> list[nn.Module]:
        return [self.trunk]

    def forward(self, images: Tensor) -> Tensor:
        """(B, 1, H, W) in [-1, 1] to the log odds (B,) that each is a palm."""
        return self.head(self.trunk(local_contrast(images, self.blur)).float().mean((2, 3)))[:, 0]
