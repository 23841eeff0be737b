"""K-step noise sharing (§3.3, Eq. 8).

Noise is a pure function of (seed, identity, time) when shared, and of the sample too when not. So a palm
does not depend on its batch, its rank or its device.
"""

import enum
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from diffpalm.diffusion.config import Sharing, T
from diffpalm.diffusion.schedule import CLEAN, alpha_bar, step_variance
from diffpalm.pixels import send

_SHARED = -1  # stands in for the sample number


class Stream(enum.IntEnum):
    """What is drawn apart from any step. Each stands in for a time past the last."""

    TONE = T + 1
    STYLE = T + 2
    LATENT = T + 3
    POSE = T + 4
    PHOTO = T + 5
    SENSOR = T + 6


def _mix(x: Tensor) -> Tensor:
    """SplitMix64's step (Steele et al., 2014) on wrapping int64. The masks make the shifts logical."""
    x = x * (0x9E3779B97F4A7C15 - 2**64)
    x = (x ^ ((x >> 30) & (2**34 - 1))).mul_(0xBF58476D1CE4E5B9 - 2**64)
    x = (x ^ ((x >> 27) & (2**37 - 1))).mul_(0x94D049BB133111EB - 2**64)
    return x ^ ((x >> 31) & (2**33 - 1))


def keyed_normal(keys: np.ndarray | Tensor, shape: Sequence[int], device: torch.device | str = "cpu") -> Tensor:
    """One standard normal array for each row of integer `keys`. torch's own generators differ by device."""
    columns = torch.as_tensor(keys).T
    state = torch.zeros_like(columns[0], dtype=torch.int64)
    for column in columns:
        state = _mix(state + column + 1)
    count = math.prod(shape)
    bits = _mix(send(state, device)[:, None] + torch.arange((count + 1) // 2, device=device)).view(torch.int32)
    uniform = ((bits[:, :count] >> 8).float() + 0.5) / 2**23  # in (-1, 1)
    return uniform.erfinv_().mul_(math.sqrt(2)).view(len(keys), *shape)


class Piece(NamedTuple):
    """White noise for the part of a step that runs from time `high` down to `low`."""

    high: int
    low: int
    noise: Tensor


@dataclass
class SharedNoise:
    """The noise for one batch, whose row i is sample `samples[i]` of identity `identities[i]`."""

    sharing: Sharing
    seed: int
    identities: Sequence[int]
    samples: Sequence[int]
    shape: Sequence[int]
    device: torch.device | str = "cpu"
    warp: Callable[[Tensor, Tensor], Tensor] | None = None  # bends shared noise, given private noise to fill gaps

    def start(self) -> Tensor:
        """x_T."""
        return self._draw(T, self.sharing.share_start and self.sharing.K > 0)

    def pieces(self, t: int, s: int) -> list[Piece]:
        """The step from t down to s, cut where sharing starts or stops."""
        last = self.sharing.share == "last"
        # The paper's step from time u adds z_u. "Last K" shares every u < K, and "first K" every u >= T - K.
        boundary = self.sharing.K - 1 if last else T - self.sharing.K - 1
        times = [t, boundary, s] if s < boundary < t else [t, s]
        return [Piece(a, b, self._draw(a, (a <= boundary) == last)) for a, b in itertools.pairwise(times)]

    def step(self, t: int, s: int) -> Tensor:
        """Unit noise for any sampler's step from t to s: √w·shared + √(1-w)·private, by share of variance."""
        pieces = self.pieces(t, s)
        if len(pieces) == 1 or s == CLEAN:
            return pieces[-1].noise
        early, late = pieces
        late_share = float(step_variance(late.high, s) / step_variance(t, s))
        return math.sqrt(1 - late_share) * early.noise + math.sqrt(late_share) * late.noise

    def at_once(self, power: Tensor) -> Tensor:
        """Unit noise for all T steps together, for coefficients whose variances are `power`.

        Each is shared in the proportion that the shared steps would settle, if the coefficient were Gaussian.
        """

        def unsettled(time: int) -> Tensor:
            level = float(alpha_bar(time))
            return (1 - level) / (level * power + (1 - level))

        K, last = self.sharing.K, self.sharing.share == "last"
        share = unsettled(K - 1) if last else unsettled(T - 1) - unsettled(T - K - 1)
        if self.sharing.share_start and K:
            share = share + 1 - unsettled(T - 1)
        palm, sample = (self._draw(Stream.LATENT, shared) for shared in (True, False))
        return share.clamp_min(0).sqrt() * palm + (1 - share).clamp_min(0).sqrt() * sample

    def beside(self, shape: Sequence[int], shared: bool, stream: Stream) -> Tensor:
        """Normal draws (B, *shape) of each identity or each sample, apart from those of any step."""
        return replace(self, shape=shape, warp=None)._draw(stream, shared)

    def _draw(self, time: int, shared: bool) -> Tensor:
        keys = np.stack(np.broadcast_arrays(self.seed, self.identities, _SHARED if shared else self.samples, time), 1)
        distinct, rows = np.unique(keys.astype(np.int64), axis=0, return_inverse=True)
        noise = keyed_normal(distinct, self.shape, self.device)[send(torch.from_numpy(rows.ravel()), self.device)]
        return self.warp(noise, self._draw(time, shared=False)) if shared and self.warp else noise
