"""Running a recogniser over many images."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch

from diffpalm.data.pixels import to_bytes, to_unit
from diffpalm.recognition.augmentation import augment, draws_needed
from diffpalm.recognition.config import AugmentConfig
from diffpalm.recognition.recogniser import Recogniser
from diffpalm.runtime.seeding import torch_stream

# Fixed, so that disturbed scores compare across recognisers.
_DISTURBANCE = AugmentConfig(
    turn=5, shift=0.04, scale=0.05, warp=0, light=0.5, blur=1.5, noise=0, rand_ops=0, rand_magnitude=1
)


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


def disturbed(batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Each image shifted, turned, scaled, blurred and relit, in the same way on every run."""
    stream = torch_stream(0)
    for batch in batches:
        draws = torch.rand(len(batch), draws_needed(_DISTURBANCE), generator=stream)
        yield to_bytes(augment(to_unit(batch), draws, _DISTURBANCE))
