"""Dropping identities that come too near a real palm, or an identity kept before them."""

from collections.abc import Collection

import numpy as np
import torch
from tqdm import tqdm

from diffpalm.data.datasets import Palms
from diffpalm.data.pixels import fit_images
from diffpalm.recognition.recogniser import Recogniser
from diffpalm.stages.leak_audit import real_gallery
from diffpalm.stages.synthesis import Synthesiser


@torch.no_grad()
def screen_identities(
    synthesiser: Synthesiser,
    recogniser: Recogniser,
    avoid: list[Palms],
    limit: float,
    screened: int,
    dropped: Collection[int],
) -> list[int]:
    """Judge each identity by its first sample, in order. The first `screened` keep their earlier verdicts."""
    dropped = set(dropped)
    if screened >= synthesiser.ids:
        return sorted(dropped)
    real = [real_gallery(palms, recogniser)[1] for palms in avoid]
    gallery = torch.from_numpy(
        np.concatenate([*real, np.zeros((synthesiser.ids, recogniser.embedding_size), np.float32)])
    )
    gallery, filled = gallery.to(synthesiser.runtime.device), sum(map(len, real))
    candidates = [(identity, 1) for identity in range(1, synthesiser.ids + 1) if identity not in dropped]
    for pairs, images in synthesiser.batches(tqdm(candidates, "Screening", unit="identity", mininterval=1)):
        for (identity, _), embedding in zip(pairs, recogniser.embed(fit_images(images, recogniser.shape)), strict=True):
            if identity > screened and filled and (gallery[:filled] @ embedding).max() > limit:
                dropped.add(identity)
            else:
                gallery[filled], filled = embedding, filled + 1
    return sorted(dropped)
