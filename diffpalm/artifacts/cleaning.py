"""Rewriting files of format version 1 without their templates."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch

from diffpalm.artifacts.files import write_json
from diffpalm.artifacts.lineage import Lineage
from diffpalm.artifacts.records import Kind, contents_digest, digest_named, migrate, peek_record
from diffpalm.artifacts.templates import hashes_in_every_orientation, matches
from diffpalm.artifacts.weights import save_weights
from diffpalm.errors import require


def clean_files(place: Path, digests: Sequence[bytes], thumbnails: np.ndarray) -> dict[Path, bool]:
    """Return each file that changed, and whether its lineage is incomplete. The images are those to record."""
    require(place.exists(), f"{place} does not exist")
    paths = [place] if place.is_file() else sorted(p for p in place.rglob("*") if p.suffix in (".json", ".safetensors"))
    records = {path: record for path in paths if "lineage" in (record := peek_record(path))}
    require(records, f"{place} holds no weights, prior or generated dataset")
    old = {path for path, record in records.items() if record.get("format_version") == 1}
    records = {path: migrate(record, Kind(record["kind"]), path) for path, record in records.items()}
    lineages = {path: Lineage.from_record(record["lineage"]) for path, record in records.items()}
    wanting = [each for each in lineages.values() if each.incomplete and len(each.version_1_templates)]
    fits = not (digests and wanting) or any(each.knows(digests, thumbnails).any() for each in wanting)
    require(fits, f"no image of data= went into {place}, so nothing was changed")

    cleaned = {}
    for path, record in records.items():
        if path in old:
            record["lineage"] = _recorded(lineages[path], digests, thumbnails).to_record()
            if "subjects" in record:
                subjects = map(Lineage.from_record, record["subjects"])
                record["subjects"] = [_recorded(each, digests, thumbnails).to_record() for each in subjects]
        elif digests and place.is_file():  # no templates are left to tell, so the user's word counts, for one file
            lineage = lineages[path]
            record["lineage"] = replace(lineage, digests=lineage.digests.union(digests), incomplete=False).to_record()
        else:
            continue
        rewrite(path, record)
        cleaned[path] = record["lineage"]["incomplete"]
    return cleaned


def rewrite(path: Path, record: dict[str, Any]) -> None:
    """Give a file another record, under the digest that runs know it by."""
    if record["kind"] != Kind.MANIFEST:
        record = record | {"replaces": {contents_digest(record): digest_named("files", str(path), "")}}
    if path.suffix.lower() == ".json":
        write_json(path.resolve(), record)
    else:
        fields = {key: value for key, value in record.items() if key != "kind"}
        save_weights(path.resolve(), record["kind"], safetensors.torch.load_file(path), **fields)


def _recorded(lineage: Lineage, digests: Sequence[bytes], thumbnails: np.ndarray) -> Lineage:
    """With the images that its templates match."""
    if not (digests and lineage.incomplete and (known := lineage.knows(digests, thumbnails)).any()):
        return lineage
    unmatched = ~matches(lineage.version_1_templates, hashes_in_every_orientation(thumbnails[known]))
    explained = len(lineage.digests.difference(digests))  # by the bundled palms, which the migration recorded
    recorded = lineage.digests.union(itertools.compress(digests, known))
    return replace(lineage, digests=recorded, incomplete=bool(unmatched.sum() > explained))
