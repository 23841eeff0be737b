"""Measure how two photos of one palm differ, as the `variation` keys of generate. Use training palms only.

Each set is FOLDER, FOLDER:IDENTITIES or FOLDER:IDENTITIES:ROTATE, and gets a row.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from named_sets import open_named

from diffpalm.artifacts.priors import write_deformations
from diffpalm.creases.deformation import KNOTS, displaced, fit_fields, measure_field

KEYS = ("shift", "turn", "scale", "tilt", "exposure", "shading", "white_balance", "line_depth", "focus")
SIGMAS = np.linspace(0.01, 2, 21)
INNER = np.s_[16:-16, 16:-16]


def blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def sharpness(grey: np.ndarray) -> float:
    return (grey - blurred(grey, 1)).std() / (grey - blurred(grey, 3)).std()


def differences(first: np.ndarray, second: np.ndarray, field: np.ndarray) -> list[float]:
    """The size of each of KEYS between two uint8 (3, 128, 128) images, which `field` aligns."""
    steps = np.linspace(-0.4, 0.4, KNOTS)  # the centres of the cells that the flow was averaged over
    points = (steps + 1j * steps[:, None]).ravel()
    basis = np.c_[np.ones_like(points), points, points.conj()]
    shift, similarity, tilt = np.linalg.lstsq(basis, (field[0] + 1j * field[1]).ravel())[0]
    aligned = displaced(torch.from_numpy(second)[None].float(), torch.from_numpy(field)[None], 128)[0].numpy()
    colours = np.log((first.mean((1, 2)) + 1) / (second.mean((1, 2)) + 1))
    greys = [np.float32(image.mean(0)).clip(0) + 1 for image in (first, aligned)]
    shading = np.log(blurred(greys[0], 8) / blurred(greys[1], 8))[INNER]
    depths = [np.log(blurred(np.square(grey / blurred(grey, 3) - 1), 12))[INNER] / 2 for grey in greys]
    soft, sharp = sorted((np.float32(image.mean(0)) for image in (first, second)), key=sharpness)
    focus = min(SIGMAS, key=lambda sigma: abs(sharpness(blurred(sharp, sigma)) - sharpness(soft)))
    pose = [abs(shift) / np.sqrt(2), np.degrees(similarity.imag), similarity.real, tilt.real]
    light = [colours.mean(), shading.std(), colours.std(ddof=1), np.sqrt(np.square(depths[0] - depths[1]).mean())]
    return [*pose, *light, focus * np.sqrt(2)]  # only the softer of the two counts as blurred


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--pairs", type=int, default=3, help="pairs of each palm")
    parser.add_argument("--fields", type=Path, help="write the pairs' displacement fields here, for deformation_fit=")
    arguments = parser.parse_args()
    print("| Set | Pairs | rough |", " | ".join(KEYS), "|\n" + "|---" * (len(KEYS) + 3) + "|")
    rng, fields = np.random.default_rng(0), []
    for palms in map(open_named, arguments.sets):
        images, classes = np.concatenate(list(palms.batches(128, 3))), palms.classes()
        groups = [rows for index in np.unique(classes) if len(rows := np.flatnonzero(classes == index)) > 1]
        pairs = [images[rng.choice(rows, 2, replace=False)] for rows in groups for _ in range(arguments.pairs)]
        aligned = [(*pair, field) for pair in pairs if (field := measure_field(*pair.mean(1))) is not None]
        if len(aligned) < 2:
            parser.error(f"{palms.name} has too few pairs of one palm that optical flow can align")
        fields += [field for *_, field in aligned]
        # A pair differs by two samples' draws.
        deviations = np.sqrt(np.square([differences(*each) for each in aligned]).mean(0) / 2)
        cells = [f"{value:.3f}" for value in ((1 - len(aligned) / len(pairs)) / 2, *deviations)]
        print(f"| {palms.name} | {len(pairs):,} |", " | ".join(cells), "|")
    if arguments.fields:
        write_deformations(arguments.fields, fit_fields(np.array(fields)), len(fields))


if __name__ == "__main__":
    main()
