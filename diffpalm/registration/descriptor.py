"""Dense local descriptors of skin."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from diffpalm.network import Network
from diffpalm.recognition.filters import blur, blur_matrix

SIDE = 128  # pixels
FINE, COARSE = 32, 16  # cells a side
_CONTRAST_SIGMA = 5.0
_NEIGHBOURHOOD = 1.5  # σ in cells
_GREY_LEVEL = 2 / 255


def blurred(maps: Tensor, sigma: float) -> Tensor:
    return blur(maps, blur_matrix(maps.shape[-1], maps.new_tensor(sigma)))


def skin_blurred(images: Tensor, skin: Tensor, sigma: float) -> Tensor:
    """A normalised convolution: what lies outside `skin` leaves no edge behind."""
    return blurred(images * skin, sigma) / (blurred(skin, sigma) + 1e-4)


def skin_detail(images: Tensor, skin: Tensor) -> Tensor:
    """Local contrast of (B, 1, H, W), and 0 outside `skin`."""
    detail = (images - skin_blurred(images, skin, _CONTRAST_SIGMA)) * skin
    variance = skin_blurred(detail.square(), skin, _CONTRAST_SIGMA) + (_GREY_LEVEL / 2) ** 2
    typical = ((variance.log() * skin).sum((1, 2, 3), True) / skin.sum((1, 2, 3), True).clamp_min(1)).exp()
    return detail * torch.rsqrt(variance + 0.3 * typical)


def convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    padding = (dilation * (kernel - 1) + 1 - stride) // 2
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


@dataclass
class DescriptorSpec:
    widths: list[int]  # at strides 2, 4 and 8
    fine_orders: list[int]  # of each pair of channels: see steering.py
    coarse_orders: list[int]


class Descriptor(Network):
    """Fine descriptors tell palms apart. Coarse ones see further and bear a misplacement, so they find the pose."""

    spec: DescriptorSpec
    fine_orders: Tensor
    coarse_orders: Tensor

    def __init__(self, spec: DescriptorSpec) -> None:
        super().__init__()
        self.spec, (first, second, third) = spec, spec.widths
        self.stem = nn.Sequential(convolution(1, first, 6, 2), convolution(first, second, 4, 2))
        self.body = nn.Sequential(convolution(second, second), convolution(second, second))
        self.context = nn.Sequential(convolution(second, third, 4, 2), convolution(third, third))
        self.fine = nn.Conv2d(second, 2 * len(spec.fine_orders), 3, padding=1)
        self.coarse = nn.Conv2d(third, 2 * len(spec.coarse_orders), 1)
        self.register_buffer("fine_orders", torch.tensor(spec.fine_orders).float(), persistent=False)
        self.register_buffer("coarse_orders", torch.tensor(spec.coarse_orders).float(), persistent=False)

    def heavy_parts(self) -> list[nn.Module]:
        return [self.stem, self.body, self.context, self.fine, self.coarse]

    def forward(self, detail: Tensor) -> tuple[Tensor, Tensor]:
        """From `skin_detail` (B, 1, SIDE, SIDE) to maps (B, C, FINE, FINE) and (B, D, COARSE, COARSE)."""
        features = self.stem(detail.contiguous(memory_format=torch.channels_last))
        features = features + self.body(features)
        return _finished(self.fine(features)), _finished(self.coarse(self.context(features)))


def _finished(maps: Tensor) -> Tensor:
    """Less what a cell shares with its neighbours, which would count many times over; and within the unit ball."""
    maps = maps.float().contiguous()
    maps = maps - blurred(maps, _NEIGHBOURHOOD)
    return maps * torch.rsqrt(1 + maps.square().sum(1, keepdim=True))
