"""Generate a dataset of synthetic palms. Run it again to resume it, or with more ids or samples to extend it."""

from pathlib import Path

from diffpalm import cli
from diffpalm.artifacts.paths import GENERATOR_FILE, PREVIEW, locate
from diffpalm.generation.config import GenerateConfig


def main(config: GenerateConfig) -> Path:
    locate("generator", config.generator, GENERATOR_FILE)  # a wrong path fails before torch loads
    from diffpalm.generation.dataset import generate_dataset

    return generate_dataset(config).announce(PREVIEW, "train_recog data={out}")


if __name__ == "__main__":
    cli.run("generate", GenerateConfig, main)
