"""Backbones. The ResNets, MobileFaceNet and the ViT follow insightface's arcface_torch, parameter for parameter."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, nn

from diffpalm.errors import require, require_range
from diffpalm.recognition.compnet import CompetitiveTrunk, WithoutPadding
from diffpalm.recognition.timm_trunk import TimmTrunk
from diffpalm.recognition.transformer import VisionTransformer

EMBEDDING = 512


class Backbone(NamedTuple):
    trunk: nn.Module  # images to a (B, C, H, W) feature map
    head: nn.Module  # that map to one embedding; unused when the recogniser embeds parts


class Residual(nn.Module):
    def __init__(self, *layers: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.branch, self.shortcut = nn.Sequential(*layers), shortcut or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.shortcut(x) + self.branch(x)


def _conv_norm(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False), nn.BatchNorm2d(outputs)]


def _unit(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> list[nn.Module]:
    return [*_conv_norm(inputs, outputs, kernel, stride, groups), nn.PReLU(outputs)]


def _flat_head(width: int, side: int, dropout: float) -> nn.Module:
    require_range("backbone.dropout", dropout, 0, 0.9)
    norm = nn.BatchNorm1d(EMBEDDING)
    norm.weight.requires_grad_(False)
    linear = nn.Linear(width * side**2, EMBEDDING)
    return nn.Sequential(nn.BatchNorm2d(width), nn.Flatten(), nn.Dropout(dropout), linear, norm)


def _sixteenth(size: int) -> int:
    return -(-size // 16)


def _require_four(key: str, values: list[int]) -> None:
    fits = isinstance(values, list) and len(values) == 4 and all(type(n) is int and 0 < n <= 2048 for n in values)
    require(fits, f"backbone.{key} must be four whole numbers from 1 to 2048, got {values}")


def compact(channels: int, size: int, widths: list[int], depths: list[int], dropout: float) -> Backbone:
    """A plain stack of convolutions. Its short reach keeps the parts of a palm independent."""
    _require_four("widths", widths)
    _require_four("depths", depths)
    layers: list[nn.Module] = []
    for inputs, width, depth in zip([channels, *widths], widths, depths, strict=False):
        layers += [*_conv_norm(inputs, width, 3 if layers else 5, stride=2), nn.ReLU(inplace=True)]
        for _ in range(depth - 1):
            layers += [*_conv_norm(width, width, 3), nn.ReLU(inplace=True)]
    return Backbone(nn.Sequential(*layers), _flat_head(widths[-1], _sixteenth(size), dropout))


def iresnet(channels: int, size: int, depths: list[int], dropout: float) -> Backbone:
    """ArcFace's modified ResNet (Deng et al., 2019)."""
    _require_four("depths", depths)
    layers, inputs = _unit(channels, 64, 3), 64
    for width, depth in zip((64, 128, 256, 512), depths, strict=True):
        for stride in (2, *[1] * (depth - 1)):
            shortcut = nn.Sequential(*_conv_norm(inputs, width, 1, stride)) if stride == 2 else None
            branch = [nn.BatchNorm2d(inputs), *_unit(inputs, width, 3), *_conv_norm(width, width, 3, stride)]
            layers.append(Residual(*branch, shortcut=shortcut))
            inputs = width
    trunk = nn.Sequential(*layers)
    for module in trunk.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.normal_(module.weight, std=0.1)
    return Backbone(trunk, _flat_head(inputs, _sixteenth(size), dropout))


def mobilefacenet(channels: int, size: int) -> Backbone:
    """MobileFaceNet (Chen et al., 2018) at double width."""

    def bottleneck(inputs: int, hidden: int, outputs: int, stride: int) -> list[nn.Module]:
        return [*_unit(inputs, hidden, 1), *_unit(hidden, hidden, 3, stride, hidden), *_conv_norm(hidden, outputs, 1)]

    layers, inputs = [*_unit(channels, 128, 3, 2), *_unit(128, 128, 3, groups=64)], 128
    for hidden, width, depth in ((128, 128, 4), (256, 256, 6), (512, 256, 2)):
        layers += bottleneck(inputs, hidden, width, 2)
        layers += [Residual(*bottleneck(width, width, width, 1)) for _ in range(depth)]
        inputs = width
    trunk = nn.Sequential(*layers, *_unit(inputs, 512, 1))
    head = nn.Sequential(
        nn.Conv2d(512, 512, _sixteenth(size), groups=512, bias=False),
        nn.BatchNorm2d(512),
        nn.Flatten(),
        nn.Linear(512, EMBEDDING, bias=False),
        nn.BatchNorm1d(EMBEDDING),
    )
    for module in (*trunk.modules(), *head.modules()):
        if isinstance(module, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(module.weight, mode="fan_out")
    return Backbone(trunk, head)


def vit(channels: int, size: int) -> Backbone:
    """insightface's ViT-t."""
    trunk = VisionTransformer(channels, size, patch=9, width=256, depth=12, heads=8)
    head = nn.Sequential(
        nn.Flatten(),
        nn.Linear(256 * (size // 9) ** 2, 256, bias=False),
        nn.BatchNorm1d(256, eps=2e-5),
        nn.Linear(256, EMBEDDING, bias=False),
        nn.BatchNorm1d(EMBEDDING, eps=2e-5),
    )
    for module in (*trunk.modules(), *head.modules()):
        if isinstance(module, nn.Linear):
            nn.init.trunc_normal_(module.weight, std=0.02)
            if module.bias is not None:
                nn.init.zeros_(module.bias)
    return Backbone(trunk, head)


def compnet(channels: int, size: int, dropout: float) -> Backbone:
    require(size >= 64, f"backbone=compnet needs size=64 or more, got {size}")
    require_range("backbone.dropout", dropout, 0, 0.9)
    joined = WithoutPadding(size)
    return Backbone(CompetitiveTrunk(), nn.Sequential(joined, nn.Linear(joined.count, EMBEDDING), nn.Dropout(dropout)))


def timm(channels: int, size: int, model: str, pretrained: bool, dropout: float) -> Backbone:
    trunk = TimmTrunk(model, channels, size, pretrained)
    return Backbone(trunk, _flat_head(trunk.width, trunk.side, dropout))


# A backbone takes (channels, size), then the keys of its file in configs/backbone/.
BACKBONES: dict[str, Callable[..., Backbone]] = {
    each.__name__: each for each in (compact, iresnet, mobilefacenet, vit, compnet, timm)
}
