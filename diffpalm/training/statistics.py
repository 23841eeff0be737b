"""The parts of a generator that are measured, not learned: each camera's mean image, spectrum and tones."""

import numpy as np
import torch
from torch import Tensor

from diffpalm.data.datasets import evenly_spaced
from diffpalm.diffusion.augmentation import zoom_and_mirror
from diffpalm.diffusion.generator import Generator
from diffpalm.diffusion.student import DistilledGenerator
from diffpalm.pixels import to_neg1_pos1
from diffpalm.runtime.seeding import torch_stream
from diffpalm.training.data import TrainingData, camera_numbers

_IMAGES, _BATCH = 2048, 64
_SMOOTHING_ZOOM = [1.0, 1.1]  # the spectrum of a few images is otherwise ragged


def fit_statistics(
    network: Generator, images: np.ndarray, cameras: np.ndarray, zoom: list[float], mirror: bool, seed: int
) -> None:
    """Of uint8 `images` as training shows them. Each belongs to its row of `cameras`."""
    device, stream = next(network.parameters()).device, torch_stream(seed)

    def read(rows: np.ndarray) -> Tensor:
        return to_neg1_pos1(images[rows], device)

    def shown(rows: np.ndarray) -> Tensor:
        return zoom_and_mirror(network.normalise(read(rows)), torch.rand(_BATCH, 6, generator=stream), zoom, mirror)

    for camera in range(cameras.max() + 1):
        rows = np.flatnonzero(cameras == camera)
        chosen = np.resize(rows[evenly_spaced(len(rows), _IMAGES)], _IMAGES).reshape(-1, _BATCH)
        looks = torch.cat([network.looks_of(read(each)) for each in chosen])
        network.fit_statistics(map(shown, chosen), looks, camera)


def on_new_cameras(source: DistilledGenerator, data: TrainingData, seed: int) -> DistilledGenerator:
    """The source's networks, with a camera for each dataset in place of its own."""
    network = source.for_cameras(len(data.counts)).to(source.mean.device)
    fit_statistics(network, data.images, camera_numbers(data.counts), _SMOOTHING_ZOOM, True, seed)
    network.take_after(source)
    return network
