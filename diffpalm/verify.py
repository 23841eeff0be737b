"""Do two images show one palm? Or, given a gallery folder, whose palm is this?

    python -m diffpalm.verify a.jpg b.jpg

The exit status is 0 for a match, 1 for no match, 2 for bad input, and 3 if there is no palm to compare.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from diffpalm import cli
from diffpalm.config import RECOGNISER_FILE, locate
from diffpalm.data.config import DataKeys
from diffpalm.errors import require, require_choice, require_positive, require_range
from diffpalm.runtime.config import RuntimeConfig
from diffpalm.runtime.files import digest_files, write_json
from diffpalm.runtime.output import Output

_STATUS = {"match": 0, "no match": 1, "no palm": 3}
_NOTE = "The threshold holds for the camera that the recogniser was calibrated on. evaluate gives one for yours."


@dataclass
class VerifyConfig(RuntimeConfig):
    POSITIONAL: ClassVar[tuple[str, ...]] = ("probe", "gallery")

    probe: str | None
    gallery: str | None
    naming: str
    kind: str
    rotate: int
    landmarker: str | None
    recogniser: str
    far: float
    threshold: float | None
    top: int
    json: bool

    def __post_init__(self) -> None:
        require(self.probe and self.gallery, "give two images, or an image and a gallery folder")
        require_choice("kind", self.kind, ("auto", "roi", "photo"))
        require_positive("far", self.far)
        require_range("far", self.far, 0, 1)
        require_range("top", self.top, 1)
        if self.threshold is not None:
            require_range("threshold", self.threshold, -1, 1)
        super().__post_init__()


def main(config: VerifyConfig) -> None:
    from diffpalm.data.datasets import open_palms
    from diffpalm.data.images import EXTENSIONS

    probe = Path(str(config.probe)).expanduser()
    require(probe.is_file(), f"{probe} is not a file")
    (source,) = DataKeys(config.gallery, config.naming, None, "all", config.rotate).sources("test", "gallery")
    if searching := source.path.suffix.lower() not in EXTENSIONS or source.path.is_dir():
        palms = open_palms(source, need_identities=False)
        gallery = dict(zip(palms.paths, (label.identity for label in palms.labels), strict=True))
    else:
        require(source.path.is_file(), f"{source.path} is not a file")
        gallery = {source.path: source.path.name}

    from diffpalm.runtime.device import start_runtime
    from diffpalm.stages.embedding import ready_recogniser
    from diffpalm.stages.matching import PalmReader, Threshold, calibrated_threshold

    stored = ready_recogniser(config.recogniser, start_runtime(config))
    threshold = (
        calibrated_threshold(stored, config.far, len(gallery))
        if config.threshold is None
        else Threshold(config.threshold, None)
    )
    paths = [probe, *gallery]
    sightings = PalmReader(stored.network, config.kind, config.landmarker, source.rotate).read(paths)
    best: dict[str, dict[str, Any]] = {}
    for (path, identity), sighting in zip(gallery.items(), sightings[1:], strict=True):
        score = sightings[0].score(sighting)
        if score is not None and score > best.get(identity, {"score": -2})["score"]:
            best[identity] = {
                "identity": identity,
                "image": str(path),
                "score": score,
                "match": score >= threshold.value,
            }
    candidates = sorted(best.values(), key=lambda candidate: -candidate["score"])[: config.top]

    match = bool(candidates) and candidates[0]["match"]
    result: dict[str, Any] = {
        "decision": "match" if match else "no match" if candidates else "no palm",
        "match": match,
        "score": candidates[0]["score"] if candidates else None,
        "threshold": threshold.value,
        "far": threshold.far,
        "rejected": {str(path): seen.rejection for path, seen in zip(paths, sightings, strict=True) if seen.rejection},
    }
    if searching:
        result |= {"identity": candidates[0]["identity"] if match else None, "candidates": candidates}
        result["far_of_search"] = threshold.far and float(f"{min(1, threshold.far * len(gallery)):.3g}")
    if threshold.far:
        result["note"] = _NOTE
        if searching and result["far_of_search"] > config.far:
            result["note"] += (
                f" In a gallery this large, a stranger may match with a chance of {result['far_of_search']}."
            )
    if config.out:
        inputs = {
            "probe": [probe],
            "gallery": gallery,
            "recogniser": [locate("recogniser", config.recogniser, RECOGNISER_FILE)],
        }
        output = Output.of("verify", config, "match", **{key: digest_files(files) for key, files in inputs.items()})
        with output.claim(config) as folder:
            write_json(folder / "result.json", result)
            output.record(complete=True)
    print(json.dumps(result, indent=1) if config.json else _as_text(result))
    if not match:
        raise SystemExit(_STATUS[result["decision"]])


def _as_text(result: dict[str, Any]) -> str:
    score = "" if result["score"] is None else f": score {result['score']:.3f}, threshold {result['threshold']:.3f}"
    lines = [result["decision"] + score]
    lines += [f"{c['score']:.3f}  {c['identity']}" for c in result.get("candidates", ())]
    lines += [f"{path}: {reason}" for path, reason in result["rejected"].items()]
    return "\n".join([*lines, result.get("note", "")]).strip()


if __name__ == "__main__":
    cli.run("verify", VerifyConfig, main)
