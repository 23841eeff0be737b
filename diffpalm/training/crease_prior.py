"""Fitting the crease prior to traced palms and labelled lines, with the pictures that show the fit."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from diffpalm.artifacts.figures import save_figure
from diffpalm.artifacts.paths import ASSETS, PRIOR_FILE
from diffpalm.artifacts.priors import read_fit, write_fit
from diffpalm.creases.drawing import Stroke, draw
from diffpalm.creases.extraction import principal_creases
from diffpalm.creases.fitting import centred, fit_gaussians, fit_quartics
from diffpalm.creases.mixture import fit_mixture
from diffpalm.creases.priors import crease_sampler
from diffpalm.creases.tracing import trace_creases
from diffpalm.data.datasets import Palms, joint_classes
from diffpalm.data.images import write_png
from diffpalm.data.provenance import lineage_of
from diffpalm.data.sheets import contact_sheet
from diffpalm.pixels import to_neg1_pos1
from diffpalm.runtime.config import say
from diffpalm.training.crease_plots import histograms_figure, normality_figure

_MOST_IMAGES = 3000  # of each dataset: over 300 strokes for each Gaussian


def fit_prior(
    datasets: Sequence[Palms],
    labelled: list[list[np.ndarray]],
    fence: float | None,
    prior: dict[str, Any],
    folder: Path,
) -> None:
    """`prior` is the one to draw gamma.png with."""
    chosen = [palms.take(range(0, len(palms.paths), -(-len(palms.paths) // _MOST_IMAGES))) for palms in datasets]
    if chosen:
        batches = (batch for palms in chosen for batch in palms.batches(128, 1, f"Tracing {palms.name}"))
        mixture = fit_mixture([_traced(image) for batch in batches for image in batch], joint_classes(chosen).tolist())
        write_png(folder / "traced.png", _tracing_sheet(datasets[0]))
    else:
        mixture = fit_mixture([list(map(centred, palm)) for palm in labelled])
    if labelled:
        fit = fit_gaussians(quartics := fit_quartics(labelled), fence, mixture)
        say(f"{len(labelled):,} palms. A quartic misses its line by {64 * quartics.residuals.mean():.2f} px of 128.")
        for name, plot in tqdm({"normality": normality_figure, "histograms": histograms_figure}.items(), "Plotting"):
            save_figure(folder / f"{name}.png", plot(quartics, fence))
    else:
        fit = replace(read_fit(ASSETS / PRIOR_FILE)[0], mixture=mixture)
    write_fit(folder / PRIOR_FILE, fit, lineage_of(datasets))
    samplers = [crease_sampler(prior, fit, gamma, seed=0) for gamma in (0.25, 0.5, 1, 2, 4)]  # Fig. 12
    write_png(folder / "gamma.png", contact_sheet([[sample(i, 128) for i in range(8)] for sample in samplers]))


def _tracing_sheet(palms: Palms) -> np.ndarray:
    """A few palms, above what was traced on them."""
    images = list(next(palms.balanced(8).batches(128, 1)))
    return contact_sheet([images, [draw([Stroke(curve, 0.015) for curve in _traced(i)], 128) for i in images]])


def _traced(image: np.ndarray) -> list[np.ndarray]:
    return trace_creases(principal_creases(to_neg1_pos1(image[None]))[0, 0].numpy())
