"""Print the tables of docs/results.md. Each camera is NAME=FOLDER[:IDENTITIES[:ROTATE]], of development palms.

`accuracy` scores all pairs with each matcher. `degraded` treats a few images of each camera alike, and decides each
pair as `verify` does with no keys.
"""

import argparse
import time

import numpy as np
from degradations import DEGRADATIONS, degraded
from named_sets import open_cameras

from diffpalm.artifacts.paths import BUNDLED
from diffpalm.composer import load_config
from diffpalm.data.datasets import Palms
from diffpalm.evaluation.config import VerifyConfig
from diffpalm.evaluation.embedding import embed_palms, ready_recogniser
from diffpalm.evaluation.enrolment import describe
from diffpalm.evaluation.matchers import Coded, Cosine, Matcher, Registered
from diffpalm.evaluation.reading import make_reader
from diffpalm.evaluation.registered import listed_scores, ready_matcher
from diffpalm.evaluation.search import calibration_of
from diffpalm.evaluation.thresholds import calibrated_threshold
from diffpalm.metrics.verification import verify_pairs
from diffpalm.registration.descriptor import SIDE
from diffpalm.runtime.device import start_runtime

VERIFY = load_config("verify", VerifyConfig, {"probe": "probe", "gallery": "gallery", "device": "auto"})
RUNTIME = start_runtime(VERIFY.runtime)
STORED = ready_recogniser(BUNDLED, RUNTIME)
MATCHERS: dict[str, Matcher] = {
    "registered": Registered(RUNTIME.device, False, None),  # every pair, as verify would score it
    "cosine": Cosine(lambda palms: embed_palms(STORED.network, palms)),
    "bocv": Coded("bocv", RUNTIME.device, False),
}


def default_threshold(matcher: str) -> float:
    return calibrated_threshold(calibration_of(STORED, matcher), *VERIFY.chosen_fars).value


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def accuracy(name: str, palms: Palms, matcher: str) -> None:
    start = time.perf_counter()
    pairs = MATCHERS[matcher].all_pairs(palms, palms.classes(), None)
    genuine, impostor = (
        np.concatenate([tile.scores[getattr(tile, kind)] for tile in pairs.tiles()]) for kind in ("genuine", "impostor")
    )
    metrics, rates = verify_pairs(pairs, 200).metrics if len(genuine) else {}, []
    for key in ("eer", "tar@1e-4", "tar@1e-5"):
        interval = metrics.get("intervals", {}).get(key)
        rates.append(f"{metrics[key]:.4f} [{interval[0]:.3f}, {interval[1]:.3f}]" if interval else "")
    decisions = ["", ""]
    if matcher != "bocv":
        threshold = default_threshold(matcher)
        owners = f"{(genuine >= threshold).mean():.1%}" if len(genuine) else ""
        decisions = [f"{(impostor >= threshold).sum():,} of {len(impostor):,}", owners]
    row(name, matcher, *rates, *decisions, f"{time.perf_counter() - start:.0f} s")


def decide(pixels: np.ndarray, classes: np.ndarray) -> str:
    """Strangers accepted, owners accepted and images refused."""
    rois = [np.repeat(image, 3, axis=0).transpose(1, 2, 0).copy() for image in pixels]
    read = make_reader(VERIFY, SIDE)
    palms = describe(STORED.network, list(map(read, rois)), embed=False)
    pairs = np.transpose(np.triu_indices(len(rois), 1))
    usable, accepted = ~np.isin(pairs, list(palms.rejections)).any(1), np.zeros(len(pairs), bool)
    scores = listed_scores(ready_matcher(RUNTIME.device), palms.templates, pairs[usable])
    accepted[usable], same = scores >= default_threshold("registered"), np.equal(*classes[pairs.T])
    owners = f"{accepted[same].mean():.0%}" if same.any() else "–"
    return f"{accepted[~same].sum()} / {owners} / {len(palms.rejections) / len(rois):.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=("accuracy", "degraded"))
    parser.add_argument("cameras", nargs="+")
    parser.add_argument("--matchers", nargs="+", choices=MATCHERS, default=list(MATCHERS))
    parser.add_argument("--palms", type=int, default=30, help="for degraded: the first and last image of this many")
    arguments = parser.parse_args()
    cameras = open_cameras(arguments.cameras)
    if arguments.table == "accuracy":
        row("Camera", "Matcher", "EER", "TAR@1e-4", "TAR@1e-5", "Strangers accepted", "Owners accepted", "Time")
        for name, palms in cameras.items():
            for matcher in arguments.matchers:
                accuracy(name, palms, matcher)
        return
    samples = []
    for palms in cameras.values():
        classes = palms.classes()
        ends = [np.flatnonzero(classes == label)[[0, -1]] for label in np.unique(classes)]
        chosen = palms.take(np.sort(list(dict.fromkeys(np.concatenate(ends)))[: 2 * arguments.palms]))
        samples.append((np.concatenate(list(chosen.batches(SIDE, 1))), chosen.classes()))
    strangers = [int((classes[:, None] < classes).sum()) for _, classes in samples]
    row("Both images", *(f"{name}, {count:,} pairs" for name, count in zip(cameras, strangers, strict=True)))
    for name in DEGRADATIONS:
        row(name, *(decide(degraded(pixels, name), classes) for pixels, classes in samples))


if __name__ == "__main__":
    main()
