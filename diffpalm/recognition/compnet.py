"""CompNet (Liang et al., 2021): learnable Gabor filters at three scales, which compete for each place."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

ORIENTATIONS, BRANCH_WIDTH = 9, 12
SCALES = ((35, 1.0), (17, 0.5), (7, 0.25))  # a filter's side, and its size against the largest
_STRIDE = 3


def branch_side(size: int, kernel: int) -> int:
    return ((size - kernel) // _STRIDE + 1 - 4) // 2


class GaborBranch(nn.Module):
    def __init__(self, kernel: int, ratio: float) -> None:
        super().__init__()
        self.kernel = kernel
        self.sigma, self.frequency, self.aspect = (
            nn.Parameter(torch.tensor(x)) for x in (9.2 * ratio, 0.057 / ratio, 2.0)
        )
        self.scale, self.bias = nn.Parameter(torch.ones(())), nn.Parameter(torch.zeros(()))
        self.convolutions = nn.Sequential(
            nn.Conv2d(ORIENTATIONS, 32, 5), nn.MaxPool2d(2), nn.Conv2d(32, BRANCH_WIDTH, 1)
        )

    def filters(self) -> Tensor:
        """(ORIENTATIONS, 1, kernel, kernel). Each has a mean of 0, and answers to a dark line."""
        steps = torch.arange(self.kernel, device=self.sigma.device) - self.kernel // 2
        angles = torch.arange(ORIENTATIONS, device=steps.device).view(-1, 1, 1, 1) * math.pi / ORIENTATIONS
        x, y = steps, steps[:, None]
        across, along = x * angles.cos() + y * angles.sin(), y * angles.cos() - x * angles.sin()
        envelope = torch.exp(-((self.aspect * across) ** 2 + along**2) / (8 * self.sigma**2))
        gabor = -envelope * torch.cos(2 * math.pi * self.frequency * across)
        return gabor - gabor.mean((2, 3), keepdim=True)

    def forward(self, images: Tensor) -> Tensor:
        responses = F.conv2d(images, self.filters(), stride=_STRIDE)
        return self.convolutions((self.scale * (responses - self.bias)).softmax(1))


class CompetitiveTrunk(nn.Module):
    """The branches' maps differ in size, so each is centred in the largest."""

    def __init__(self) -> None:
        super().__init__()
        self.branches = nn.ModuleList(GaborBranch(*scale) for scale in SCALES)

    def forward(self, images: Tensor) -> Tensor:
        grey = images.mean(1, keepdim=True)
        standardised = F.layer_norm(grey, grey.shape[1:])
        maps = [branch(standardised) for branch in self.branches]
        gaps = [maps[-1].shape[-1] - each.shape[-1] for each in maps]
        return torch.cat([F.pad(each, [gap // 2, gap - gap // 2] * 2) for each, gap in zip(maps, gaps, strict=True)], 1)


class WithoutPadding(nn.Module):
    """The trunk's map as one vector of the branches' own features."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.sides = [branch_side(size, kernel) for kernel, _ in SCALES]
        self.count = BRANCH_WIDTH * sum(side**2 for side in self.sides)

    def forward(self, features: Tensor) -> Tensor:
        windows = (slice(start := (self.sides[-1] - side) // 2, start + side) for side in self.sides)
        maps = features.split(BRANCH_WIDTH, dim=1)
        return torch.cat([each[..., window, window].flatten(1) for each, window in zip(maps, windows, strict=True)], 1)
