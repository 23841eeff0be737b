"""What a model was trained on. Its stored record is one-way: no other photo of a palm can be matched from it."""

import base64
import hashlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from diffpalm.artifacts.templates import as_templates, hashes_in_every_orientation, matches, orientations

DIGEST_BYTES = 8


def pixel_digest(grey: np.ndarray) -> bytes:
    """Of uint8 (H, W) pixels. It is the same for all eight orientations, and unrelated after any other change."""
    shape, pixels = min((view.shape, view.tobytes()) for view in orientations(grey))
    return hashlib.sha256(repr(shape).encode() + pixels).digest()[:DIGEST_BYTES]


def _no_templates() -> np.ndarray:
    return as_templates(b"")


@dataclass(frozen=True)
class Lineage:
    digests: frozenset[bytes] = frozenset()  # of real images
    generated: Mapping[str, frozenset[str]] = field(default_factory=dict)  # identities, by what they were drawn from
    incomplete: bool = False  # it descends from a version 1 file, whose palms have no digests
    templates: np.ndarray = field(default_factory=_no_templates)  # never in the record
    fitted: frozenset[bytes] = frozenset()  # those of the digests that a recogniser took gradients from
    version_1_templates: np.ndarray = field(default_factory=_no_templates)  # guard their own file, and go no further

    def __or__(self, other: "Lineage") -> "Lineage":
        generated = dict(self.generated)
        for source, names in other.generated.items():
            generated[source] = names | generated.get(source, frozenset())
        templates = np.unique(np.concatenate([self.templates, other.templates]), axis=0)
        incomplete = self.incomplete or other.incomplete
        return Lineage(self.digests | other.digests, generated, incomplete, templates, self.fitted | other.fitted)

    @property
    def all_templates(self) -> np.ndarray:
        return np.concatenate([self.templates, self.version_1_templates])

    def knows(self, digests: Sequence[bytes], thumbnails: np.ndarray) -> np.ndarray:
        """True for each real image that is in this lineage, in any orientation."""
        known = np.array([digest in self.digests for digest in digests], bool)
        for start in range(0, len(known), 256) if len(templates := self.all_templates) else ():
            found = matches(hashes_in_every_orientation(thumbnails[start : start + 256]), templates)
            known[start : start + 256] |= found.reshape(8, -1).any(axis=0)
        return known & (np.ptp(thumbnails, axis=(1, 2)) > 0)  # a blank image is nobody's palm

    def overlaps(self, other: "Lineage") -> bool:
        return bool(
            self.digests & other.digests
            or any(names & self.generated.get(source, frozenset()) for source, names in other.generated.items())
            or (len(other.all_templates) and matches(other.all_templates, self.all_templates).any())
        )

    def to_record(self) -> dict[str, Any]:
        return {
            "digests": _encoded(self.digests),
            "fitted": _encoded(self.fitted),
            "generated": {source: sorted(names) for source, names in sorted(self.generated.items())},
            "incomplete": self.incomplete,
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Lineage":
        return cls(
            _decoded(record["digests"]),
            {source: frozenset(names) for source, names in dict(record["generated"]).items()},
            record["incomplete"],
            fitted=_decoded(record.get("fitted", "")),
            version_1_templates=as_templates(base64.b64decode(record.get("hashes", ""))),
        )


def _encoded(digests: frozenset[bytes]) -> str:
    return base64.b64encode(b"".join(sorted(digests))).decode()


def _decoded(text: str) -> frozenset[bytes]:
    return frozenset(map(bytes, itertools.batched(base64.b64decode(text), DIGEST_BYTES)))
