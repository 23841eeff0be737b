"""What a model was trained on, as 32-byte hashes that survive copying, resizing and JPEG."""

import base64
import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.fft

from diffpalm.data.datasets import Palms
from diffpalm.errors import require

_SIDE = 32
_BITS = 256
MATCH_DISTANCE = 40  # between a JPEG copy and a stranger: see docs/formats.md


@functools.cache
def _band() -> tuple[np.ndarray, np.ndarray]:
    """The lowest DCT frequencies above those of shading and principal lines, which strangers share."""
    rows, columns = np.divmod(np.arange(_SIDE**2), _SIDE)
    chosen = np.argsort(rows**2 + columns**2, kind="stable")[32 : 32 + _BITS]
    return rows[chosen], columns[chosen]


def image_hashes(thumbnails: np.ndarray) -> np.ndarray:
    """Grey (N, 32, 32) to (N, 32) bytes: the signs of 256 DCT coefficients."""
    rows, columns = _band()
    return np.packbits(scipy.fft.dctn(thumbnails.astype(np.float32), axes=(1, 2))[:, rows, columns] > 0, axis=1)


def _thumbnails(palms: Palms) -> Iterator[np.ndarray]:
    return (batch[:, 0] for batch in palms.batches(_SIDE, 1))


def _hashes(palms: Palms) -> np.ndarray:
    return np.concatenate(list(map(image_hashes, _thumbnails(palms))))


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

    @classmethod
    def of(cls, datasets: Iterable[Palms]) -> "Lineage":
        total = cls()
        for palms in datasets:
            if palms.manifest is None:
                total |= cls(_hashes(palms))
            else:
                total |= cls.from_record(palms.manifest["lineage"])
                total |= cls(generated={palms.manifest["fingerprint"]: [path.parent.name for path in palms.paths]})
        return total

    def __or__(self, other: "Lineage") -> "Lineage":
        generated = {
            name: sorted({*self.generated.get(name, ()), *other.generated.get(name, ())})
            for name in self.generated | other.generated
        }
        return Lineage(np.unique(np.concatenate([self.hashes, other.hashes]), axis=0), generated)

    def seen(self, palms: Palms) -> np.ndarray:
        """True for each image that is in this lineage, even if it has since been turned or mirrored."""
        if palms.manifest is not None:
            trained = set(self.generated.get(palms.manifest["fingerprint"], ()))
            subjects = enumerate(palms.manifest.get("subjects", ()), 1)
            trained |= {f"{number:07d}" for number, record in subjects if self._overlaps(self.from_record(record))}
            return np.array([path.parent.name in trained for path in palms.paths])
        return self.seen_images(palms)

    def seen_images(self, palms: Palms) -> np.ndarray:
        """By the hashes alone."""
        return np.concatenate(list(map(self._knows, _thumbnails(palms))))

    def _overlaps(self, other: "Lineage") -> bool:
        return bool((nearest_distances(other.hashes, self.hashes) <= MATCH_DISTANCE).any())

    def _knows(self, upright: np.ndarray) -> np.ndarray:
        views = [np.rot90(view, turns, axes=(1, 2)) for view in (upright, upright[..., ::-1]) for turns in range(4)]
        distances = nearest_distances(np.concatenate([image_hashes(view) for view in views]), self.hashes)
        # A blank image has no coefficients to speak of, and is nobody's palm.
        return (distances.reshape(len(views), -1).min(axis=0) <= MATCH_DISTANCE) & (upright.std(axis=(1, 2)) > 0)

    def require_unseen(self, palms: Palms, owner: str, remedy: str) -> None:
        seen = self.seen(palms)
        identities = {label.identity for label, was_seen in zip(palms.labels, seen, strict=True) if was_seen}
        cause = f"{len(identities):,} identities of {palms.name} went into {owner}"
        require(not identities, f"{cause}, such as {palms.paths[seen.argmax()]}: {remedy}")

    def to_record(self) -> dict[str, Any]:
        return {"hashes": base64.b64encode(self.hashes.tobytes()).decode(), "generated": self.generated}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Lineage":
        hashes = np.frombuffer(base64.b64decode(record["hashes"]), np.uint8).reshape(-1, _BITS // 8)
        return cls(hashes, record["generated"])


def subject_records(palms: Palms) -> list[dict[str, Any]]:
    """The photos of each real identity, by which new images of it are known for that person's."""
    if palms.manifest is not None:
        return [palms.manifest["subjects"][int(name) - 1] for name in palms.identities] if palms.depicts_people else []
    hashes, classes = _hashes(palms), palms.classes()
    return [Lineage(hashes[classes == index]).to_record() for index in range(len(palms.identities))]
