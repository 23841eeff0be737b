"""The registered matcher: from ROIs to templates, and from pairs of templates to scores."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from diffpalm.registration import bocv
from diffpalm.registration.descriptor import FINE, SIDE, Descriptor, blurred, skin_detail
from diffpalm.registration.distinctness import credit_for_scatter, distinctness
from diffpalm.registration.overlays import deep_lines, motion, shared_patches, shares_a_pattern
from diffpalm.registration.refinement import Refinement
from diffpalm.registration.search import PoseSearch
from diffpalm.registration.skin import SkinMask
from diffpalm.registration.steering import sample, steer

LEVELS = 127  # templates are int8
_BOCV_SHARE, _TEXTURE_WEIGHT = 0.65, 0.8
_LEARNED_GAIN, _TEXTURE_GAIN = 2.0, 3.0  # before each is squashed
_SHARP, _SHARPNESS_POWER = 0.5, 0.33  # the mean square of the texture on sharp skin
_BLURRED = 0.36  # of that; a Gaussian blur of about 3 pixels leaves this much
_OVERLAP_POWER = 0.85  # lower turns away masked owners, and higher lets in masked strangers
_LEAST_OVERLAP, _LEAST_DISTINCTNESS = 0.3, 0.1
_GALLERY_CHUNK, _PAIR_CHUNK = 32, 16  # on a CPU these fit the cache; other devices take 32 times as many


class Templates(NamedTuple):
    """Of N palms. They are biometric data, as the images are."""

    fine: Tensor  # int8 (N, C, FINE, FINE): the learned descriptor, then BOCV
    coarse: Tensor  # int8 (N, D, COARSE, COARSE)
    skin: Tensor  # int8 (N, 1, FINE, FINE): each cell's share
    texture: Tensor  # int8 (N, 1, 2·FINE, 2·FINE): the picture's finest detail
    usable: Tensor  # int8 (N, 1, FINE, FINE): each cell's share of sharp skin
    lines: Tensor  # int8 (N, 1, FINE, FINE): how deep the deepest creases are

    def take(self, rows: Tensor | slice) -> "Templates":
        return Templates(*(part[rows] if isinstance(rows, slice) else part.index_select(0, rows) for part in self))

    @classmethod
    def join(cls, parts: Sequence["Templates"]) -> "Templates":
        return cls(*map(torch.cat, zip(*parts, strict=True)))


class _Maps(NamedTuple):
    """The parts of templates that are scored, as floats."""

    fine: Tensor
    texture: Tensor
    skin: Tensor
    distinctness: Tensor

    @classmethod
    def of(cls, templates: Templates, weights: Tensor) -> "_Maps":
        texture = templates.texture * F.interpolate(weights, scale_factor=2)
        fine, skin = templates.fine.float().mul_(weights), templates.skin * weights
        return cls(fine, texture, skin, distinctness(templates.texture / LEVELS))

    def score(self, other: "_Maps") -> Tensor:
        """The mean agreement of the cells that both show, each weighted by how distinct it is in both."""
        fine, texture, overlap, weights = (a * b for a, b in zip(self, other, strict=True))
        agreement = fine.sum(1, keepdim=True) + _TEXTURE_WEIGHT * F.avg_pool2d(texture, 2)
        total, weight, share = (each.mean((1, 2, 3)) for each in (agreement * weights, overlap * weights, overlap))
        usual_weight = (weight / share.clamp_min(1e-6)).clamp_min(_LEAST_DISTINCTNESS)
        return total / (usual_weight * share.clamp_min(_LEAST_OVERLAP) ** _OVERLAP_POWER)


class RegisteredMatcher(nn.Module):
    orders: Tensor
    doubling: Tensor  # linear interpolation to twice as many cells, as a matrix

    def __init__(self, descriptor: Descriptor, skin_mask: SkinMask) -> None:
        super().__init__()
        self.descriptor, self.skin_mask = descriptor, skin_mask
        self.search, self.refinement = PoseSearch(), Refinement()
        self.register_buffer("orders", torch.tensor([*descriptor.spec.fine_orders, *bocv.ORDERS]).float())
        self.register_buffer("doubling", F.interpolate(torch.eye(FINE)[None], scale_factor=2, mode="linear")[0].T)
        self.requires_grad_(False).eval()

    def describe(self, images: Tensor) -> Templates:
        """Grey (N, 1, SIDE, SIDE) in [-1, 1]."""
        skin = self.skin_mask.skin(images)
        detail = skin_detail(images, skin)
        fine, coarse = self.descriptor(detail)
        # A line agrees with another along its whole length or not at all, so only changes along it are evidence.
        fine = _LEARNED_GAIN * (fine - blurred(fine, 1))
        fine = fine * torch.rsqrt(1 + fine.square().sum(1, keepdim=True))
        texture = torch.tanh(_TEXTURE_GAIN * F.avg_pool2d(detail - blurred(detail, 2), 2))
        fine = torch.cat([(1 - _BOCV_SHARE) ** 0.5 * fine, _BOCV_SHARE**0.5 * bocv.steerable_bocv(detail)], dim=1)
        cells = F.adaptive_avg_pool2d(skin, FINE)
        # Smooth skin has few features, so strangers agree on it by chance. It counts for less.
        sharpness = (blurred(F.avg_pool2d(texture.square(), 2), 2) / (blurred(cells, 2) + 1e-3) / _SHARP).clamp_max(1)
        cut = F.pixel_unshuffle(images, SIDE // FINE)
        has_relief = cut.amax(1, keepdim=True) > cut.amin(1, keepdim=True)  # unlike a JPEG block that lost it all
        usable = cells * (sharpness > _BLURRED) * has_relief
        fine, coarse = fine * cells * sharpness**_SHARPNESS_POWER, coarse * F.avg_pool2d(cells, 2)
        parts = (fine, coarse, cells, texture, usable, deep_lines(images, skin))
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
        skin = first.skin.minimum(second.skin) / LEVELS
        own = (1 - shared_patches(first.texture.float(), second.texture.float(), skin)) / LEVELS
        one, other = _Maps.of(first, own), _Maps.of(second, own)
        places = self.refinement(steer(one.fine, self.orders, steps.angle()), other.fine, steps, origins)
        across, down = places[:, :, -1] - places[:, :, 0], places[:, -1] - places[:, 0]
        turned = one._replace(fine=steer(one.fine, self.orders, (across - 1j * down).mean(1).angle()))
        finer = torch.complex(*(self.doubling @ torch.stack([places.real, places.imag]) @ self.doubling.T))
        cells = torch.cat([other.fine, other.skin, other.distinctness, second.lines, second.skin], dim=1)
        fine, moved_skin, distinct, lines, seen = sample(cells, places).split([len(self.orders) * 2, 1, 1, 1, 1], dim=1)
        score = turned.score(_Maps(fine, sample(other.texture, finer), moved_skin, distinct))
        unmoved = one.score(other).clamp_min(0)
        moves = motion(one.texture, other.texture, F.interpolate(one.distinctness * other.distinctness, scale_factor=2))
        lines_alike = F.cosine_similarity((first.lines * seen).flatten(1), (lines * first.skin).flatten(1))
        # A pattern on both pictures can earn no more at any pose than it does where they lie.
        return (score - shares_a_pattern(moves, score - unmoved, lines_alike) * unmoved) * credit_for_scatter(skin)

    def chunk(self, on_cpu: int) -> int:
        return on_cpu if self.orders.is_cpu else 32 * on_cpu
