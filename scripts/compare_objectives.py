"""Compare no fine-tuning and the three objectives of `personalize`, against each palm's photos from another session.

Keys after the options go to `personalize`.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np

from diffpalm.data.config import Source, parse_ranges
from diffpalm.data.datasets import Palms, open_palms
from diffpalm.evaluation.embedding import embed_palms, ready_recogniser
from diffpalm.metrics.pairs import listed_pairs
from diffpalm.metrics.verification import verify_pairs
from diffpalm.runtime.config import RuntimeConfig
from diffpalm.runtime.device import start_runtime

SHOTS = 3
ARMS = {
    "none": "steps=0",
    "dreambooth": "objective=dreambooth",
    "portraitbooth": "objective=portraitbooth",
    "id_booth": "objective=id_booth",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="palms photographed in two sessions")
    parser.add_argument("--identities", default="301-320")
    parser.add_argument("--reference", required=True, help="a recogniser other than the one in the loss")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--out", type=Path, default=Path("runs/objectives"))
    options, keys = parser.parse_known_args()
    reference = ready_recogniser(options.reference, start_runtime(RuntimeConfig("auto", "auto", "false"))).network
    real = open_palms(Source(options.data, identities=parse_ranges(options.identities)))
    shots = real.take(np.flatnonzero(real.places() < SHOTS))
    given = {label.session for label in shots.labels}
    later = real.take([row for row, label in enumerate(real.labels) if label.session not in given])
    if later.identities != real.identities:
        parser.error("every palm needs photos from a session other than that of its first three")
    references = embed_palms(reference, later)

    def row(title: str, palms: Palms) -> str:
        embeddings, classes = embed_palms(reference, palms), palms.classes()
        scores, same = embeddings @ references.T, classes[:, None] == later.classes()
        metrics = verify_pairs(listed_pairs(scores[same], scores[~same])).metrics
        siblings = (classes[:, None] == classes) & ~np.eye(len(classes), dtype=bool)
        diversity = 1 - (embeddings @ embeddings.T)[siblings].mean()
        means = [scores[same & (classes[:, None] == palm)].mean() for palm in np.unique(classes)]
        similarity = f"{np.mean(means):.3f} ± {np.std(means, ddof=1) / len(means) ** 0.5:.3f}"
        return f"| {title} | {similarity} | {metrics['eer']:.2%} | {metrics['fdr']:.1f} | {diversity:.3f} |"

    rows = [row("The three photos", shots)]
    for arm in options.arms:
        data = [f"data={options.data}", f"identities={options.identities}", f"shots={SHOTS}"]
        line = [sys.executable, "-m", "diffpalm.personalize", *data, ARMS[arm], f"out={options.out / arm}", *keys]
        subprocess.run(line, check=True)
        rows.append(row(arm, open_palms(Source(options.out / arm))))
    print("| Images | Similarity | EER | FDR | Diversity |", "|---|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
