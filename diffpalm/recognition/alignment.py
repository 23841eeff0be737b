"""Moving a palm towards a standard pose, so that two badly cropped photos of it line up.

Soft keypoints follow the palm wherever it lies. They need no labels: two views of one palm, each relit and moved by
a known amount, must be sent to the same pose. A pose (B, 4) is that of a window in an image that spans -1 to 1: its
centre's x and y, the log of its size, and its turn in radians.
"""

from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from diffpalm.recognition.filters import blur_matrix, local_contrast

_SIDE, _MARGIN = 64, 4
_TRAINING_RANGES = (0.45, 0.45, 0.22, 0.35)
_BLOTCHES = ((64, 0.7), (32, 1.4))  # knots along a side, and the most of a view's deviation
_LEVER = 0.7  # about how far from the centre a pixel lies, and so how far scaling and turning move it
_PULL_TO_CENTRE = 0.08  # without it, any pose would do as the standard one


def _in_image(pose: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Where the window's points (B, H, W) lie."""
    across, down, log_size, turn = pose.T[..., None, None]
    cos, sin = log_size.exp() * turn.cos(), log_size.exp() * turn.sin()
    return across + cos * x - sin * y, down + sin * x + cos * y


def composed(outer: Tensor, inner: Tensor) -> Tensor:
    """The pose in an image of a window that has the pose `inner` in the window `outer`."""
    centre = _in_image(outer, *inner[:, :2].T[..., None, None])
    return torch.cat([torch.cat(centre, dim=1)[..., 0], outer[:, 2:] + inner[:, 2:]], dim=1)


def resample_window(images: Tensor, pose: Tensor, side: int, padding: str = "border") -> Tensor:
    steps = (torch.arange(side, device=images.device) * 2 + 1 - side) / side
    grid = torch.stack(_in_image(pose, steps, steps[:, None]), dim=1)
    return F.grid_sample(images, grid.permute(0, 2, 3, 1), padding_mode=padding, align_corners=False)


def _in_another_light(views: Tensor) -> Tensor:
    """Lines come out deeper or fainter, among grain and blotches. Only the main lines can then be relied on."""

    def field(knots: int) -> Tensor:
        return F.interpolate(torch.randn_like(views[..., :knots, :knots]), _SIDE, mode="bilinear")

    noisy = views * (0.4 * field(5)).exp()
    for knots, most in _BLOTCHES:
        noisy = noisy + most * torch.rand_like(views[..., :1, :1]).square() * field(knots)
    return noisy


class Aligner(nn.Module):
    blur: Tensor
    ranges: Tensor
    mirror: Tensor
    frozen = False

    def __init__(self, width: int, turns: bool) -> None:
        """Unless it `turns` and scales, it only shifts, and ignores the margin."""
        super().__init__()
        self.turns = turns
        layers: list[nn.Module] = []
        for inputs, outputs, kernel, stride, dilation in (
            (1, 16, 5, 2, 1),
            (16, width, 3, 2, 1),
            *((width, width, 3, 1, d) for d in (1, 2, 3)),
        ):
            conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2 * dilation, dilation, bias=False)
            layers += [conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
        keypoints, numbers = width // 2, 4 if turns else 2
        self.trunk = nn.Sequential(*layers, nn.Conv2d(width, keypoints, 1, bias=False))
        # The centre starts as the keypoints' mean.
        mean = torch.eye(2).repeat_interleave(keypoints, dim=0) / keypoints
        self.to_centre = nn.Parameter(torch.cat([mean, 0.02 * torch.randn(len(mean), numbers - 2)], dim=1))
        self.offset = nn.Parameter(torch.zeros(numbers))
        self.register_buffer("blur", blur_matrix(_SIDE, 2.0), persistent=False)
        self.register_buffer("ranges", torch.tensor(_TRAINING_RANGES) * (torch.arange(4) < numbers), persistent=False)
        self.register_buffer("mirror", torch.tensor([-1.0, 1, 1, -1]), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        """(B, C, H, W) to each palm's pose. An image and its mirror agree on that."""
        thumbnails = self._thumbnails(images)
        plain, mirrored = self._locate(torch.cat([thumbnails, thumbnails.flip(-1)])).unflatten(0, (2, -1))
        return (plain + self.mirror * mirrored) / 2

    def freeze(self) -> None:
        self.frozen = True
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.frozen)

    def loss(self, images: Tensor, mates: Tensor) -> Tensor:
        """Row i of `mates` shows the palm of row i of `images`, in the very same pose."""
        views = self._thumbnails(torch.cat([images, mates]))
        draws = torch.rand(len(views), 5, device=views.device)
        moves = self.ranges * (2 * draws[:, :4] - 1) * draws[:, 4:].sqrt()
        # Another palm fills what a move uncovers. Padding would give the move away, and a real crop has none.
        moved = resample_window(torch.cat([views, torch.ones_like(views[:, :1])], dim=1), moves, _SIDE, "zeros")
        others = resample_window(views.roll(1, 0), 0.3 * torch.randn_like(moves), _SIDE, "reflection")
        views = moved[:, :-1] + (1 - moved[:, -1:]) * others
        poses = composed(moves, self._locate(_in_another_light(views)))
        poses = torch.cat([poses[:, :2], _LEVER * poses[:, 2:]], dim=1)[:, : len(self.offset)]
        disagreement = F.smooth_l1_loss(poses[: len(images)], poses[len(images) :], beta=0.02)
        return disagreement + _PULL_TO_CENTRE * F.smooth_l1_loss(poses, torch.zeros_like(poses), beta=0.1)

    def _thumbnails(self, images: Tensor) -> Tensor:
        return local_contrast(F.interpolate(images.mean(1, keepdim=True), _SIDE, mode="bilinear"), self.blur)

    def _locate(self, thumbnails: Tensor) -> Tensor:
        if self.turns:
            seen = F.interpolate(thumbnails, _SIDE - 2 * _MARGIN, mode="bilinear")
            seen = seen * torch.rsqrt(seen.var((1, 2, 3), keepdim=True) + 1e-8)
        else:
            seen = thumbnails[..., _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
        heat = self.trunk(seen.contiguous(memory_format=torch.channels_last)).float()
        weights = heat.flatten(2).softmax(-1).unflatten(2, heat.shape[2:])
        places = torch.linspace(-1, 1, heat.shape[-1], device=heat.device)
        found = torch.cat([weights.sum(2) @ places, weights.sum(3) @ places], dim=1) @ self.to_centre + self.offset
        return F.pad(found, (0, 4 - len(self.offset)))
