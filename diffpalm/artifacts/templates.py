"""Perceptual hashes, which find a resized or recompressed copy of an image.

They also match other photos of the same palm, so they are biometric templates. They never go into a file that is
meant for sharing: only into the private file of a recogniser's run folder.
"""

import functools
import os
from pathlib import Path

import numpy as np

from diffpalm.artifacts.files import atomic
from diffpalm.artifacts.paths import PRIVATE_FILE

THUMBNAIL = 32
TEMPLATE_BYTES = 32
_BITS = 8 * TEMPLATE_BYTES
_MATCH_DISTANCE = 40  # between a JPEG copy and a stranger: see docs/formats.md


@functools.cache
def _band() -> tuple[np.ndarray, np.ndarray]:
    """The lowest DCT frequencies above those of shading and principal lines, which strangers share."""
    rows, columns = np.divmod(np.arange(THUMBNAIL**2), THUMBNAIL)
    chosen = np.argsort(rows**2 + columns**2, kind="stable")[32 : 32 + _BITS]
    return rows[chosen], columns[chosen]


def image_hashes(thumbnails: np.ndarray) -> np.ndarray:
    """Grey (N, 32, 32) to (N, 32) bytes: the signs of 256 DCT coefficients."""
    import scipy.fft  # slow to import, and most commands never hash

    rows, columns = _band()
    return np.packbits(scipy.fft.dctn(thumbnails.astype(np.float32), axes=(1, 2))[:, rows, columns] > 0, axis=1)


def _nearest_distances(queries: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each query hash's Hamming distance to its nearest known one."""
    nearest = np.full(len(queries), _BITS)
    signs = np.unpackbits(queries, axis=1).astype(np.float32) * 2 - 1
    block = max(1, 2**24 // max(1, len(queries)))
    for start in range(0, len(known), block):
        agreement = signs @ (np.unpackbits(known[start : start + block], axis=1).astype(np.float32) * 2 - 1).T
        nearest = np.minimum(nearest, (_BITS - agreement.max(axis=1)) // 2)
    return nearest


def as_templates(data: bytes) -> np.ndarray:
    return np.frombuffer(data, np.uint8, len(data) - len(data) % TEMPLATE_BYTES).reshape(-1, TEMPLATE_BYTES)


def matches(queries: np.ndarray, known: np.ndarray) -> np.ndarray:
    return _nearest_distances(queries, known) <= _MATCH_DISTANCE


def hashes_in_every_orientation(thumbnails: np.ndarray) -> np.ndarray:
    """(8·N, 32): all N images in one orientation, then all in the next."""
    return np.concatenate([image_hashes(view) for view in orientations(thumbnails)])


def orientations(images: np.ndarray) -> list[np.ndarray]:
    """The four rotations of (..., H, W), and those of its mirror."""
    return [np.rot90(view, turns, axes=(-2, -1)) for view in (images, images[..., ::-1]) for turns in range(4)]


def write_private(folder: Path, templates: np.ndarray) -> None:
    if len(templates):
        with atomic(folder / PRIVATE_FILE) as partial:
            partial.touch(0o600)
            partial.write_bytes(templates.tobytes())


def read_private(folder: Path) -> np.ndarray:
    """Empty if there is no such file, or if it is another user's."""
    return as_templates((folder / PRIVATE_FILE).read_bytes() if os.access(folder / PRIVATE_FILE, os.R_OK) else b"")
