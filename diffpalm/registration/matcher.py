"""The registered matcher: from ROIs to templates, and from pairs of templates to scores."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from diffpalm.recognition.filters import blur, blur_matrix
from diffpalm.registration import bocv
from diffpalm.registration.descriptor import FINE, SIDE, Descriptor, skin_detail
from diffpalm.registration.refinement import Refinement
from diffpalm.registration.search import PoseSearch
from diffpalm.registration.skin import SkinMask
from diffpalm.registration.steering import sample, steer

LEVELS = 127  # templates are int8
_BOCV_SHARE, _TEXTURE_WEIGHT = 0.65, 0.5
_LEARNED_GAIN, _TEXTURE_GAIN = 2.0, 3.0  # before each is squashed
_SHARP, _SHARPNESS_POWER = 0.5, 0.33  # the mean square of the texture on sharp skin
_BLURRED = 0.36  # of that; a Gaussian blur of about 3 pixels leaves this much
_OVERLAP_POWER = 0.7  # at 0.5 chance would spread alike at any overlap, but strangers' main lines also agree
_LEAST_OVERLAP = 0.3
_IDENTICAL, _SIMILAR, _NEARLY_ALL = 0.8, 0.45, 0.75  # two correlations of pixels, and a share of the skin
_GALLERY_CHUNK, _PAIR_CHUNK = 32, 16  # on a CPU these fit the cache; other devices take 32 times as many


class Templates(NamedTuple):
    """Of N palms. They are biometric data, as the images are."""

    fine: Tensor  # int8 (N, C, FINE, FINE): the learned descriptor, then BOCV
    coarse: Tensor  # int8 (N, D, COARSE, COARSE)
    skin: Tensor  # int8 (N, 1, FINE, FINE): each cell's share
    texture: Tensor  # int8 (N, 1, 2·FINE, 2·FINE): the picture's finest detail
    usable: Tensor  # int8 (N, 1, FINE, FINE): each cell's share of sharp skin

    def take(self, rows: Tensor | slice) -> "Templates":
        return Templates(*(part[rows] if isinstance(rows, slice) else part.index_select(0, rows) for part in self))

    @classmethod
    def join(cls, parts: Sequence["Templates"]) -> "Templates":
        return cls(*map(torch.cat, zip(*parts, strict=True)))


class RegisteredMatcher(nn.Module):
    orders: Tensor
    doubling: Tensor  # linear interpolation to twice as many cells, as a matrix

    def __init__(self, descriptor: Descriptor, skin_mask: SkinMask) -> None:
        super().__init__()
        self.descriptor, self.skin_mask, self.search, self.refinement = (
            descriptor,
            skin_mask,
            PoseSearch(),
            Refinement(),
        )
        self.register_buffer("orders", torch.tensor([*descriptor.spec.fine_orders, *bocv.ORDERS]).float())
        self.register_buffer("doubling", F.interpolate(torch.eye(FINE)[None], scale_factor=2, mode="linear")[0].T)
        self.requires_grad_(False).eval()

    def describe(self, images: Tensor) -> Templates:
        """Grey (N, 1, SIDE, SIDE) in [-1, 1]."""
        skin = self.skin_mask.skin(images)
        detail = skin_detail(images, skin)
        fine, coarse = self.descriptor(detail)
        # A line agrees with another along its whole length or not at all, so only changes along it are evidence.
        fine = _LEARNED_GAIN * (fine - _blurred(fine, 1))
        fine = fine * torch.rsqrt(1 + fine.square().sum(1, keepdim=True))
        texture = torch.tanh(_TEXTURE_GAIN * F.avg_pool2d(detail - _blurred(detail, 2), 2))
        fine = torch.cat([(1 - _BOCV_SHARE) ** 0.5 * fine, _BOCV_SHARE**0.5 * bocv.steerable_bocv(detail)], dim=1)
        cells = F.adaptive_avg_pool2d(skin, FINE)
        # Smooth skin has few features, so strangers agree on it by chance. It counts for less.
        sharpness = (_blurred(F.avg_pool2d(texture.square(), 2), 2) / (_blurred(cells, 2) + 1e-3) / _SHARP).clamp_max(1)
        cut = F.pixel_unshuffle(images, SIDE // FINE)
        has_relief = cut.amax(1, keepdim=True) > cut.amin(1, keepdim=True)  # unlike a JPEG block that lost it all
        usable = cells * (sharpness > _BLURRED) * has_relief
        parts = (fine * cells * sharpness**_SHARPNESS_POWER, coarse * F.avg_pool2d(cells, 2), cells, texture, usable)
        return Templates(*((LEVELS * part.clamp(-1, 1)).round().to(torch.int8).contiguous() for part in parts))

    @torch.inference_mode()
    def agreement(self, probes: Tensor, gallery: Tensor) -> Tensor:
        """From coarse maps alone (P, G). It is far cheaper than a score, and says which pairs are worth one."""
        queries = self.search.queries(probes, self.descriptor.coarse_orders)
        chunks = map(self.search.keys, gallery.split(self.chunk(_GALLERY_CHUNK)))
        columns = [torch.stack([self.search.agreement(query, keys) for query in queries]) for keys in chunks]
        return torch.cat(columns, dim=1) / LEVELS**2

    @torch.inference_mode()
    def forward(self, first: Templates, second: Templates) -> Tensor:
        """The scores (P,) of row i of `first` with row i of `second`. Their order does not matter."""
        both, count = Templates.join([first, second]), len(first.fine)
        queries = self.search.queries(both.coarse, self.descriptor.coarse_orders)
        agreement, poses = self.search(queries, both.coarse.roll(count, 0))
        # The palm whose voters are surer of the pose is the one to register the other on.
        surer = torch.arange(count, device=poses.device) + count * (agreement[count:] > agreement[:count])
        return self._scores(both.take(surer), both.take((surer + count) % (2 * count)), poses[surer])

    def scores(self, probes: Templates, gallery: Templates, pairs: Tensor) -> Tensor:
        """Of any number of `pairs` (K, 2) of a probe's row and a gallery's."""
        chunks = pairs.split(self.chunk(_PAIR_CHUNK)) if len(pairs) else ()
        return torch.cat(
            [self.orders[:0], *(self(probes.take(rows[:, 0]), gallery.take(rows[:, 1])) for rows in chunks)]
        )

    def _scores(self, first: Templates, second: Templates, poses: Tensor) -> Tensor:
        steps, origins = self.search.steps[poses], self.search.origins[poses]
        own = (1 - _shared_overlay(first, second)) / LEVELS
        probes, gallery = first.fine.float().mul_(own), second.fine.float().mul_(own)
        places = self.refinement(steer(probes, self.orders, steps.angle()), gallery, steps, origins)
        across, down = places[:, :, -1] - places[:, :, 0], places[:, -1] - places[:, 0]
        probes = steer(probes, self.orders, (across - 1j * down).mean(1).angle())
        overlap = (first.skin * own * sample(second.skin * own, places)).mean((1, 2, 3))
        agreement = sample(gallery, places).mul_(probes).sum((1, 2, 3)) / FINE**2
        own = F.interpolate(own, scale_factor=2)
        parts = self.doubling @ torch.stack([places.real, places.imag], dim=1) @ self.doubling.T
        texture = first.texture * own * sample(second.texture * own, torch.complex(*parts.unbind(1)))
        agreement += _TEXTURE_WEIGHT * texture.mean((1, 2, 3))
        return agreement / overlap.clamp_min(_LEAST_OVERLAP) ** _OVERLAP_POWER

    def chunk(self, on_cpu: int) -> int:
        return on_cpu if self.orders.is_cpu else 32 * on_cpu


def _blurred(maps: Tensor, sigma: float) -> Tensor:
    return blur(maps, blur_matrix(maps.shape[-1], maps.new_tensor(sigma)))


def _shared_overlay(first: Templates, second: Templates) -> Tensor:
    """1 at the cells (P, 1, FINE, FINE) around which two pictures are alike pixel for pixel.

    That is something on the camera or laid over both, which the skin mask did not know. But if nearly all of the skin
    is similar too, the hand has only kept still.
    """
    one, other = first.texture.float(), second.texture.float()
    window, around = (_band(one, stride, reach) for stride, reach in ((2, 3), (1, 1.5)))
    product, *energies = (window @ (a * b) @ window.T for a, b in ((one, other), (one, one), (other, other)))
    correlation = product * torch.rsqrt(energies[0] * energies[1] + 1)
    skin = (first.skin.minimum(second.skin) / LEVELS).sum((1, 2, 3), True)
    in_register = (correlation > _SIMILAR).sum((1, 2, 3), True) >= _NEARLY_ALL * skin
    return (around @ (correlation > _IDENTICAL).float() @ around.T).clamp_max(1) * ~in_register


def _band(like: Tensor, stride: int, reach: float) -> Tensor:
    """(FINE, stride·FINE): a product with it sums the entries within `reach` of each cell's centre."""
    centres = stride * (torch.arange(FINE, device=like.device) + 0.5) - 0.5
    return ((torch.arange(stride * FINE, device=like.device) - centres[:, None]).abs() < reach).to(like)
