"""Does a generator copy? Show generated palms beside the training images that they most resemble.

Resemblance is the correlation of fine detail, at the best small shift, with and without mirroring. Two real
sets put it in scale: palms that the generator never saw, and other photos of the palms that it did.
The picture holds real palms, so keep it to yourself.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

from diffpalm.data.config import Source, parse_ranges
from diffpalm.data.datasets import Palms, open_palms
from diffpalm.data.images import read_image, write_png
from diffpalm.data.sheets import contact_sheet
from diffpalm.diffusion.augmentation import stretch
from diffpalm.pixels import to_bytes, to_neg1_pos1
from diffpalm.recognition.filters import blur_matrix, local_contrast

SIDE, REACH = 64, 6


def details(palms: Palms) -> torch.Tensor:
    return torch.cat([local_contrast(to_neg1_pos1(batch), blur_matrix(SIDE, 2.0)) for batch in palms.batches(SIDE, 1)])


def window(images: torch.Tensor, x: int, y: int) -> torch.Tensor:
    return F.normalize(images[..., y : y + SIDE - 2 * REACH, x : x + SIDE - 2 * REACH].flatten(1))


def resemblance(queries: torch.Tensor, training: torch.Tensor) -> torch.Tensor:
    """(queries, training images)"""
    centres, best = window(training, REACH, REACH), torch.zeros(len(queries), len(training))
    for view in (queries, queries.flip(-1)):
        for x, y in np.ndindex(2 * REACH + 1, 2 * REACH + 1):
            best = torch.maximum(best, window(view, x, y) @ centres.T)
    return best


def one_each(palms: Palms) -> np.ndarray:
    return np.unique(palms.classes(), return_index=True)[1][:150]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generated", type=Path)
    parser.add_argument("real", type=Path)
    parser.add_argument("--trained", type=parse_ranges, default="1-300")
    parser.add_argument("--unseen", type=parse_ranges, default="301-450")
    parser.add_argument("--picture", type=Path, default=Path("runs/nearest.png"))
    arguments = parser.parse_args()
    trained = open_palms(Source(arguments.real, identities=arguments.trained))
    training = details(trained)
    sets = {
        "another photo of a training palm": trained,
        "an unseen real palm": open_palms(Source(arguments.real, identities=arguments.unseen)),
        "a generated palm": open_palms(Source(arguments.generated)),
    }
    for name, palms in sets.items():
        rows = one_each(palms)
        scores = resemblance(details(palms)[rows], training)
        if palms is trained:
            scores[range(len(rows)), rows] = 0
        best, nearest = scores.max(dim=1)
        print(f"Nearest training image to {name} ({len(rows)}): median {best.median():.2f}, highest {best.max():.2f}")

    closest = best.argsort(descending=True)[:8]
    paths = [[palms.paths[rows[i]] for i in closest], [trained.paths[nearest[i]] for i in closest]]
    tiles = [to_bytes(stretch(to_neg1_pos1(np.stack([read_image(path, 128, 1) for path in row])))) for row in paths]
    arguments.picture.parent.mkdir(parents=True, exist_ok=True)
    write_png(arguments.picture, contact_sheet([list(row) for row in tiles]))
    print(f"Wrote {arguments.picture}: the closest generated palms, above their nearest training images")


if __name__ == "__main__":
    main()
