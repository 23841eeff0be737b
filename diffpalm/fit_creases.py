"""Fit the crease prior: to the creases of your palms, to labelled principal lines, or to both."""

from pathlib import Path

from diffpalm import cli
from diffpalm.artifacts.files import digest_value
from diffpalm.artifacts.output import Output
from diffpalm.artifacts.paths import PRIOR_FILE
from diffpalm.composer import compose
from diffpalm.data.config import DATA_KEYS
from diffpalm.runtime.config import say
from diffpalm.training.config import FitCreasesConfig


def main(config: FitCreasesConfig) -> Path:
    from diffpalm.data.crease_labels import read_labels
    from diffpalm.data.roi_check import open_rois
    from diffpalm.training.crease_prior import fit_prior

    datasets = open_rois(config.dataset.sources("train"), need_identities=False)
    say(*datasets)
    labelled = read_labels(Path(config.labels).expanduser()) if config.labels else []
    labels = digest_value([[line.tolist() for line in palm] for palm in labelled])
    shown = compose("generate", {"prior": "mixture" if datasets else "polynomial"})["prior"]
    data = [palms.digest() for palms in datasets]
    output = Output("fit_creases", config, "prior", DATA_KEYS, labels=labels, data=data)
    output.produce(lambda folder: fit_prior(datasets, labelled, config.outlier_fence, shown, folder), PRIOR_FILE)
    return output.announce(PRIOR_FILE, "generate crease_fit={out}", generator=output.neighbour("train_diffusion"))


if __name__ == "__main__":
    cli.run("fit_creases", FitCreasesConfig, main)
