"""Print what `verify` makes of each set of pictures. A set is NAME=FOLDER[:IDENTITIES[:ROTATE]], of ROIs or photos."""

import argparse
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from measure_matchers import STORED, VERIFY, row
from named_sets import open_cameras
from PIL import Image, ImageOps
from train_palm_check import not_a_palm

from diffpalm.data.datasets import evenly_spaced
from diffpalm.data.images import read_photo
from diffpalm.data.roi_check import BACK_OF_HAND, SURE
from diffpalm.evaluation.enrolment import NO_PALM, TOO_LITTLE_SKIN, describe
from diffpalm.evaluation.reading import Reading, make_reader
from diffpalm.registration.descriptor import SIDE

ROI, PHOTO, ROTATED = "an ROI", "cropped", "rotated"
OUTCOMES = (ROI, PHOTO, ROTATED, BACK_OF_HAND, NO_PALM, TOO_LITTLE_SKIN)


def outcome(reading: Reading) -> str:
    if rejection := describe(STORED.network, [reading], embed=False).rejections.get(0):
        return BACK_OF_HAND if rejection.reason == BACK_OF_HAND else rejection.decision
    if reading.probabilities is None:
        return PHOTO
    return ROTATED if reading.probabilities[1:4].max() > SURE else ROI


def report(name: str, pictures: Iterable[np.ndarray], rotate: int = 0) -> None:
    read = make_reader(replace(VERIFY, rotate=rotate), SIDE)
    counts = Counter(outcome(read(picture)) for picture in pictures)
    row(name, *(f"{count:,}" for count in (counts.total(), *(counts[each] for each in OUTCOMES))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--images", type=int, default=500, help="the most of each set")
    parser.add_argument("--square", type=int, help="cut the middle square from each picture, and scale it to this side")
    parser.add_argument("--drawn", action="store_true", help="add drawn noise, stripes and shapes")
    arguments = parser.parse_args()
    row("Pictures", "Count", *OUTCOMES)
    for name, palms in open_cameras(arguments.sets).items():
        pictures = map(read_photo, palms.take(evenly_spaced(len(palms.paths), arguments.images)).paths)
        if side := arguments.square:
            pictures = (np.asarray(ImageOps.fit(Image.fromarray(each), (side, side))) for each in pictures)
        report(name, pictures, palms.rotate)
    if arguments.drawn:
        rng = np.random.default_rng(1)  # training drew from seed 0
        report("Drawn", (not_a_palm(rng)[0][..., None].repeat(3, 2) for _ in range(arguments.images)))


if __name__ == "__main__":
    main()
