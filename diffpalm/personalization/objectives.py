"""DreamBooth, PortraitBooth and ID-Booth (supplement §B), for any model family."""

from collections.abc import Callable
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


class Objective(NamedTuple):
    identity_term: Callable[..., Tensor] | None = None  # of the estimate's embedding, then `references` stored ones
    references: int = 0  # the first is the identity's own image, and the second the step's prior image


OBJECTIVES = {
    "dreambooth": Objective(),
    "portraitbooth": Objective(identity_loss, 1),
    "id_booth": Objective(triplet_loss, 2),
}


def booth_loss(
    objective: Objective, family: Family, own: Example, prior: Example, t: Tensor, noise: Tensor
) -> BoothLoss:
    """L_rec + L_prior, plus the objective's identity term. `t` and `noise` have a row for `own` and one for `prior`."""
    mean, estimates = family.diffusion_loss([own, prior], t, noise)
    references = (own.embedding, prior.embedding)[: objective.references]
    if objective.identity_term and all(each is not None for each in references):
        anchor = family.embed(family.decode(estimates[0]).clamp(-1, 1))
        if anchor is not None:
            term = objective.identity_term(anchor, *references)
            return BoothLoss(2 * mean + time_weight(t[0]).to(term) * term, True)
    return BoothLoss(2 * mean, False)
