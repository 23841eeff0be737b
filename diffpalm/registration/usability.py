"""Whether a template holds enough sharp skin for a score to mean anything."""

import torch

from diffpalm.registration.matcher import LEVELS, Templates

_LEAST_SHARE = 0.35


def why_unusable(templates: Templates) -> list[str | None]:
    shares = torch.cat([templates.skin, templates.usable], dim=1).div(LEVELS).mean((2, 3))
    return [_reason(*each) for each in shares.tolist()]


def _reason(skin: float, sharp: float) -> str | None:
    needed = f"and {_LEAST_SHARE:.0%} is needed"
    if skin < _LEAST_SHARE:
        return f"it is masked, covered or overexposed: {skin:.0%} of it shows skin, {needed}"
    return (
        f"it is blurred or too compressed: {sharp:.0%} of it shows sharp skin, {needed}"
        if sharp < _LEAST_SHARE
        else None
    )
