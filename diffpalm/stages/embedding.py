"""Running a recogniser over many images."""

from collections.abc import Iterable

import numpy as np
import torch

from diffpalm.data.pixels import to_unit
from diffpalm.recognition.recogniser import Recogniser


@torch.no_grad()
def embed_images(recogniser: Recogniser, batches: Iterable[np.ndarray], count: int) -> np.ndarray:
    """`count` images, in uint8 (B, C, H, W) batches of any size, to unit float32 (count, D)."""
    device = next(recogniser.parameters()).device
    chunk = 32 if device.type == "cpu" else 256  # a CPU is fastest inside its cache
    embeddings, filled = np.empty((count, recogniser.embedding_size), np.float32), 0
    for batch in batches:
        for start in range(0, len(batch), chunk):
            images = to_unit(np.array(batch[start : start + chunk]), device)
            embeddings[filled : filled + len(images)] = recogniser.embed(images).cpu().numpy()
            filled += len(images)
    return embeddings
