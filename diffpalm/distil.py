"""Teach a generator to make sharp palms in one pass, against a critic that knows its real ones."""

from pathlib import Path

from diffpalm import cli
from diffpalm.artifacts.paths import GENERATOR_FILE
from diffpalm.composer import load_config
from diffpalm.generation.config import GenerateConfig
from diffpalm.training.config import DistilConfig


def main(config: DistilConfig) -> Path:
    from diffpalm.training.runs import distil_generator

    output = distil_generator(config, load_config("generate", GenerateConfig))
    return output.announce(GENERATOR_FILE, "generate generator={out}", crease_fit=output.neighbour("fit_creases"))


if __name__ == "__main__":
    cli.run("distil", DistilConfig, main)
