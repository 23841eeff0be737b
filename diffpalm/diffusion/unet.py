"""An ADM U-Net (Dhariwal and Nichol, 2021) that can work on patches in place of pixels."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from diffpalm.diffusion.config import HEADS, NORM_GROUPS, UNetConfig


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, zero: bool = False) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2)
    if zero:  # the branch starts as a no-op
        for parameter in conv.parameters():
            nn.init.zeros_(parameter)
    return conv


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, time_width: int, dropout: float) -> None:
        super().__init__()
        self.norm1 = nn.GroupNorm(NORM_GROUPS, inputs)
        self.conv1 = _conv(inputs, outputs)
        self.modulation = nn.Linear(time_width, 2 * outputs)
        self.norm2 = nn.GroupNorm(NORM_GROUPS, outputs)
        self.dropout = nn.Dropout(dropout)
        self.conv2 = _conv(outputs, outputs, zero=True)
        self.shortcut = nn.Identity() if inputs == outputs else _conv(inputs, outputs, kernel=1)

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        scale, shift = self.modulation(time)[:, :, None, None].chunk(2, dim=1)
        h = self.conv1(F.silu(self.norm1(x)))
        h = F.silu(torch.addcmul(shift, self.norm2(h), 1 + scale))
        return self.shortcut(x) + self.conv2(self.dropout(h))


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(NORM_GROUPS, width)
        self.qkv = _conv(width, 3 * width, kernel=1)
        self.project = _conv(width, width, kernel=1, zero=True)

    def forward(self, x: Tensor) -> Tensor:
        batch, width, rows, columns = x.shape
        tokens = self.qkv(self.norm(x)).permute(0, 2, 3, 1).reshape(batch, rows * columns, HEADS, 3, width // HEADS)
        attended = F.scaled_dot_product_attention(*tokens.permute(3, 0, 2, 1, 4).unbind())
        return x + self.project(attended.transpose(1, 2).reshape(batch, rows, columns, width).permute(0, 3, 1, 2))


class Upsample(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = _conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        """`conv` on doubled pixels. Its neighbouring taps then see the same pixel, and summed they cost 4/9."""
        taps = F.pad(self.conv.weight, (1, 1, 1, 1))
        taps = taps[..., 1:] + taps[..., :-1]
        taps = (taps[..., 1:, :] + taps[..., :-1, :]).flip(2, 3).transpose(0, 1)
        return F.conv_transpose2d(x, taps, self.conv.bias, stride=2, padding=1)


class Stage(nn.ModuleList):
    """The layers between two skip connections."""

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        for layer in self:
            x = layer(x, time) if isinstance(layer, ResidualBlock) else layer(x)
        return x


class UNet(nn.Module):
    def __init__(self, config: UNetConfig, inputs: int, outputs: int) -> None:
        super().__init__()
        self.patch = config.patch
        self.time_features = width = config.widths[0]
        self.time_width = time_width = 4 * width
        self.time = nn.Sequential(nn.Linear(width, time_width), nn.SiLU(), nn.Linear(time_width, time_width), nn.SiLU())

        def block(inputs: int, level: int, attend: bool) -> Stage:
            residual = ResidualBlock(inputs, config.widths[level], time_width, config.dropout)
            return Stage([residual, Attention(config.widths[level])] if attend else [residual])

        deepest = len(config.widths) - 1
        self.down = nn.ModuleList([Stage([_conv(inputs * self.patch**2, width)])])
        skips = [width]
        for level in range(deepest + 1):
            for _ in range(config.blocks):
                self.down.append(block(width, level, level in config.attention_levels))
                skips.append(width := config.widths[level])
            if level < deepest:
                self.down.append(Stage([_conv(width, width, stride=2)]))
                skips.append(width)

        self.middle = Stage([*block(width, deepest, attend=True), *block(width, deepest, attend=False)])

        self.up = nn.ModuleList()
        for level in range(deepest, -1, -1):
            for index in range(config.blocks + 1):
                stage = block(width + skips.pop(), level, level in config.attention_levels)
                width = config.widths[level]
                if level > 0 and index == config.blocks:
                    stage.append(Upsample(width))
                self.up.append(stage)
        self.out = nn.Sequential(
            nn.GroupNorm(NORM_GROUPS, width), nn.SiLU(), _conv(width, outputs * self.patch**2, zero=True)
        )

    def forward(self, x: Tensor, t: Tensor, condition: Tensor | None = None) -> Tensor:
        """(B, inputs, H, W) and times (B,) to (B, outputs, H, W) in float32. `condition` joins the time's embedding."""
        half = self.time_features // 2
        angles = t[:, None].float() * torch.exp(-math.log(10_000) * torch.arange(half, device=t.device) / half)
        time = self.time(torch.cat([angles.cos(), angles.sin()], dim=1))
        time = time if condition is None else time + condition

        h = F.pixel_unshuffle(x, self.patch)
        skips = []
        for stage in self.down:
            skips.append(h := stage(h, time))
        h = self.middle(h, time)
        for stage in self.up:
            h = stage(torch.cat([h, skips.pop()], dim=1), time)
        return F.pixel_shuffle(self.out(h), self.patch).float().contiguous()
