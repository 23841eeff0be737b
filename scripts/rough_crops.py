"""Cut badly placed ROIs from hand photos, as a test of matchers: python scripts/rough_crops.py photos rough

Each crop is off by up to a sixth of its side in x and in y, so that two lie up to a third apart. It is also turned by
up to 15 degrees and scaled by up to 15%.
"""

import argparse
from pathlib import Path

import numpy as np
from tqdm import tqdm

from diffpalm.composer import load_config
from diffpalm.cropping.cropper import find_landmarker, make_cropper
from diffpalm.data.folders import find_images
from diffpalm.data.images import read_photo, write_png
from diffpalm.extract_roi import ExtractRoiConfig
from diffpalm.roi.geometry import Frame

SHIFT, DEGREES, SCALE = 1 / 6, 15, 0.15


def rough_frame(frame: Frame, rng: np.random.Generator, strength: float = 1) -> Frame:
    x, y, turn, zoom = rng.uniform(-strength, strength, 4)
    across = frame.step * frame.width
    centre = frame.corners().mean() + SHIFT * complex(x, y) * across
    return Frame.around(centre, across * (1 + SCALE * zoom) * np.exp(1j * np.radians(DEGREES * turn)), frame.width)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of hand photos; its structure is kept")
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    config = load_config("extract_roi", ExtractRoiConfig, {"data": str(arguments.photos)})
    crop = make_cropper(find_landmarker(config.landmarker), config.size)
    for number, path in enumerate(tqdm(find_images(arguments.photos), "Cropping", unit="photo", mininterval=5)):
        photo, (frame, _, rejection) = crop(read_photo(path))
        if frame and not rejection:
            target = (arguments.out / path.relative_to(arguments.photos)).with_suffix(".png")
            target.parent.mkdir(parents=True, exist_ok=True)
            rough = rough_frame(frame, np.random.default_rng([arguments.seed, number]))
            write_png(target, rough.cut(photo).transpose(2, 0, 1))


if __name__ == "__main__":
    main()
