"""Training the skin mask on palms under drawn masks, borders and stamps."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from diffpalm.pixels import to_neg1_pos1
from diffpalm.registration.skin import SkinMask
from diffpalm.training.nuisances import covered, photographed, relit
from diffpalm.training.task import Task


class SkinTask(Task):
    def __init__(self, network: SkinMask, images: np.ndarray, batch_size: int) -> None:
        """`images` is uint8 (N, H, W)."""
        super().__init__()
        self.network, self.images, self.batch_size = network, images, batch_size

    def make_batch(self, step: int, rows: slice) -> tuple[Tensor, Tensor]:
        drawn = [self._example(np.random.default_rng([step, row])) for row in range(self.batch_size)[rows]]
        images, hidden = (torch.from_numpy(np.stack(each))[:, None] for each in zip(*drawn, strict=True))
        device = self.network.head.weight.device
        return to_neg1_pos1(images, device), F.max_pool2d(hidden.float().to(device), 2)

    def _example(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        picture, other = (np.rot90(self.images[row], rng.integers(4)) for row in rng.integers(len(self.images), size=2))
        picture, hidden = picture.astype(np.float32), np.zeros(picture.shape, bool)
        if rng.random() < 0.25:  # as scanners stretch theirs: black creases are skin too
            low, high = np.percentile(picture[::4, ::4], (rng.uniform(0, 3), rng.uniform(97, 100)))
            picture = ((picture - low) * (255 / float(high - low + 1))).clip(0, 255).astype(np.float32)
        elif rng.random() < 0.35:
            picture = relit(picture, other.astype(np.float32), rng)
        if camera_first := rng.random() < 0.5:
            picture = photographed(picture, rng, rng)
        for _ in range(rng.choice(3, p=[0.2, 0.6, 0.2])):
            picture, touched = covered(picture, rng)
            hidden |= touched
        return picture.round().clip(0, 255) if camera_first else photographed(picture, rng, rng), hidden

    def forward(self, batch: tuple[Tensor, Tensor], progress: Tensor) -> Tensor:
        images, hidden = batch
        is_edge = F.max_pool2d(1 - hidden, 3, 1, 1) * hidden  # edges and thin strokes are what would match
        return F.binary_cross_entropy_with_logits(self.network(images), hidden, 1 + 2 * is_edge)
