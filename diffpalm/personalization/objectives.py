"""DreamBooth, PortraitBooth and ID-Booth (supplement §B), for any model family."""

from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor

from diffpalm.diffusion.config import T
from diffpalm.personalization.family import Example, Family

_TRIPLET_MARGIN = 1.0


class BoothLoss(NamedTuple):
    total: Tensor
    has_identity_term: bool


def time_weight(t: Tensor) -> Tensor:
    """An estimate from heavy noise says little about identity."""
    return (1 - t / T) ** 2


def identity_loss(anchor: Tensor, positive: Tensor) -> Tensor:
    return 1 - F.cosine_similarity(anchor, positive, dim=-1)


def triplet_loss(anchor: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    return (identity_loss(anchor, positive) - identity_loss(anchor, negative) + _TRIPLET_MARGIN).clamp_min(0)


def booth_loss(objective: str, family: Family, own: Example, prior: Example, t: Tensor, noise: Tensor) -> BoothLoss:
    """L_rec + L_prior, plus the objective's identity term. `t` and `noise` have a row for `own` and one for `prior`."""
    mean, estimates = family.denoise([own, prior], t, noise)
    plain = BoothLoss(2 * mean, False)
    if objective == "dreambooth" or own.embedding is None or (objective == "id_booth" and prior.embedding is None):
        return plain
    anchor = family.embed(family.decode(estimates[0]).clamp(-1, 1))
    if anchor is None:
        return plain
    if objective == "id_booth" and prior.embedding is not None:
        term = triplet_loss(anchor, own.embedding, prior.embedding)
    else:
        term = identity_loss(anchor, own.embedding)
    return BoothLoss(plain.total + time_weight(t[0]).to(term) * term, True)
