"""From each released format to the next. `records.migrate` runs these on whatever is read."""

import base64
import hashlib
import math
import re
from pathlib import Path
from typing import Any

from diffpalm.artifacts.paths import ASSETS

# The templates of Tongji palms 1-300, which 0.1.0 bundled, and so most files that it wrote hold.
_BUNDLED_TEMPLATES_SHA256 = "31933d8f0434505a932ba5b012769fe2345f87bffe70fd220d839d3ea8012bbf"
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
    bundled = hashlib.sha256(old["hashes"].encode()).hexdigest() == _BUNDLED_TEMPLATES_SHA256
    digests = base64.b64encode(_BUNDLED_DIGESTS.read_bytes() if bundled else b"").decode()
    # Any other name is that of a real folder that was copied into a dataset.
    generated = {
        key: [name for name in names if re.fullmatch(r"\d{7}", name)] for key, names in old["generated"].items()
    }
    return old | {"digests": digests, "generated": generated, "incomplete": bool(old["hashes"]) and not bundled}


def _manifest(record: dict[str, Any], config: Path) -> None:
    record.pop("crease_files", None)
    if "fingerprint" in record:
        record["marked"] = False
    if record["command"] == "pipeline" and "scores" in record:
        record["settings"]["scores"] = record["scores"]
    if record["command"] == "train_recog" and config.is_file():
        for micro_batch in re.findall(rb"^micro_batch: (\d+)", config.read_bytes(), re.MULTILINE):
            record["settings"]["micro_batch"] = int(micro_batch)
