"""Contact sheets."""

from collections.abc import Sequence

import numpy as np

_GAP = 2


def contact_sheet(rows: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    """Rows of uint8 (C, H, W) tiles as one (C, H, W) picture. Grey and colour tiles may mix."""
    channels = max(len(tile) for row in rows for tile in row)
    height, width = (side + _GAP for side in rows[0][0].shape[1:])
    sheet = np.full((channels, len(rows) * height + _GAP, max(map(len, rows)) * width + _GAP), 255, np.uint8)
    for y, row in enumerate(rows):
        for x, tile in enumerate(row):
            sheet[:, y * height + _GAP : (y + 1) * height, x * width + _GAP : (x + 1) * width] = tile
    return sheet
