"""FlowPalm's geometry (CVPR 2026): each sample bends by a smooth field, as a hand does when it cups.

A field is a (2, KNOTS, KNOTS) grid of x and y displacements, as shares of the image's side.
"""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from diffpalm.creases.gaussian import Gaussian

KNOTS = 5
FIELD_SIZE = 2 * KNOTS**2
_SIDE = 128
_LEAST_AGREEMENT = 0.5


def _detail(image: np.ndarray) -> np.ndarray:
    grey = cv2.resize(image, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
    band = cv2.GaussianBlur(grey, (0, 0), 1) - cv2.GaussianBlur(grey, (0, 0), 5)
    return (128 + 40 * band / (band.std() + 1e-6)).clip(0, 255).astype(np.uint8)


def measure_field(first: np.ndarray, second: np.ndarray) -> np.ndarray | None:
    """The field that bends `second` onto `first`, by optical flow. None if the flow does not align them."""
    first, second = _detail(first), _detail(second)
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(first, second, None)  # type: ignore[call-overload]
    field = cv2.resize(flow, (KNOTS, KNOTS), interpolation=cv2.INTER_AREA).transpose(2, 0, 1) / _SIDE
    bent = displaced(torch.from_numpy(second)[None, None].float(), torch.from_numpy(field)[None], _SIDE)
    inner = np.s_[16:-16, 16:-16]
    return field if np.corrcoef(first[inner].ravel(), bent[0, 0][inner].ravel())[0, 1] >= _LEAST_AGREEMENT else None


def fit_fields(fields: np.ndarray) -> Gaussian:
    """A pair differs by two samples' fields, so one sample has half of the pairs' covariance."""
    rows = fields.reshape(len(fields), FIELD_SIZE).astype(float)
    return Gaussian(np.zeros(FIELD_SIZE), rows.T @ rows / len(rows) / 2)


def displaced(canvases: Tensor, fields: Tensor, size: int) -> Tensor:
    """The middle (size, size) of each canvas, with every pixel taken from where its field points."""
    side, device = canvases.shape[-1], fields.device
    across = (torch.arange(size, device=device) + 0.5) / size
    weights = (1 - ((KNOTS - 1) * across[:, None] - torch.arange(KNOTS, device=device)).abs()).relu()
    steps, moves = (2 * across - 1) * (size / side), weights @ fields.float() @ weights.T * (2 * size / side)
    grid = torch.stack([moves[:, 0] + steps, moves[:, 1] + steps[:, None]], dim=-1)
    # Bicubic, since bilinear would blur away the finest wrinkles.
    return F.grid_sample(canvases, grid, "bicubic", "reflection", align_corners=False)
