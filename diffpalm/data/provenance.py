"""The lineage of a dataset, and whether weights have seen its palms."""

import functools
import operator
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from diffpalm.artifacts.files import digest_value
from diffpalm.artifacts.lineage import Lineage
from diffpalm.artifacts.templates import image_hashes
from diffpalm.data.datasets import Palms
from diffpalm.data.fingerprints import fingerprints
from diffpalm.diffusion.config import T
from diffpalm.errors import require
from diffpalm.runtime.config import note


def own_lineage(palms: Palms) -> Lineage:
    """The palms that these images show, without those that only shaped their generator."""
    digests, thumbnails = fingerprints(palms.take(np.flatnonzero(~palms.generated())).paths)
    generated: dict[str, set[str]] = defaultdict(set)
    subjects = []
    for number in _generated_identities(palms):
        assert palms.manifest
        for source, name in _names(palms.manifest, number)[1:] or _names(palms.manifest, number):
            generated[source].add(name)
        subjects.append(_subject(palms.manifest, number))
    own = Lineage(frozenset(digests), {key: frozenset(names) for key, names in generated.items()})
    own = replace(own, templates=image_hashes(thumbnails)) if digests else own
    return functools.reduce(operator.or_, filter(None, subjects), own)


def lineage_of(datasets: Iterable[Palms]) -> Lineage:
    """All that training on these passes on."""
    total = Lineage()
    for palms in datasets:
        total |= own_lineage(palms) | (Lineage.from_record(palms.manifest["lineage"]) if palms.manifest else Lineage())
    return total


def subject_records(palms: Palms) -> list[dict[str, Any]]:
    """What each identity was known by, so that new images of it are known too."""
    order = np.argsort(classes := palms.classes(), kind="stable")
    return [own_lineage(palms.take(rows)).to_record() for rows in np.split(order, np.cumsum(np.bincount(classes))[:-1])]


def seen_by(lineage: Lineage, palms: Palms) -> np.ndarray:
    """True for each image whose palm is in the lineage."""

    def knows(manifest: dict[str, Any], number: str) -> bool:
        named = any(name in lineage.generated.get(source, ()) for source, name in _names(manifest, number))
        return named or bool((subject := _subject(manifest, number)) and lineage.overlaps(subject))

    known = {number for number in _generated_identities(palms) if palms.manifest and knows(palms.manifest, number)}
    if palms.manifest and any(re.fullmatch(r"\w{64}", source) for source in lineage.generated):
        # Version 1 knew a dataset only by the digest of all its settings.
        for steps in range(2, T + 1):
            known.update(lineage.generated.get(digest_value(palms.manifest["settings"] | {"steps": steps}), ()))
    seen, real = np.array([path.parent.name in known for path in palms.paths], bool), ~palms.generated()
    seen[real] |= lineage.knows(*fingerprints(palms.take(np.flatnonzero(real)).paths))
    return seen


def require_unseen(lineage: Lineage, palms: Palms, owner: str, remedy: str) -> None:
    seen = seen_by(lineage, palms)
    identities = {label.identity for label, was_seen in zip(palms.labels, seen, strict=True) if was_seen}
    cause = f"{len(identities):,} identities of {palms.name} went into {owner}"
    remedy = f"generate them with another seed=, {remedy}" if palms.synthetic else remedy
    require(not identities, f"{cause}, such as {palms.paths[seen.argmax()]}: {remedy}")
    if lineage.incomplete and not len(lineage.version_1_templates) and not palms.synthetic:
        note(f"{owner} descends from a 0.1.0 file whose palms are not on record: diffpalm clean records them")


def _generated_identities(palms: Palms) -> set[str]:
    """By their folders, so that images which were saved again, and lost their marks, are still known."""
    names = {path.parent.name for path in palms.paths} if palms.manifest else set()
    return {name for name in names if re.fullmatch(r"\d{7}", name) and 0 < int(name) <= (palms.manifest or {})["ids"]}


def _names(manifest: dict[str, Any], number: str) -> list[tuple[str, str]]:
    """Each (source, name) that a generated identity goes by. The first is its place in this one dataset.

    A seed and a number fix its creases and its shared noise, whatever the steps, K, prior or generator.
    """
    names = [(manifest["fingerprint"], number)]
    if manifest["command"] == "generate":
        names.append((f"seed {manifest['settings']['seed']}", number))
    if maps := manifest.get("crease_maps"):
        names.append(("crease maps", maps[int(number) - 1]))
    return names


def _subject(manifest: dict[str, Any], number: str) -> Lineage | None:
    """Whom a personalized identity depicts."""
    return Lineage.from_record(manifest["subjects"][int(number) - 1]) if manifest.get("subjects") else None
