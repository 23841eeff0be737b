"""Moving a palm towards a standard place, so that two badly cropped photos of it line up.

Soft keypoints follow the palm wherever it lies. They need no labels: two views of one palm, each shifted and scaled
by a known amount, must be sent to the same place.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from diffpalm.recognition.filters import blur_matrix, local_contrast

POSE = 3  # the window's centre (x, y) in an image 2 wide, and the log of its size
_SIDE, _MARGIN = 64, 4
_KEYPOINTS = 16
_TRAINING_RANGE = (0.25, 0.25, 0.15)
_PULL_TO_CENTRE = 0.15  # without it, any place would do as the standard one


def look_through(images: Tensor, pose: Tensor, side: int, extent: float = 1, padding: str = "border") -> Tensor:
    """The window at `pose`, as a (side, side) image."""
    steps = (torch.arange(side, device=images.device) * 2 + 1 - side) * (extent / side)
    square = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1)
    grid = torch.addcmul(pose[:, None, None, :2], square, pose[:, None, None, 2:].exp())
    return F.grid_sample(images, grid, padding_mode=padding, align_corners=False)


class Aligner(nn.Module):
    blur: Tensor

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
        self.to_pose = nn.Parameter(torch.eye(2, POSE).repeat_interleave(_KEYPOINTS, dim=0) / _KEYPOINTS)
        self.offset = nn.Parameter(torch.zeros(POSE))
        self.register_buffer("blur", blur_matrix(_SIDE, 2.0), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        """(B, C, H, W) to poses (B, 3), on which an image and its mirror agree."""
        middle = self._thumbnails(images)[..., _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
        plain, mirrored = self._locate(torch.cat([middle, middle.flip(-1)])).unflatten(0, (2, -1))
        return (plain + mirrored * mirrored.new_tensor([-1, 1, 1])) / 2

    def loss(self, images: Tensor, mates: Tensor) -> Tensor:
        """Row i of `mates` shows the palm of row i of `images`."""
        views = self._thumbnails(torch.cat([images, mates]))
        moved = (2 * torch.rand(len(views), POSE, device=views.device) - 1) * views.new_tensor(_TRAINING_RANGE)
        views = look_through(views, moved, _SIDE - 2 * _MARGIN, 1 - 2 * _MARGIN / _SIDE, "reflection")
        found = self._locate(views + 0.5 * torch.rand_like(views[..., :1, :1]) * torch.randn_like(views))
        # Where each window lies in the image that was not moved.
        places = moved + torch.cat([found[:, :2] * moved[:, 2:].exp(), found[:, 2:]], dim=1)
        disagreement = F.smooth_l1_loss(*places.chunk(2), beta=0.03)
        return disagreement + _PULL_TO_CENTRE * F.smooth_l1_loss(places, torch.zeros_like(places), beta=0.1)

    def _thumbnails(self, images: Tensor) -> Tensor:
        return local_contrast(F.interpolate(images.mean(1, keepdim=True), _SIDE, mode="bilinear"), self.blur)

    def _locate(self, views: Tensor) -> Tensor:
        heat = self.trunk(views.contiguous(memory_format=torch.channels_last)).float()
        weights = heat.flatten(2).softmax(-1).unflatten(2, heat.shape[2:])
        places = torch.linspace(-1, 1, heat.shape[-1], device=heat.device)
        return torch.cat([weights.sum(2) @ places, weights.sum(3) @ places], dim=1) @ self.to_pose + self.offset
