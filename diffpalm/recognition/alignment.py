"""Moving a palm towards a standard place, so that two badly cropped photos of it line up.

Soft keypoints follow the palm wherever it lies. They need no labels: two views of one palm, each shifted and scaled
by a known amount, must be sent to the same place.
"""

from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from diffpalm.recognition.filters import blur_matrix, local_contrast

_SIDE, _MARGIN = 64, 4
_KEYPOINTS = 16
_TRAINING_SHIFT, _TRAINING_LOG_SIZE = 0.25, 0.15
_PULL_TO_CENTRE = 0.15  # without it, any place would do as the standard one


def resample_window(
    images: Tensor, centre: Tensor, side: int, size: Tensor | float = 1, padding: str = "border"
) -> Tensor:
    """The windows at `centre` (B, 2) in images that span -1 to 1, `size` times as wide, as (side, side) images."""
    steps = (torch.arange(side, device=images.device) * 2 + 1 - side) / side
    x, y = (centre[..., None] + steps * (size[..., None] if isinstance(size, Tensor) else size)).unbind(1)
    grid = torch.stack([x[:, None].expand(-1, side, -1), y[..., None].expand(-1, -1, side)], dim=1)
    return F.grid_sample(images, grid.permute(0, 2, 3, 1), padding_mode=padding, align_corners=False)


class Aligner(nn.Module):
    blur: Tensor
    frozen = False

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs, kernel, stride, dilation in (
            (1, 16, 5, 2, 1),
            (16, 32, 3, 2, 1),
            *((32, 32, 3, 1, d) for d in (1, 2, 3)),
        ):
            conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2 * dilation, dilation, bias=False)
            layers += [conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
        self.trunk = nn.Sequential(*layers, nn.Conv2d(32, _KEYPOINTS, 1, bias=False))
        # It starts as the keypoints' mean.
        self.to_centre = nn.Parameter(torch.eye(2).repeat_interleave(_KEYPOINTS, dim=0) / _KEYPOINTS)
        self.offset = nn.Parameter(torch.zeros(2))
        self.register_buffer("blur", blur_matrix(_SIDE, 2.0), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        """(B, C, H, W) to where each palm lies (B, 2). An image and its mirror agree on that."""
        middle = self._thumbnails(images)[..., _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
        plain, mirrored = self._locate(torch.cat([middle, middle.flip(-1)])).unflatten(0, (2, -1))
        return (plain + torch.stack([-mirrored[:, 0], mirrored[:, 1]], dim=1)) / 2

    def freeze(self) -> None:
        self.frozen = True
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.frozen)

    def loss(self, images: Tensor, mates: Tensor) -> Tensor:
        """Row i of `mates` shows the palm of row i of `images`."""
        views = self._thumbnails(torch.cat([images, mates]))
        draws = 2 * torch.rand(len(views), 3, device=views.device) - 1
        shift, size = _TRAINING_SHIFT * draws[:, :2], (_TRAINING_LOG_SIZE * draws[:, 2:]).exp()
        views = resample_window(views, shift, _SIDE - 2 * _MARGIN, size * (1 - 2 * _MARGIN / _SIDE), "reflection")
        found = self._locate(views + 0.5 * torch.rand_like(views[..., :1, :1]) * torch.randn_like(views))
        places = shift + size * found  # in the image that was not moved
        disagreement = F.smooth_l1_loss(places[: len(images)], places[len(images) :], beta=0.03)
        return disagreement + _PULL_TO_CENTRE * F.smooth_l1_loss(places, torch.zeros_like(places), beta=0.1)

    def _thumbnails(self, images: Tensor) -> Tensor:
        return local_contrast(F.interpolate(images.mean(1, keepdim=True), _SIDE, mode="bilinear"), self.blur)

    def _locate(self, views: Tensor) -> Tensor:
        heat = self.trunk(views.contiguous(memory_format=torch.channels_last)).float()
        weights = heat.flatten(2).softmax(-1).unflatten(2, heat.shape[2:])
        places = torch.linspace(-1, 1, heat.shape[-1], device=heat.device)
        return torch.cat([weights.sum(2) @ places, weights.sum(3) @ places], dim=1) @ self.to_centre + self.offset
