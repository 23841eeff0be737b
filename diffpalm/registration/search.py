"""The shift, rotation and scale between two palms, by voting: a generalised Hough transform on coarse descriptors."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from diffpalm.registration.descriptor import COARSE
from diffpalm.registration.steering import cell_centres, steer

_VOTERS = (1, 4, 6, 9, 11, 14)  # the probe's rows and columns that vote
_DEGREES = (-30, -20, -10, 0, 10, 20, 30)
_STEERED = (-22, 0, 22)  # descriptors bear the rest of the rotation
_SCALES = tuple(1.15**power for power in range(-2, 3))
_REACH = 6  # cells
_FARTHEST = 2.0  # of the squared shift, rotation and scale, each as a share of its limit


class PoseSearch(nn.Module):
    """At pose k, the probe's place z shows what the gallery's steps[k]·z + origins[k] does."""

    steps: Tensor
    origins: Tensor
    voters: Tensor
    votes: Tensor
    starts: Tensor
    weights: Tensor

    def __init__(self) -> None:
        super().__init__()
        shifts = torch.arange(-_REACH, _REACH + 1.0)
        poses = torch.cartesian_prod(torch.tensor(_DEGREES).float(), torch.tensor(_SCALES).log(), shifts, shifts)
        degrees, log_scale, x, y = poses[(poses / poses.amax(0)).square().sum(1) <= _FARTHEST].T
        steps, origins = torch.polar(log_scale.exp(), degrees.deg2rad()), torch.complex(x, y) * 2 / COARSE
        lines = torch.tensor(_VOTERS)
        voters = (lines[:, None] * COARSE + lines).flatten()
        places = steps[:, None] * cell_centres(COARSE).flatten()[voters] + origins[:, None]
        cells = ((torch.view_as_real(places) + 1) * COARSE / 2).floor().long()
        inside = ((cells >= 0) & (cells < COARSE)).all(-1)
        steered = (degrees[:, None] - torch.tensor(_STEERED)).abs().argmin(1)
        rows = steered[:, None] * len(voters) + torch.arange(len(voters))
        counts = inside.sum(1)
        tables = {
            "steps": steps,
            "origins": origins,
            "voters": voters,
            "votes": ((rows * COARSE + cells[..., 1]) * COARSE + cells[..., 0])[inside],
            "starts": counts.cumsum(0) - counts,
            "weights": (counts * len(voters)).rsqrt().repeat_interleave(counts),  # chance then spreads alike at each
        }
        for name, table in tables.items():
            self.register_buffer(name, table, persistent=False)

    def queries(self, coarse: Tensor, orders: Tensor) -> Tensor:
        """Probes' int8 maps (P, D, COARSE, COARSE) to their voters at each rotation (P, R, D)."""
        voters = coarse.flatten(2)[..., self.voters].transpose(0, 1).float().expand(len(_STEERED), -1, -1, -1)
        turned = steer(voters, orders, voters.new_tensor(_STEERED).deg2rad()).permute(2, 0, 3, 1).flatten(1, 2)
        return turned.round().clamp(-127, 127).to(torch.int8).contiguous()

    def keys(self, coarse: Tensor) -> Tensor:
        """A gallery's maps with the palms last, so that each vote is one vector sum over them all."""
        keys = coarse.flatten(2).permute(1, 2, 0).contiguous()
        return keys if keys.is_cpu and torch.cpu._is_vnni_supported() else keys.float()

    def agreement(self, query: Tensor, keys: Tensor) -> Tensor:
        """Of one probe with each palm of a gallery (G,), at their best pose."""
        return self._vote(_product(query, keys.flatten(1)).view(-1, keys.shape[-1]))[0]

    def forward(self, queries: Tensor, coarse: Tensor) -> tuple[Tensor, Tensor]:
        """For pairs of a probe's queries and another palm's maps, the best agreement (P,) and its pose's number."""
        return self._vote((queries.float() @ coarse.flatten(2).float()).flatten(1).T.contiguous())

    def _vote(self, similarity: Tensor) -> tuple[Tensor, Tensor]:
        totals = F.embedding_bag(self.votes, similarity, self.starts, mode="sum", per_sample_weights=self.weights)
        # Pooling finds the maximum with vector instructions, and `max` over rows does not.
        best, poses = F.max_pool2d(totals[None, None].permute(0, 3, 1, 2), (1, len(totals)), return_indices=True)
        return best.flatten(), poses.flatten()


def _product(query: Tensor, keys: Tensor) -> Tensor:
    """These integers are exact in float32 too. Where the hardware multiplies int8, that is three times as fast."""
    return torch._int_mm(query, keys).float() if keys.dtype == torch.int8 else query.float() @ keys
