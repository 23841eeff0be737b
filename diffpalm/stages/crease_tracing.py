"""The creases of real palms, as curves."""

from collections.abc import Iterator, Sequence

import numpy as np

from diffpalm.creases.drawing import Stroke, draw
from diffpalm.creases.extraction import principal_creases
from diffpalm.creases.tracing import trace_creases
from diffpalm.data.datasets import Palms
from diffpalm.data.pixels import to_unit
from diffpalm.report.sheets import contact_sheet

_MOST_IMAGES = 3000  # of each dataset: over 300 strokes for each Gaussian


def traced_palms(datasets: Sequence[Palms]) -> Iterator[list[np.ndarray]]:
    for palms in datasets:
        chosen = palms.take(range(0, len(palms.paths), -(-len(palms.paths) // _MOST_IMAGES)))
        for batch in chosen.batches(128, 1, f"Tracing {palms.name}"):
            for image in batch:
                yield _traced(image)


def tracing_sheet(palms: Palms) -> np.ndarray:
    """A few palms, above what was traced on them."""
    images = list(next(palms.balanced(8).batches(128, 1)))
    return contact_sheet([images, [draw([Stroke(curve, 0.015) for curve in _traced(i)], 128) for i in images]])


def _traced(image: np.ndarray) -> list[np.ndarray]:
    return trace_creases(principal_creases(to_unit(image[None]))[0, 0].numpy())
