"""Dropping identities that come too near a real palm, or an identity kept before them."""

from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from diffpalm.data.datasets import Palms
from diffpalm.evaluation.profiles import profile_palms
from diffpalm.generation.synthesis import Synthesiser
from diffpalm.pixels import fit_images
from diffpalm.recognition.recogniser import Recogniser


@torch.no_grad()
def screen_identities(
    synthesiser: Synthesiser, recogniser: Recogniser, avoid: list[Palms], limit: float, manifest: dict[str, Any]
) -> list[int]:
    """Score each identity by its first sample, in order. Those already in `manifest` keep their verdicts."""
    screened, dropped = manifest.get("ids", 0), set(manifest.get("dropped", ()))
    if screened >= synthesiser.ids:
        return sorted(dropped)
    # In every orientation, so that it does not matter how they were cropped.
    real = [profile_palms(palms, recogniser, orientation=each).centres for palms in avoid for each in range(8)]
    room = np.zeros((synthesiser.ids, recogniser.embedding_size), np.float32)
    gallery = torch.from_numpy(np.concatenate([*real, room])).to(synthesiser.runtime.device)
    filled = sum(map(len, real))
    candidates = [(identity, 1) for identity in range(1, synthesiser.ids + 1) if identity not in dropped]
    for pairs, images in synthesiser.batches(tqdm(candidates, "Screening", unit="identity", mininterval=1)):
        for (identity, _), embedding in zip(pairs, recogniser.embed(fit_images(images, recogniser.shape)), strict=True):
            if identity > screened and filled and (gallery[:filled] @ embedding).max() > limit:
                dropped.add(identity)
            else:
                gallery[filled], filled = embedding, filled + 1
    return sorted(dropped)
