"""From a rough pose to a smooth warp, so that parts of a palm may slip as the hand opens and closes.

Each block of the probe measures how far it has slipped, and how surely in each direction: a block that holds one
straight line cannot tell its place along it. A Gaussian process joins those measurements into one field.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from diffpalm.registration.descriptor import FINE
from diffpalm.registration.steering import cell_centres

_BLOCKS = 4  # a side
_BLOCK = FINE // _BLOCKS
_REACHES = (2, 2)  # of each round, in cells
_SHARPNESS = 50.0  # from a block's mean agreement to log-likelihood
_AFFINE, _LOCAL, _LENGTH = 1.0, 0.35, 0.6  # the prior: two deviations in cells, and a length in half sides
_LEAST_VARIANCE = 0.05


def _covariance(places: Tensor) -> Tensor:
    """Between the slip at complex `places` (...) and at the blocks' centres: (..., blocks)."""
    places, knots = places[..., None], cell_centres(_BLOCKS).flatten()
    local = torch.exp(-(places - knots).abs().square() / (2 * _LENGTH**2))
    return _AFFINE**2 * (1 + (places * knots.conj()).real) + _LOCAL**2 * local


class Refinement(nn.Module):
    places: Tensor
    to_places: Tensor
    to_blocks: Tensor

    def __init__(self) -> None:
        super().__init__()
        side = FINE + 2 * max(_REACHES)
        self.register_buffer("places", cell_centres(side) * side / FINE, persistent=False)
        self.register_buffer("to_places", _covariance(self.places.flatten()).T * 2 / FINE, persistent=False)
        self.register_buffer("to_blocks", _covariance(cell_centres(_BLOCKS).flatten()), persistent=False)

    def forward(self, probes: Tensor, gallery: Tensor, steps: Tensor, origins: Tensor) -> Tensor:
        """For pairs of maps (P, C, FINE, FINE), the place (P, FINE, FINE) in the gallery's of each probe cell.

        The probes' descriptors must be steered to their poses, `steps` and `origins` (P,), already.
        """
        count, channels = probes.shape[:2]
        kernels = probes.reshape(count, channels, _BLOCKS, _BLOCK, _BLOCKS, _BLOCK).permute(0, 2, 4, 1, 3, 5)
        kernels = kernels.reshape(-1, 1, _BLOCK, _BLOCK)
        weights = probes.new_zeros(count, _BLOCKS**2, 2)

        table = F.pad(gallery, (1, 2, 1, 2)).permute(0, 2, 3, 1).contiguous()

        def places(reach: int) -> Tensor:
            inner = slice(max(_REACHES) - reach, max(_REACHES) + FINE + reach)
            slip = (weights.mT @ self.to_places).unflatten(-1, self.places.shape)[..., inner, inner]
            return (
                steps[:, None, None] * (self.places[inner, inner] + torch.complex(*slip.unbind(1)))
                + origins[:, None, None]
            )

        for reach in _REACHES:
            slip, covariance = _measured(_cost_volume(kernels, _windows(table, places(reach), reach)), reach)
            weights = self._fitted(slip + self.to_blocks @ weights, covariance)
        return places(0).contiguous()

    def _fitted(self, slips: Tensor, covariance: Tensor) -> Tensor:
        """The process's weights (P, blocks, 2) for slips of that shape, with errors (P, blocks, 2, 2)."""
        noise = torch.diag_embed(covariance.permute(0, 2, 3, 1)).permute(0, 3, 1, 4, 2).flatten(3).flatten(1, 2)
        prior = torch.kron(self.to_blocks, torch.eye(2, device=slips.device))
        return torch.linalg.solve(prior + noise, slips.flatten(1)).view_as(slips)


def _windows(table: Tensor, places: Tensor, reach: int) -> Tensor:
    """What lies around each block (W, W, P, blocks, C), from padded maps with their channels last.

    This is bilinear sampling. As sums of four rows it is vectorised over the channels, which `grid_sample` is not.
    """
    count, side, _, channels = table.shape
    window = _BLOCK + 2 * reach
    around = places.unfold(1, window, _BLOCK).unfold(2, window, _BLOCK).permute(3, 4, 0, 1, 2).contiguous()
    points = (torch.view_as_real(around) * (FINE / 2) + (FINE + 1) / 2).clamp(0, FINE + 1)
    corners = points.int()
    (right, below), (x, y) = (points - corners).unbind(-1), corners.unbind(-1)
    first = y * side + x + side**2 * torch.arange(count, dtype=torch.int32, device=table.device)[:, None, None]
    rows = torch.stack([first, first + 1, first + side, first + (side + 1)], dim=-1)
    both = right * below
    shares = torch.stack([1 - right - below + both, right - both, below - both, both], dim=-1)
    sampled = F.embedding_bag(
        rows.view(-1, 4), table.view(-1, channels), per_sample_weights=shares.view(-1, 4), mode="sum"
    )
    return sampled.view(window, window, count, _BLOCKS**2, channels)


def _cost_volume(kernels: Tensor, windows: Tensor) -> Tensor:
    """Each block's mean agreement at each shift (P, blocks, shifts), by one depthwise convolution."""
    products = F.conv2d(windows.flatten(2)[None].permute(0, 3, 1, 2), kernels, groups=len(kernels))
    return products.permute(0, 2, 3, 1).reshape(-1, *windows.shape[2:]).sum(-1).permute(1, 2, 0) / _BLOCK**2


def _measured(volume: Tensor, reach: int) -> tuple[Tensor, Tensor]:
    """The mean and covariance of each block's shift, in cells."""
    shifts = torch.view_as_real(cell_centres(2 * reach + 1, volume.device).flatten()) * (reach + 0.5)
    chances = (_SHARPNESS * volume).contiguous().softmax(-1)
    mean = chances @ shifts
    moments = (chances @ (shifts[:, :, None] * shifts[:, None]).flatten(1)).unflatten(-1, (2, 2))
    return mean, moments - mean[..., None] * mean[..., None, :] + _LEAST_VARIANCE * torch.eye(2, device=volume.device)
