"""Do two images show one palm? Or, given a gallery, whose palm is this?

    python -m diffpalm.verify a.jpg b.jpg

The exit status is 0 for a match, 1 for none or an undecided search, 2 for bad input,
and 3 for no palm or too little skin. A folder of probes gets the highest of theirs.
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

_STATUS = {"match": 0, "no match": 1, "undecided": 1, "bad input": 2, "no palm": 3, "too little skin": 3}


def main(config: VerifyConfig) -> None:
    probe, name = (Path(str(each)).expanduser() for each in (config.probe, config.gallery))
    require(probe.exists(), f"{probe} is not a file or a folder")

    from tqdm import tqdm

    from diffpalm.data.folders import find_images
    from diffpalm.evaluation.gallery_files import open_gallery
    from diffpalm.evaluation.search import search
    from diffpalm.runtime.device import start_runtime

    probes = {str(path): path for path in find_images(probe)} if probe.is_dir() else {str(config.probe): probe}
    gallery, files = open_gallery(name, config, start_runtime(config.runtime))
    results = list(tqdm(search(probes, gallery, config), "Matching", len(probes), unit="probe", delay=2))
    named = [{"probe": path} | result for path, result in zip(probes, results, strict=True)]
    answer = named if probe.is_dir() else results[0]
    if config.out:
        inputs = {"probe": digest_files(probes.values()), "gallery": digest_files(files)}
        inputs["recogniser"] = digest_named("recogniser", gallery.recogniser_name, RECOGNISER_FILE)
        Output("verify", config, "match", ["check_rois"], **inputs).produce(
            lambda folder: write_json(folder / "result.json", answer)
        )
    print(json.dumps(answer, indent=1) if config.json else _as_table(named) if probe.is_dir() else _as_text(results[0]))
    if status := max(_STATUS[result["decision"]] for result in results):
        raise SystemExit(status)


def _as_table(results: list[dict[str, Any]]) -> str:
    lines = []
    for each in results:
        score = "" if each["score"] is None else f"{each['score']:.3f}"
        lines.append(f"{each['decision']:<16}{score:<7}{each['probe']}  {each.get('identity') or ''}".rstrip())
    return "\n".join([*lines, *dict.fromkeys(each["note"] for each in results if "note" in each)])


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
