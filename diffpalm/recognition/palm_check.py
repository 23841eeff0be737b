"""Is this square of image an upright palm ROI? A recogniser cannot say: any picture matches itself."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from diffpalm.network import Network
from diffpalm.recognition.backbones import compact
from diffpalm.recognition.filters import blur_matrix, local_contrast

# Classes 0 to 3 are palms, by the clockwise quarter turns that put their fingers up.
WHOLE_HAND, NO_PALM, BACK = 4, 5, 6
CLASSES = 7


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
        self.head = nn.Linear(spec.widths[-1], CLASSES)
        self.register_buffer("blur", blur_matrix(spec.size, spec.size / 16), persistent=False)

    def heavy_parts(self) -> list[nn.Module]:
        return [self.trunk]

    def forward(self, images: Tensor) -> Tensor:
        """(B, 1, H, W) in [-1, 1] to logits (B, CLASSES)."""
        return self.head(self.trunk(local_contrast(images, self.blur)).float().mean((2, 3)))

    @torch.no_grad()
    def probabilities(self, images: Tensor) -> Tensor:
        """(B, CLASSES), averaged over the four rotations of each image, so that no orientation is favoured."""
        views = [self(images.rot90(turns, (2, 3))).softmax(1) for turns in range(4)]
        unturned = [torch.cat([p[:, :4].roll(-turns, 1), p[:, 4:]], 1) for turns, p in enumerate(views)]
        return torch.stack(unturned).mean(0)
