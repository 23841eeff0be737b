"""From each released format to the next. `records.migrate` runs these on whatever is read."""

import base64
import hashlib
import math
import re
from pathlib import Path
from typing import Any

from diffpalm.artifacts.paths import ASSETS

# 0.1.0 bundled the templates of Tongji palms 1-300, so most files that it wrote hold them all, in sorted order.
# They are recognised by digests of neighbouring pairs. Each pair joins two palms, and no one photo can match it.
_BUNDLED_IMAGES = 6000
_BUNDLED_PAIRS = {"53e7aa7d7df4df030e912f76", "5e8062994a0beb5b03cb610f", "08bfade0b75f8b51c78dfaa8"}
_BUNDLED_DIGESTS = ASSETS / "tongji_1-300.digests"


def from_version_1(record: dict[str, Any], path: Path) -> None:
    if "lineage" in record:
        record["lineage"] = _lineage(record["lineage"])
    if "subjects" in record:
        record["subjects"] = list(map(_lineage, record["subjects"]))
    if record["kind"] == "checkpoint":
        record["task"].pop("thresholds", None)
    if record["kind"] == "recogniser" and (calibration := record.get("training", {}).get("calibration")):
        # These were single estimates, not bounds. They hold only where pairs of palms alone could show the rate.
        stored, pairs = calibration["thresholds"], math.comb(calibration["palms"], 2)
        calibration["thresholds"] = {key: at for key, at in stored.items() if pairs * float(key.partition("@")[2]) >= 3}
    if record["kind"] == "manifest":
        _manifest(record, path.with_name("config.yaml"))


def _lineage(old: dict[str, Any]) -> dict[str, Any]:
    """`hashes` stays in memory as the file's own guard, and `Lineage.to_record` never writes it."""
    templates = base64.b64decode(old["hashes"])
    count, pairs = len(templates) // 32, (templates[start : start + 64] for start in range(0, len(templates), 32))
    bundled = count >= _BUNDLED_IMAGES and any(
        hashlib.sha256(pair).hexdigest()[:24] in _BUNDLED_PAIRS for pair in pairs
    )
    digests = base64.b64encode(_BUNDLED_DIGESTS.read_bytes() if bundled else b"").decode()
    # Any other name is that of a real folder that was copied into a dataset.
    generated = {
        key: [name for name in names if re.fullmatch(r"\d{7}", name)] for key, names in old["generated"].items()
    }
    return old | {"digests": digests, "generated": generated, "incomplete": count > _BUNDLED_IMAGES * bundled}


def _manifest(record: dict[str, Any], config: Path) -> None:
    record.pop("crease_files", None)
    if "fingerprint" in record:
        record["marked"] = False
    if record["command"] == "evaluate":
        record["complete"] = False  # so that it is scored again, under today's checks
    if record["command"] == "pipeline" and "scores" in record:
        record["settings"]["scores"] = record["scores"]
    if record["command"] == "train_recog" and config.is_file():
        for micro_batch in re.findall(rb"^micro_batch: (\d+)", config.read_bytes(), re.MULTILINE):
            record["settings"]["micro_batch"] = int(micro_batch)
