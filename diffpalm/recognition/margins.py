"""Margin losses, and a classifier that can sample its classes (Partial FC; An et al., 2022)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def arcface(cosine: Tensor, margin: float) -> Tensor:
    """cos(θ + m) (Deng et al., 2019). Past θ = π - m that would rise again, so a fixed penalty takes over."""
    sine = (1 - cosine.square()).clamp_min(1e-7).sqrt()
    shifted = cosine * math.cos(margin) - sine * math.sin(margin)
    return torch.where(cosine > -math.cos(margin), shifted, cosine - margin * math.sin(margin))


def cosface(cosine: Tensor, margin: float) -> Tensor:
    """cos θ - m (Wang et al., 2018)."""
    return cosine - margin


MARGINS = {"arcface": arcface, "cosface": cosface}


def sample_classes(present: Tensor, classes: int, count: int, stream: torch.Generator) -> Tensor:
    """The classes in `present` and random others, `count` in all if that leaves room, in ascending order."""
    priority = torch.rand(classes, generator=stream)
    priority[present] = 2
    return priority.topk(max(count, len(present.unique())), sorted=False).indices.sort().values


class MarginClassifier(nn.Module):
    """Each part has its own centres and its own loss, so no part can lean on the others."""

    def __init__(self, classes: int, parts: int, width: int, loss: str, scale: float) -> None:
        super().__init__()
        self.centres = nn.Parameter(0.01 * torch.randn(classes, parts, width))
        self.apply_margin, self.scale = MARGINS[loss], scale

    def forward(
        self, embeddings: Tensor, labels: Tensor, margin: float, among: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The loss and the accuracy of unit (B, parts, D) embeddings, against all classes or those in `among`."""
        centres: Tensor = self.centres
        if among is not None:
            centres, labels = centres.index_select(0, among), torch.searchsorted(among, labels)
        centres = F.normalize(centres, dim=-1)
        own = self.scale * self.apply_margin((embeddings * centres.index_select(0, labels)).sum(-1), margin)
        logits = (self.scale * embeddings).transpose(0, 1) @ centres.permute(1, 2, 0)  # (parts, B, classes)
        accuracy = (logits.detach().sum(0).argmax(-1) == labels).float().mean()
        targets = labels.expand(len(logits), -1)
        logits.scatter_(2, targets[..., None], own.T[..., None])
        return F.cross_entropy(logits.flatten(0, 1), targets.flatten()), accuracy
