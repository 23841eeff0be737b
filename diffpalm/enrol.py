"""Make a gallery file, add palms to it or remove them. With neither, list what it holds.

python -m diffpalm.enrol people.gallery photos
python -m diffpalm.enrol people.gallery new.jpg identity=ann/left
python -m diffpalm.enrol people.gallery remove=ann/left
"""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from diffpalm import cli
from diffpalm.composer import load_config
from diffpalm.errors import require
from diffpalm.evaluation.config import EnrolConfig, VerifyConfig


def main(config: EnrolConfig) -> Path:
    path = Path(str(config.gallery)).expanduser()
    require(config.add or path.is_file(), f"{path} is not a file: set add= to the pictures to make it from")
    reading = load_config("verify", VerifyConfig, {"probe": "probe", "gallery": "gallery"})
    reading = replace(reading, **{key: value for key, value in vars(config).items() if key in vars(reading)})

    from diffpalm.evaluation.gallery import list_to_add
    from diffpalm.evaluation.gallery_files import load_gallery, locked_gallery, new_gallery, save_gallery
    from diffpalm.runtime.device import start_runtime

    listing = list_to_add(config.add, config.identity, reading) if config.add else None
    runtime = start_runtime(config.runtime)
    with locked_gallery(path):
        before = load_gallery(path, reading, runtime) if path.exists() else new_gallery(reading, runtime)
        gallery = kept = before.without(config.removed)
        if listing:
            gallery, rejections = kept.extended(listing, reading)
            for name, rejection in rejections.items():
                print(f"Left out {name}: {rejection.reason}")
            require(len(rejections) < len(listing.entries), f"nothing in {config.add} could be enrolled")
        if len({len(before), len(kept), len(gallery)}) > 1:
            save_gallery(path, gallery)
    images = Counter(entry.identity for entry in gallery.entries)
    if listing or config.removed:
        print(f"Added {len(gallery) - len(kept):,} images and removed {len(before) - len(kept):,}.")
    else:
        print(*(f"{count:>4}  {identity}" for identity, count in images.items()), sep="\n")
    print(f"{path} holds {len(gallery):,} images of {len(images):,} palms, as biometric templates: keep it private.")
    return path


if __name__ == "__main__":
    cli.run("enrol", EnrolConfig, main)
