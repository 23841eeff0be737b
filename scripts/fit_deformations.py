"""Fit the fields behind `generate deform=` to pairs of real images of one palm. Use training palms only."""

import argparse
from pathlib import Path

import numpy as np
from tqdm import tqdm

from diffpalm.artifacts.priors import write_deformations
from diffpalm.creases.deformation import fit_fields, measure_field
from diffpalm.data.config import Source, parse_ranges
from diffpalm.data.datasets import open_palms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path, help="the JSON file to write")
    parser.add_argument("--identities", type=parse_ranges)
    parser.add_argument("--pairs", type=int, default=10, help="pairs of each palm")
    arguments = parser.parse_args()
    palms = open_palms(Source(arguments.data, identities=arguments.identities))
    images, classes = np.concatenate(list(palms.batches(128, 1)))[:, 0], palms.classes()
    rng, groups = np.random.default_rng(0), (np.flatnonzero(classes == index) for index in np.unique(classes))
    pairs = [rng.choice(rows, 2, replace=False) for rows in groups if len(rows) > 1 for _ in range(arguments.pairs)]
    measured = (measure_field(*images[pair]) for pair in tqdm(pairs, "Optical flow"))
    fields = np.array([field for field in measured if field is not None])
    if len(fields) < 2:
        parser.error(f"{arguments.data} has too few pairs of one palm that optical flow can align")
    write_deformations(arguments.out, fit_fields(fields), len(fields))
    print(
        f"Kept {len(fields):,} of {len(pairs):,} pairs, which differ by {128 * fields.std():.1f} px of 128 on each axis"
    )


if __name__ == "__main__":
    main()
