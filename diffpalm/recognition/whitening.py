"""Whitening of the embedding: the few directions that many palms share stop deciding the cosine."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_RIDGE = 0.5  # of the mean variance; keeps the weak directions, which are mostly noise, from being blown up


def _principal_axes(centred: Tensor) -> tuple[Tensor, Tensor]:
    """Variances, largest first, and their directions as columns. It solves the smaller of two equal problems."""
    few = len(centred) < centred.shape[1]
    product = centred @ centred.T if few else centred.T @ centred
    variances, vectors = (x.flip(-1) for x in torch.linalg.eigh(product / len(centred)))
    return variances, F.normalize(centred.T @ vectors, dim=0) if few else vectors


class Whitening(nn.Module):
    """Shrinks the `rank` strongest principal directions to the level of the next. It does nothing until fitted."""

    mean: Tensor
    directions: Tensor

    def __init__(self, size: int, rank: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("directions", torch.zeros(size, min(rank, size - 1)))

    def forward(self, embeddings: Tensor) -> Tensor:
        centred = embeddings - self.mean
        return centred - centred @ self.directions @ self.directions.T

    def reset(self) -> None:
        self.mean.zero_()
        self.directions.zero_()

    def fit(self, embeddings: Tensor, identities: int) -> None:
        """A few identities span few directions, which all palms need. So they get less of the correction."""
        rank = min(self.directions.shape[1], identities // 2, len(embeddings) - 1)
        mean = embeddings.mean(0)
        centred = (embeddings - mean).cpu()
        variances, directions = _principal_axes(centred)
        levels = variances[: rank + 1].clamp_min(0) + _RIDGE * centred.square().mean() + 1e-12
        self.reset()
        self.mean.copy_(mean)
        self.directions[:, :rank] = directions[:, :rank] * (1 - (levels[-1] / levels[:-1]).sqrt()).sqrt()
