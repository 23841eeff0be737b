"""Train a crease-conditioned generator on palm images."""

from pathlib import Path

from diffpalm import cli
from diffpalm.artifacts.paths import GENERATOR_FILE
from diffpalm.composer import load_config
from diffpalm.generation.config import GenerateConfig
from diffpalm.training.config import TrainDiffusionConfig


def main(config: TrainDiffusionConfig) -> Path:
    from diffpalm.training.runs import train_generator

    output = train_generator(config, load_config("generate", GenerateConfig))
    return output.announce(GENERATOR_FILE, "generate generator={out}", crease_fit=output.neighbour("fit_creases"))


if __name__ == "__main__":
    cli.run("train_diffusion", TrainDiffusionConfig, main)
