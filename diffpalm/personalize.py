"""Make more images of known identities from a few of each (ID-Booth). Run it again to resume, or with more samples."""

from pathlib import Path

from diffpalm import cli
from diffpalm.artifacts.paths import PREVIEW
from diffpalm.composer import load_config
from diffpalm.generation.config import GenerateConfig
from diffpalm.personalization.config import PersonalizeConfig


def main(config: PersonalizeConfig) -> Path:
    from diffpalm.personalization.dataset import personalize_dataset

    return personalize_dataset(config, load_config("generate", GenerateConfig)).announce(PREVIEW, "assess data={out}")


if __name__ == "__main__":
    cli.run("personalize", PersonalizeConfig, main)
