"""Every stored record names its kind and its format version, and is migrated to the current one when it is read."""

import json
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from diffpalm.artifacts.files import digest_files, digest_value, read_json
from diffpalm.artifacts.migrations import from_version_1
from diffpalm.artifacts.paths import locate
from diffpalm.errors import InputError, first_line, require

FORMAT_VERSION = 2
RECORD_KEY = "diffpalm"  # in safetensors metadata
ADAPTED = "adaptation"  # in a recogniser's training record: the digest of the private file that completes it


class Kind(StrEnum):
    """The values are in stored files, so they never change."""

    ADAPTATION = "adaptation"
    ADAPTER = "adapter"
    CHECKPOINT = "checkpoint"
    CREASE_PRIOR = "crease prior"
    DEFORMATION_PRIOR = "deformation prior"
    DESCRIPTOR = "descriptor"
    GALLERY = "gallery"
    GENERATOR = "generator"
    MANIFEST = "manifest"
    PALM_CHECK = "palmcheck"
    RECOGNISER = "recogniser"
    SKIN_MASK = "skin mask"


def stamped(kind: Kind, **fields: Any) -> dict[str, Any]:
    return {"kind": str(kind), "format_version": FORMAT_VERSION, **fields}


def migrate(record: Any, kind: Kind, path: Path) -> dict[str, Any]:
    """`record` in the current format, if it is of this kind and of a version that we can read."""
    found = record.get("kind") if isinstance(record, dict) else None
    require(found == kind, f"{path} is not a diffpalm {kind}" + (f": it is a {found}" if found else ""))
    version = record.get("format_version")
    require(
        isinstance(version, int) and version <= FORMAT_VERSION,
        f"{path} has format version {version}, and this diffpalm reads up to {FORMAT_VERSION}: upgrade diffpalm",
    )
    try:
        if version < 2:
            from_version_1(record, path)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {first_line(error)}") from error
    return record | stamped(kind)


def read_record(path: Path) -> Any:
    """A JSON file's contents, or the record in a safetensors file's header, as stored."""
    if path.suffix.lower() == ".json":
        return read_json(path)
    try:
        with safe_open(path, "numpy") as file:
            return json.loads((file.metadata() or {}).get(RECORD_KEY, "null"))
    except (SafetensorError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is not a diffpalm weights file, or is damaged: {first_line(error)}") from error


def peek_record(path: Path) -> dict[str, Any]:
    """`read_record`, or nothing if the file is not one of ours. Whoever opens it in earnest says why."""
    with suppress(InputError, OSError):
        if isinstance(record := read_record(path), dict) and record.get("kind") in list(Kind):
            return record
    return {}


def contents_digest(record: dict[str, Any]) -> str:
    return digest_value({key: value for key, value in record.items() if key not in ("lineage", "replaces")})


def digest_named(key: str, value: str, filename: str) -> str:
    """The digest of the file that a key such as generator= names.

    A cleaned file answers with the digest that it had before, so that the runs that began with it can go on.
    """
    record = peek_record(path := locate(key, value, filename))
    return ("replaces" in record and record["replaces"].get(contents_digest(record))) or digest_files([path])
