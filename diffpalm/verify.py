"""Do two images show one palm? Or, given a gallery folder, whose palm is this?

    python -m diffpalm.verify a.jpg b.jpg

The exit status is 0 for a match, 1 for none or an undecided search, 2 for bad input,
and 3 for no palm or too little skin.
"""

import json
from pathlib import Path
from typing import Any

from diffpalm import cli
from diffpalm.artifacts.files import digest_files, write_json
from diffpalm.artifacts.output import Output
from diffpalm.artifacts.paths import RECOGNISER_FILE
from diffpalm.artifacts.records import digest_named
from diffpalm.errors import require
from diffpalm.evaluation.config import VerifyConfig

_STATUS = {"match": 0, "no match": 1, "undecided": 1, "no palm": 3, "too little skin": 3}


def main(config: VerifyConfig) -> None:
    probe = Path(str(config.probe)).expanduser()
    require(probe.is_file(), f"{probe} is not a file")

    from diffpalm.evaluation.embedding import ready_recogniser
    from diffpalm.evaluation.enrolment import enrol, list_gallery
    from diffpalm.evaluation.gallery import choose_limits, search
    from diffpalm.runtime.device import start_runtime

    listing, stored = list_gallery(config), ready_recogniser(config.recogniser, start_runtime(config.runtime))
    limits = choose_limits(stored, len(listing.names), config)
    result = search(probe, enrol(stored.network, listing, config), limits, config)
    if config.out:
        inputs = {"probe": digest_files([probe]), "gallery": digest_files(map(Path, listing.names))}
        inputs["recogniser"] = digest_named("recogniser", config.recogniser, RECOGNISER_FILE)
        Output("verify", config, "match", ["check_rois"], **inputs).produce(
            lambda folder: write_json(folder / "result.json", result)
        )
    print(json.dumps(result, indent=1) if config.json else _as_text(result))
    if not result["match"]:
        raise SystemExit(_STATUS[result["decision"]])


def _as_text(result: dict[str, Any]) -> str:
    figures = [
        f"{key} {result[key]:.3f}" for key in ("score", "threshold") if None not in (result["score"], result[key])
    ]
    lines = [": ".join(filter(None, [result["decision"], ", ".join(figures)]))]
    lines += [f"{c['score']:.3f}  {c['identity']}" for c in result.get("candidates", ())]
    lines += [f"{path}: {reason}" for path, reason in result["rejected"].items()]
    return "\n".join([*lines, result.get("note", "")]).strip()


if __name__ == "__main__":
    cli.run("verify", VerifyConfig, main)
