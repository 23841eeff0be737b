"""What a model was trained on, as 32-byte hashes that survive copying, resizing and JPEG."""

import base64
import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.fft

THUMBNAIL = 32
_BITS = 256
MATCH_DISTANCE = 40  # between a JPEG copy and a stranger: see docs/formats.md


@functools.cache
def _band() -> tuple[np.ndarray, np.ndarray]:
    """The lowest DCT frequencies above those of shading and principal lines, which strangers share."""
    rows, columns = np.divmod(np.arange(THUMBNAIL**2), THUMBNAIL)
    chosen = np.argsort(rows**2 + columns**2, kind="stable")[32 : 32 + _BITS]
    return rows[chosen], columns[chosen]


def image_hashes(thumbnails: np.ndarray) -> np.ndarray:
    """Grey (N, 32, 32) to (N, 32) bytes: the signs of 256 DCT coefficients."""
    rows, columns = _band()
    return np.packbits(scipy.fft.dctn(thumbnails.astype(np.float32), axes=(1, 2))[:, rows, columns] > 0, axis=1)


def nearest_distances(queries: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each query hash's Hamming distance to its nearest known one."""
    nearest = np.full(len(queries), _BITS)
    signs = np.unpackbits(queries, axis=1).astype(np.float32) * 2 - 1
    block = max(1, 2**24 // len(queries))
    for start in range(0, len(known), block):
        agreement = signs @ (np.unpackbits(known[start : start + block], axis=1).astype(np.float32) * 2 - 1).T
        nearest = np.minimum(nearest, (_BITS - agreement.max(axis=1)) // 2)
    return nearest


@dataclass
class Lineage:
    """Real images by hash. Generated identities by their dataset's fingerprint, as they can number millions."""

    hashes: np.ndarray = field(default_factory=lambda: np.zeros((0, _BITS // 8), np.uint8))
    generated: dict[str, list[str]] = field(default_factory=dict)

    def __or__(self, other: "Lineage") -> "Lineage":
        generated = {
            name: sorted({*self.generated.get(name, ()), *other.generated.get(name, ())})
            for name in self.generated | other.generated
        }
        return Lineage(np.unique(np.concatenate([self.hashes, other.hashes]), axis=0), generated)

    def overlaps(self, other: "Lineage") -> bool:
        return bool((nearest_distances(other.hashes, self.hashes) <= MATCH_DISTANCE).any())

    def knows(self, upright: np.ndarray) -> np.ndarray:
        views = [np.rot90(view, turns, axes=(1, 2)) for view in (upright, upright[..., ::-1]) for turns in range(4)]
        distances = nearest_distances(np.concatenate([image_hashes(view) for view in views]), self.hashes)
        # A blank image has no coefficients to speak of, and is nobody's palm.
        return (distances.reshape(len(views), -1).min(axis=0) <= MATCH_DISTANCE) & (upright.std(axis=(1, 2)) > 0)

    def to_record(self) -> dict[str, Any]:
        return {"hashes": base64.b64encode(self.hashes.tobytes()).decode(), "generated": self.generated}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Lineage":
        hashes = np.frombuffer(base64.b64decode(record["hashes"]), np.uint8).reshape(-1, _BITS // 8)
        return cls(hashes, record["generated"])
