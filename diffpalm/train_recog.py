"""Train a palm recogniser on synthetic or real palms, or fine-tune one."""

from dataclasses import replace
from pathlib import Path

from diffpalm import cli
from diffpalm.artifacts.paths import RECOGNISER_FILE
from diffpalm.composer import load_config
from diffpalm.generation.config import GenerateConfig
from diffpalm.runtime.config import say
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
    if test_half := config.dataset.other_half() or config.validation.other_half():
        return output.announce(RECOGNISER_FILE, "evaluate recogniser={out}", **test_half)
    folder = output.announce(RECOGNISER_FILE)
    say(f"To score it, run evaluate with recogniser={folder} and, as data=, palms that it has not seen.")
    return folder


if __name__ == "__main__":
    cli.run("train_recog", TrainRecogConfig, main)
