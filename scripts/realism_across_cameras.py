"""How near generated sets come to a camera that nothing was trained on, and how much of the known cameras they cover.

Each real set is FOLDER, FOLDER:IDENTITIES or FOLDER:IDENTITIES:ROTATE. Both figures use DINOv2-small's features.
"""

import argparse

import numpy as np
import torch
from named_sets import open_named

from diffpalm.assessment.features import load_extractor
from diffpalm.metrics.distribution import kid, precision_recall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generated", nargs="+")
    parser.add_argument("--training", nargs="+", required=True, help="the training cameras' training palms")
    parser.add_argument("--development", nargs="+", required=True, help="other palms of those cameras")
    parser.add_argument("--unseen", nargs="+", required=True, help="another camera")
    parser.add_argument("--images", type=int, default=300, help="of each side, shared equally among its sets")
    options = parser.parse_args()
    extractor = load_extractor("dinov2", None, "", torch.device("cpu"))

    def features(names: list[str]) -> np.ndarray:
        return np.concatenate([extractor(open_named(name).balanced(options.images // len(names))) for name in names])

    unseen, development, training = map(features, (options.unseen, options.development, options.training))
    rows = {"real training photos": training} | {name: features([name]) for name in options.generated}
    print("| Images | KID to the unseen camera | Over real photos' | Recall |", "|---|---|---|---|", sep="\n")
    for name, ours in rows.items():
        distance, recall = kid(ours, unseen), precision_recall(ours, development, 3)[1]
        print(f"| {name} | {distance:.1f} | {distance / kid(training, unseen):.2f} | {recall:.2f} |")


if __name__ == "__main__":
    main()
