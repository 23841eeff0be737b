"""Margin losses, and a classifier that can sample its classes (Partial FC; An et al., 2022)."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def arcface(cosine: Tensor, margin: Tensor | float) -> Tensor:
    """cos(θ + m) (Deng et al., 2019). Past θ = π - m that would rise again, so a fixed penalty takes over."""
    sine, angle = (1 - cosine.square()).clamp_min(1e-7).sqrt(), torch.as_tensor(margin, dtype=cosine.dtype)
    shifted = cosine * angle.cos() - sine * angle.sin()
    return torch.where(cosine > -angle.cos(), shifted, cosine - angle * angle.sin())


def cosface(cosine: Tensor, margin: Tensor | float) -> Tensor:
    """cos θ - m (Wang et al., 2018)."""
    return cosine - margin


MARGINS = {"arcface": arcface, "cosface": cosface}


def sample_classes(present: Tensor, classes: int, count: int, stream: torch.Generator) -> Tensor:
    """The classes in `present` and random others, `count` in all, in ascending order."""
    priority = torch.rand(classes, generator=stream)
    priority[present] = 2
    return priority.topk(count, sorted=False).indices.sort().values


class Classified(NamedTuple):
    loss: Tensor
    accuracy: Tensor
    certainty: Tensor  # (B,), CR-FIQA's CCS / (NNCCS + 1)


class MarginClassifier(nn.Module):
    """Each part has its own centres and its own loss, so no part can lean on the others."""

    gathered: Tensor | None = None  # the sampled centres, when ranks have shared all of them out

    def __init__(self, classes: int, parts: int, width: int, loss: str, scale: float) -> None:
        super().__init__()
        self.centres = nn.Parameter(0.01 * torch.randn(classes, parts, width))
        self.apply_margin, self.scale = MARGINS[loss], scale

    def forward(
        self, embeddings: Tensor, labels: Tensor, margin: Tensor | float, among: Tensor | None = None
    ) -> Classified:
        """Unit (B, parts, D) embeddings against all classes, or against those in `among`."""
        centres: Tensor = self.centres
        if among is not None:
            centres = centres.index_select(0, among) if self.gathered is None else self.gathered
            labels = torch.searchsorted(among, labels)
        centres = F.normalize(centres, dim=-1)
        own = (embeddings * centres.index_select(0, labels)).sum(-1)
        logits = (self.scale * embeddings).transpose(0, 1) @ centres.permute(1, 2, 0)  # (parts, B, classes)
        with torch.no_grad():
            nearest_other = logits.mean(0).scatter_(1, labels[:, None], -self.scale).amax(1) / self.scale
            own_cosine = own.mean(1)
        targets = labels.expand(len(logits), -1)
        logits.scatter_(2, targets[..., None], self.scale * self.apply_margin(own, margin).T[..., None])
        loss, right = F.cross_entropy(logits.flatten(0, 1), targets.flatten()), own_cosine > nearest_other
        return Classified(loss, right.float().mean(), own_cosine / (nearest_other + 1 + 1e-9))


def quality_loss(quality: Tensor, certainty: Tensor) -> Tensor:
    """CR-FIQA's term (Boutros et al., 2023): an image's quality is how easily it is classified."""
    return 10 * F.smooth_l1_loss(quality, certainty, beta=0.5)
