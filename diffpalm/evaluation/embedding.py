"""Running a recogniser over many images."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch

from diffpalm.artifacts.adaptations import load_adapted
from diffpalm.artifacts.models import Stored
from diffpalm.data.datasets import Palms
from diffpalm.pixels import to_bytes, to_neg1_pos1
from diffpalm.recognition.augmentation import augment, draws_needed
from diffpalm.recognition.config import AugmentConfig
from diffpalm.recognition.recogniser import Recogniser
from diffpalm.runtime.device import Runtime
from diffpalm.runtime.seeding import torch_stream

# Fixed, so that disturbed scores compare across recognisers.
_DISTURBANCE = AugmentConfig(turn=5, shift=0.04, scale=0.05, light=0.5, blur=1.5)


def ready_recogniser(name: str, runtime: Runtime, key: str = "recogniser") -> Stored[Recogniser]:
    stored = load_adapted(name, key)
    for part in stored.network.to(runtime.device).heavy_parts():
        runtime.accelerate(part)
    return stored


@torch.no_grad()
def describe_images(recogniser: Recogniser, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """uint8 (N, C, H, W) to unit float32 embeddings (N, D) and qualities (N,)."""
    device = next(recogniser.parameters()).device
    chunk = 32 if device.type == "cpu" else 256  # a CPU is fastest inside its cache
    chunks = (to_neg1_pos1(np.array(pixels[start : start + chunk]), device) for start in range(0, len(pixels), chunk))
    embeddings, qualities = zip(*map(recogniser.describe, chunks), strict=True)
    return torch.cat(embeddings).cpu().numpy(), torch.cat(qualities).cpu().numpy()


def embed_images(recogniser: Recogniser, batches: Iterable[np.ndarray], count: int) -> np.ndarray:
    """`count` images, in uint8 batches of any size, to unit float32 (count, D)."""
    embeddings, filled = np.empty((count, recogniser.embedding_size), np.float32), 0
    for batch in batches:
        embeddings[filled : filled + len(batch)] = describe_images(recogniser, batch)[0]
        filled += len(batch)
    return embeddings


def embed_palms(recogniser: Recogniser, palms: Palms, disturb: bool = False) -> np.ndarray:
    channels, size, _ = recogniser.shape
    return embed_images(recogniser, palm_batches(palms, size, channels, disturb), len(palms.paths))


def palm_batches(palms: Palms, size: int, channels: int, disturb: bool) -> Iterator[np.ndarray]:
    batches = palms.batches(size, channels, f"Embedding {palms.name}")
    return _disturbed(batches) if disturb else batches


def _disturbed(batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Each image shifted, turned, scaled, blurred and relit, in the same way on every run."""
    stream = torch_stream(0)
    for batch in batches:
        draws = torch.rand(len(batch), draws_needed(_DISTURBANCE), generator=stream)
        yield to_bytes(augment(to_neg1_pos1(batch), draws, _DISTURBANCE))
