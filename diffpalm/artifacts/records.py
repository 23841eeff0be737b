"""Every stored record names its kind and its format version, and is migrated to the current one when it is read."""

from enum import StrEnum
from pathlib import Path
from typing import Any

from diffpalm.errors import require

FORMAT_VERSION = 2


class Kind(StrEnum):
    """The values are in stored files, so they never change."""

    ADAPTER = "adapter"
    CHECKPOINT = "checkpoint"
    CREASE_PRIOR = "crease prior"
    DEFORMATION_PRIOR = "deformation prior"
    GENERATOR = "generator"
    MANIFEST = "manifest"
    PALM_CHECK = "palmcheck"
    RECOGNISER = "recogniser"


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
    if version < 2 and kind == Kind.CHECKPOINT:
        record["task"].pop("thresholds", None)
    return record | stamped(kind)
