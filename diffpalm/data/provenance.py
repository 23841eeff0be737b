"""The lineage of a dataset, and whether weights have seen its palms."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from diffpalm.artifacts.lineage import THUMBNAIL, Lineage, image_hashes
from diffpalm.data.datasets import Palms
from diffpalm.errors import require


def _thumbnails(palms: Palms) -> Iterator[np.ndarray]:
    return (batch[:, 0] for batch in palms.batches(THUMBNAIL, 1))


def _hashes(palms: Palms) -> np.ndarray:
    return np.concatenate(list(map(image_hashes, _thumbnails(palms))))


def subject_records(palms: Palms) -> list[dict[str, Any]]:
    """The photos of each real identity, by which new images of it are known for that person's."""
    if palms.manifest is not None:
        return [palms.manifest["subjects"][int(name) - 1] for name in palms.identities] if palms.depicts_people else []
    hashes, classes = _hashes(palms), palms.classes()
    return [Lineage(hashes[classes == index]).to_record() for index in range(len(palms.identities))]


def lineage_of(datasets: Iterable[Palms]) -> Lineage:
    total = Lineage()
    for palms in datasets:
        if palms.manifest is None:
            total |= Lineage(_hashes(palms))
        else:
            total |= Lineage.from_record(palms.manifest["lineage"])
            total |= Lineage(generated={palms.manifest["fingerprint"]: [path.parent.name for path in palms.paths]})
    return total


def seen_by(lineage: Lineage, palms: Palms) -> np.ndarray:
    """True for each image that is in the lineage, even if it has since been turned or mirrored."""
    if palms.manifest is None:
        return seen_images(lineage, palms)
    trained = set(lineage.generated.get(palms.manifest["fingerprint"], ()))
    subjects = enumerate(palms.manifest.get("subjects", ()), 1)
    trained |= {f"{number:07d}" for number, record in subjects if lineage.overlaps(Lineage.from_record(record))}
    return np.array([path.parent.name in trained for path in palms.paths])


def seen_images(lineage: Lineage, palms: Palms) -> np.ndarray:
    return np.concatenate(list(map(lineage.knows, _thumbnails(palms))))


def require_unseen(lineage: Lineage, palms: Palms, owner: str, remedy: str) -> None:
    seen = seen_by(lineage, palms)
    identities = {label.identity for label, was_seen in zip(palms.labels, seen, strict=True) if was_seen}
    cause = f"{len(identities):,} identities of {palms.name} went into {owner}"
    require(not identities, f"{cause}, such as {palms.paths[seen.argmax()]}: {remedy}")
