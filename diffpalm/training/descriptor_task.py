"""Training dense descriptors on synthetic palms, whose samples correspond pixel for pixel."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from diffpalm.pixels import to_neg1_pos1
from diffpalm.registration.descriptor import SIDE, Descriptor, skin_detail
from diffpalm.registration.steering import cell_centres, sample, steer
from diffpalm.training.nuisances import blurred, covered, photographed, relit
from diffpalm.training.task import Task

_DEGREES, _LOG_SCALE, _SHIFT = 17, 0.16, 0.1  # of each view; the shift is a share of the side
_PIXEL = 2 / SIDE
_LOOK_ALIKES = 0.6  # share of strangers who get the same main lines, which real palms nearly have
_STRANGER_WEIGHT = 15.0


class Level(NamedTuple):
    block: int  # cells a side that are compared together
    stride: int  # between the blocks that are scored
    jitter: float  # the error of place that it must bear, as a deviation in pixels
    degrees: float  # and of rotation


_FINE, _COARSE = Level(4, 5, 0.7, 2), Level(1, 2, 2.6, 6)


class Views(NamedTuple):
    """Two of each palm. Palms 2k and 2k + 1 are strangers whose first views share a camera and an overlay."""

    images: Tensor  # (2, B, 1, SIDE, SIDE)
    skin: Tensor
    step: Tensor  # complex (B,): place z of the first view shows what step·z + origin of the second does
    origin: Tensor


class DescriptorTask(Task):
    """InfoNCE between corresponding blocks, and a penalty on what two strangers have in common."""

    def __init__(self, network: Descriptor, images: np.ndarray, classes: np.ndarray, batch_size: int) -> None:
        """`images` is uint8 (N, SIDE, SIDE)."""
        super().__init__()
        self.network, self.images, self.batch_size = network, images, batch_size
        self.samples = [np.flatnonzero(classes == label) for label in np.unique(classes)]
        self.log_scales = nn.Parameter(torch.tensor([36.0, 22.0]).log())

    def make_batch(self, step: int, rows: slice) -> Views:
        drawn = [self._pair(step, row) for row in range(self.batch_size)[rows]]
        device = self.log_scales.device
        images, skin, steps, origins = (torch.from_numpy(np.stack(each, 1)) for each in zip(*drawn, strict=True))
        relative = ((steps[0] / steps[1]).to(device), ((origins[0] - origins[1]) / steps[1]).to(device))
        return Views(to_neg1_pos1(images[:, :, None], device), skin[:, :, None].float().to(device), *relative)

    def _palm(self, rng: np.random.Generator) -> np.ndarray:
        """Two samples (2, SIDE, SIDE) of either hand, at a standard contrast."""
        chosen = rng.permutation(self.samples[rng.integers(len(self.samples))])[[0, -1]]
        palm = self.images[chosen, :, :: rng.choice([1, -1])].astype(np.float32)
        return palm * (10 / ((palm - _shading(palm)).std((1, 2), keepdims=True) + 0.1))

    def _pair(self, step: int, row: int) -> tuple[np.ndarray, ...]:
        rng, shared = np.random.default_rng([0, step, row]), np.random.default_rng([2, step, row // 2])
        palm, common = self._palm(rng), self._palm(shared)
        if shared.random() < _LOOK_ALIKES:
            palm += _main_lines(common[0]) * (common - palm + _shading(palm) - _shading(common))
        turn, zoom, x, y = shared.uniform(-1, 1, (4, 2))
        steps = np.exp(_LOG_SCALE * zoom + shared.uniform(-0.25, 0.15) + 1j * np.radians(_DEGREES * turn))
        origins = 2 * _SHIFT * (x + 1j * y)
        images, skin = [], []
        for view, (image, size, origin) in enumerate(zip(palm, steps, origins, strict=True)):
            camera = np.random.default_rng([1, step, row // 2]) if view == 0 else rng
            picture = _view(image, size, origin)
            other = np.rot90(self.images[rng.integers(len(self.images))], rng.integers(4)).astype(np.float32)
            picture = photographed(relit(picture, other, rng), camera, rng)
            hidden = covered(picture, camera)[1] if camera.random() < 0.15 else False
            images.append(picture)
            skin.append(~(hidden | (picture == 255)))
        return np.stack(images), np.stack(skin), steps.astype(np.complex64), origins.astype(np.complex64)

    def forward(self, batch: Views, progress: Tensor) -> Tensor:
        skin = batch.skin.flatten(0, 1)
        fine, coarse = self.network(skin_detail(batch.images.flatten(0, 1), skin))
        fine, coarse = (maps * F.adaptive_avg_pool2d(skin, maps.shape[-1]) for maps in (fine, coarse))
        scales, first = self.log_scales.exp(), fine[: len(batch.step)]
        shared = F.avg_pool2d((first[0:-1:2] * first[1::2]).sum(1, keepdim=True), first.shape[-1] // 2)
        return (
            _info_nce(scales[0] * _block_scores(fine, self.network.fine_orders, batch, _FINE))
            + 0.5 * _info_nce(scales[1] * _block_scores(coarse, self.network.coarse_orders, batch, _COARSE))
            + _STRANGER_WEIGHT * shared.square().mean()
        )


def _info_nce(logits: Tensor) -> Tensor:
    target = torch.arange(len(logits), device=logits.device)
    return (F.cross_entropy(logits, target) + F.cross_entropy(logits.T, target)) / 2


def _shading(pictures: np.ndarray) -> np.ndarray:
    return np.stack([blurred(picture, 4) for picture in pictures])


def _main_lines(picture: np.ndarray) -> np.ndarray:
    """From 0 to 1: the deepest creases and their banks."""
    depth = blurred(picture, 4) - blurred(picture, 1.5)
    return (3 * blurred((depth > 1.8 * depth.std()).astype(np.float32), 2)).clip(0, 1)


def _view(image: np.ndarray, step: complex, origin: complex) -> np.ndarray:
    """Its place z shows the image's step·z + origin."""
    middle = (SIDE - 1) / 2 * (1 + 1j)
    start = middle + origin / _PIXEL - step * middle
    matrix = np.array([[step.real, -step.imag, start.real], [step.imag, step.real, start.imag]])
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
    return cv2.warpAffine(image, matrix, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REFLECT)


def _block_scores(maps: Tensor, orders: Tensor, batch: Views, level: Level) -> Tensor:
    """Blocks of the first views against those of the second. The diagonal holds the ones that correspond."""
    first, second = maps.unflatten(0, (2, -1))
    count, side = len(first), first.shape[-1]
    errors = F.interpolate(torch.randn(count, 2, side // 4, side // 4, device=maps.device), side, mode="bicubic")
    places = batch.step[:, None, None] * cell_centres(side, maps.device) + batch.origin[:, None, None]
    places = places + level.jitter * _PIXEL * torch.complex(*errors.unbind(1))
    angles = torch.randn(count, device=maps.device) * np.radians(level.degrees) - batch.step.angle()
    moved = steer(sample(second, places), orders, angles)
    seen = sample(batch.skin[1], places) * F.adaptive_avg_pool2d(batch.skin[0], side)
    start = int(torch.randint(side % level.stride + level.stride - level.block + 1, ()))

    def blocks(cells: Tensor) -> Tensor:
        return F.unfold(cells[..., start:, start:], level.block, stride=level.stride).mT.flatten(0, 1)

    kept = blocks(seen).mean(1) > 0.5
    return blocks(first)[kept] @ blocks(moved)[kept].T / level.block**2
