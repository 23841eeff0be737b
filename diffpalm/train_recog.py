"""Train a palm recogniser on synthetic or real palms, or fine-tune one."""

from dataclasses import replace
from pathlib import Path

from diffpalm import cli
from diffpalm.artifacts.paths import RECOGNISER_FILE
from diffpalm.composer import load_config
from diffpalm.generation.config import GenerateConfig
from diffpalm.training.config import TrainRecogConfig


def main(config: TrainRecogConfig) -> Path:
    from diffpalm.data.pair_lists import open_pair_lists
    from diffpalm.generation.dataset import generate_dataset
    from diffpalm.training.runs import train_recogniser

    if config.dataset.data is None:
        made = generate_dataset(replace(load_config("generate", GenerateConfig), runtime=config.runtime))
        config = replace(config, dataset=replace(config.dataset, data=str(made.folder)))
    with open_pair_lists(config.pairs, replace(config.validation, data=None), "validation.data") as benchmarks:
        output = train_recogniser(config, benchmarks)
    return output.announce(RECOGNISER_FILE, "evaluate recogniser={out} data=<test palms>")


if __name__ == "__main__":
    cli.run("train_recog", TrainRecogConfig, main)
