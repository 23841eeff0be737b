"""A vision transformer (Dosovitskiy et al., 2021) with insightface's token masking and no class token."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_KEPT_TOKENS = 0.9
_DROP_PATH = 0.1


class TransformerBlock(nn.Module):
    def __init__(self, width: int, heads: int, drop_path: float) -> None:
        super().__init__()
        self.heads, self.drop_path = heads, drop_path
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width, bias=False))
        self.project = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.ReLU6(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        x = x + self._sometimes(self.project(attended))
        return x + self._sometimes(self.mlp(x))

    def _sometimes(self, branch: Tensor) -> Tensor:
        return branch * F.dropout(branch.new_ones(len(branch), 1, 1), self.drop_path, self.training)


class VisionTransformer(nn.Module):
    def __init__(self, channels: int, size: int, patch: int, width: int, depth: int, heads: int) -> None:
        super().__init__()
        self.embed = nn.Conv2d(channels, width, patch, patch)
        self.positions = nn.Parameter(nn.init.trunc_normal_(torch.empty((size // patch) ** 2, width), std=0.02))
        self.mask_token = nn.Parameter(0.02 * torch.randn(width))
        blocks = (TransformerBlock(width, heads, _DROP_PATH * index / (depth - 1)) for index in range(depth))
        self.blocks = nn.Sequential(*blocks, nn.LayerNorm(width))

    def forward(self, images: Tensor) -> Tensor:
        grid = self.embed(images)
        tokens = grid.flatten(2).mT + self.positions
        if self.training:
            batch, count, width = tokens.shape
            kept = torch.rand(batch, count, device=images.device).argsort()[:, : int(_KEPT_TOKENS * count)]
            index = kept[..., None].expand(-1, -1, width)
            encoded = self.blocks(tokens.gather(1, index))
            tokens = self.mask_token.to(encoded.dtype).expand_as(tokens).scatter(1, index, encoded)
        else:
            tokens = self.blocks(tokens)
        return tokens.mT.reshape(grid.shape)
