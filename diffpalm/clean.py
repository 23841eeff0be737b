"""Take the palm templates out of files that 0.1.0 wrote, in place. With data=, record those palms one-way instead."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from diffpalm import cli
from diffpalm.config import inline
from diffpalm.data.config import DataKeys
from diffpalm.errors import require
from diffpalm.runtime.config import say


@dataclass
class CleanConfig:
    POSITIONAL: ClassVar[tuple[str, ...]] = ("files",)

    files: str | None
    dataset: DataKeys = inline()

    def __post_init__(self) -> None:
        require(self.files, "name a file or folder to clean")


def main(config: CleanConfig) -> None:
    from diffpalm.artifacts.cleaning import clean_files
    from diffpalm.data.fingerprints import fingerprints
    from diffpalm.data.roi_check import open_rois

    datasets = open_rois(config.dataset.sources("train"), need_identities=False)
    images = fingerprints([path for palms in datasets for path in palms.paths])
    cleaned = clean_files(Path(str(config.files)).expanduser(), *images)
    for path, incomplete in cleaned.items():
        say(
            f"Cleaned {path}"
            + ("; some of its palms are not on record: name this file alone, with them as data=" * incomplete)
        )
    say(f"{len(cleaned):,} files changed")


if __name__ == "__main__":
    cli.run("clean", CleanConfig, main)
