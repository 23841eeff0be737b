"""Set the bundled thresholds of a matcher, on the training splits of several cameras.

Each camera is NAME=FOLDER[:IDENTITIES[:ROTATE]]. It prints the false accepts of each camera at the thresholds that
the others alone would give, and then at those that it stores.
"""

import argparse

import numpy as np
from named_sets import open_cameras

from diffpalm.artifacts.models import load_descriptor, load_recogniser, save_model
from diffpalm.artifacts.paths import ASSETS, BUNDLED, DESCRIPTOR_FILE, RECOGNISER_FILE
from diffpalm.data.datasets import Palms, evenly_spaced
from diffpalm.evaluation.embedding import embed_palms, ready_recogniser
from diffpalm.evaluation.registered import all_scores, make_templates, ready_matcher
from diffpalm.metrics.calibration import strangers_scores, unseen_camera_thresholds
from diffpalm.registration.descriptor import SIDE
from diffpalm.runtime.config import RuntimeConfig
from diffpalm.runtime.device import Runtime, start_runtime


def spread(palms: Palms, most: int) -> Palms:
    """Up to `most` images, over all the palms and their sessions."""
    return palms.take(np.argsort(palms.classes(), kind="stable")[evenly_spaced(len(palms.paths), most)])


def score_matrix(matcher: str, palms: Palms, shortlist: int, runtime: Runtime) -> np.ndarray:
    if matcher == "cosine":
        embeddings = embed_palms(ready_recogniser(BUNDLED, runtime).network, palms)
        return embeddings @ embeddings.T
    network = ready_matcher(runtime.device)
    return all_scores(network, make_templates(network, palms.batches(SIDE, 1)), shortlist)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("matcher", choices=("cosine", "registered"))
    parser.add_argument("cameras", nargs="+")
    parser.add_argument("--images", type=int, default=1700, help="the most of each camera")
    parser.add_argument("--shortlist", type=int, default=300_000, help="pairs of each camera to register")
    arguments, runtime = parser.parse_args(), start_runtime(RuntimeConfig("auto", "float32", "false"))
    if len(arguments.cameras) < 3:
        parser.error("leaving one out needs three cameras")
    cameras = {}
    for name, whole in open_cameras(arguments.cameras).items():
        palms = spread(whole, arguments.images)
        cameras[name] = score_matrix(arguments.matcher, palms, arguments.shortlist, runtime), palms.classes()
    thresholds = unseen_camera_thresholds(list(cameras.values()))
    impostors = {name: strangers_scores(*camera) for name, camera in cameras.items()}
    levels = " | ".join(f"{key} at {threshold:.3f}" for key, threshold in thresholds.items())
    print(f"| Camera | Pairs | Highest | Left out: 1e-3, 1e-4 | {levels} |")
    for name, scores in impostors.items():
        others = unseen_camera_thresholds([camera for other, camera in cameras.items() if other != name])
        left_out = ", ".join(str((scores >= threshold).sum()) for threshold in list(others.values())[:2])
        counts = " | ".join(str((scores >= threshold).sum()) for threshold in thresholds.values())
        print(f"| {name} | {len(scores):,} | {scores.max():.3f} | {left_out} | {counts} |")

    pooled, names = np.concatenate(list(impostors.values())), ", ".join(cameras)
    calibration = {
        "thresholds": thresholds,
        "palms": sum(len(np.unique(classes)) for _, classes in cameras.values()),
        "real": True,
        "measured_on": {
            key: f"{names}, where {(pooled >= threshold).sum():,} of {len(pooled):,} pairs of strangers passed"
            for key, threshold in thresholds.items()
        },
    }
    is_cosine = arguments.matcher == "cosine"
    stored = load_recogniser(BUNDLED) if is_cosine else load_descriptor()
    stored.training["calibration"] = calibration
    save_model(ASSETS / (RECOGNISER_FILE if is_cosine else DESCRIPTOR_FILE), stored, half=True)


if __name__ == "__main__":
    main()
