"""Which pixels of an ROI show skin, and not a mask, a border, a stamp or a clipped highlight."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from diffpalm.network import Network
from diffpalm.registration.descriptor import convolution, skin_blurred, skin_detail

_SURE = 1.0  # a logit: at 0 it takes some deep creases for strokes
_CLIPPED = 0.995


@dataclass
class SkinMaskSpec:
    widths: list[int]  # at strides 2, 4 and 8


class SkinMask(Network):
    """A small U-Net."""

    spec: SkinMaskSpec

    def __init__(self, spec: SkinMaskSpec) -> None:
        super().__init__()
        self.spec, (first, second, third) = spec, spec.widths
        self.stem = convolution(2, first, 4, 2)
        self.down = convolution(first, second, 4, 2)
        self.context = nn.Sequential(
            convolution(second, third, 4, 2),
            convolution(third, third, dilation=2),
            convolution(third, third, dilation=4),
            nn.Conv2d(third, second, 1),
        )
        self.up = nn.Sequential(convolution(second, second), nn.Conv2d(second, first, 1))
        self.head = nn.Conv2d(first, 1, 1)

    def heavy_parts(self) -> list[nn.Module]:
        return [self.stem, self.down, self.context, self.up, self.head]

    def forward(self, images: Tensor) -> Tensor:
        """(B, 1, H, W) in [-1, 1] to the logit (B, 1, H / 2, W / 2) that something other than skin is there."""
        inputs = torch.cat([images, skin_detail(images, torch.ones_like(images))], dim=1)
        near = self.stem(inputs.contiguous(memory_format=torch.channels_last))
        far = self.down(near)
        far = far + F.interpolate(self.context(far), scale_factor=2)
        return self.head(F.relu(near + F.interpolate(self.up(far), scale_factor=2))).float()

    def skin(self, images: Tensor) -> Tensor:
        """1 or 0 for each pixel. The margin takes in the soft edge of what hides the skin."""
        hidden = F.max_pool2d((self(images) > _SURE).float(), 3, 1, 1)
        black = 1 - F.max_pool2d((images > -_CLIPPED).float(), 3, 1, 1)  # it can take thin bars for creases
        return (1 - F.interpolate(hidden, scale_factor=2)) * (1 - F.max_pool2d(black, 5, 1, 2)) * (images < _CLIPPED)


def painted_over(images: Tensor, skin: Tensor) -> Tensor:
    """With the shade of the nearest skin wherever there is none."""
    shade = (images * skin).sum((1, 2, 3), True) / skin.sum((1, 2, 3), True).clamp_min(1)
    for sigma in (12, 3):
        shade = shade + skin_blurred(images - shade, skin, sigma)
    return torch.lerp(shade, images, skin)
