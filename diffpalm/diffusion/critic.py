"""The critic that a student learns against. It scores patches, so it cannot ask for any whole real palm."""

import itertools
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

_PIXEL_WIDTHS = (48, 96, 192, 256)
_HEAD_WIDTH = 128
_ENLARGEMENT = 1.5  # ImageNet's networks step over wrinkles at their own size


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    return spectral_norm(nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2))


def _stage(inputs: int, outputs: int, stride: int) -> nn.Module:
    first = _conv(inputs, outputs, 2 + stride, stride)
    return nn.Sequential(first, nn.LeakyReLU(0.2, True), _conv(outputs, outputs, 3), nn.LeakyReLU(0.2, True))


class FixedFeatures(nn.Module):
    """A pretrained network's feature maps, on which a critic learns far sooner (Projected GAN; Sauer et al., 2021)."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network.eval().requires_grad_(False)

    def train(self, mode: bool = True) -> "FixedFeatures":
        return self

    def forward(self, images: Tensor) -> list[Tensor]:
        enlarged = F.interpolate(images.expand(-1, 3, -1, -1), scale_factor=_ENLARGEMENT, mode="bilinear")
        return [3 * features for features in self.network(enlarged.contiguous(memory_format=torch.channels_last))]


class Critic(nn.Module):
    def __init__(self, channels: int, feature_widths: Sequence[int], cameras: int) -> None:
        super().__init__()
        self.pixel_stages = nn.ModuleList(_stage(*pair, 2) for pair in itertools.pairwise([channels, *_PIXEL_WIDTHS]))
        self.feature_stages = nn.ModuleList(_stage(width, _HEAD_WIDTH, 1) for width in feature_widths)
        widths = [*_PIXEL_WIDTHS[1:], *[_HEAD_WIDTH] * len(feature_widths)]
        self.heads = nn.ModuleList(nn.Conv2d(width, cameras, 1) for width in widths)

    def forward(self, views: Sequence[Tensor], cameras: Tensor) -> list[Tensor]:
        """Images and their fixed features to several maps of scores, high where a patch looks like its camera's."""
        pixels, *features = views
        hidden = list(itertools.accumulate(self.pixel_stages, lambda x, stage: stage(x), initial=pixels))[2:]
        hidden += [stage(x) for stage, x in zip(self.feature_stages, features, strict=True)]
        scores = [head(x).float() for head, x in zip(self.heads, hidden, strict=True)]
        own = cameras[:, None] == torch.arange(scores[0].shape[1], device=cameras.device)
        return [(each * own[..., None, None]).sum(1) for each in scores]


def critic_loss(real: Sequence[Tensor], made: Sequence[Tensor]) -> Tensor:
    """The hinge loss: 2 if it cannot tell them apart, and 0 if it can with a margin."""
    return torch.stack([(1 - a).relu().mean() + (1 + b).relu().mean() for a, b in zip(real, made, strict=True)]).mean()


def student_loss(made: Sequence[Tensor]) -> Tensor:
    return -torch.stack([scores.mean() for scores in made]).mean()
