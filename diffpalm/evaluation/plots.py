"""ROC, DET and score plots, drawn from histograms so that they cost the same for any number of pairs."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from diffpalm.metrics.verification import Verification


def curves_figure(results: dict[str, Verification]) -> Figure:
    figure = Figure((11, 4.4), layout="constrained")
    roc, det = figure.subplots(1, 2)
    for far, tar in (result.curve() for result in results.values()):
        roc.plot(far[far > 0], tar[far > 0])
    _draw_det(det, results)
    roc.set(title="ROC", xlabel="False accept rate", xlim=det.get_xlim(), xscale="log", ylabel="True accept rate")
    det.set(title="DET")
    _label(roc, results)
    return figure


def det_figure(results: dict[str, dict[str, Verification]]) -> Figure:
    return _by_dataset(results, _draw_det)


def cmc_figure(results: dict[str, dict[str, Verification]]) -> Figure:
    def draw(axes: Axes, curves: dict[str, Verification]) -> None:
        for result in curves.values():
            axes.plot(range(1, len(result.metrics["cmc"]) + 1), result.metrics["cmc"], marker=".")
        axes.set(xlabel="Rank", ylabel="Probes whose palm is within that rank")

    return _by_dataset(results, draw)


def _by_dataset(
    results: dict[str, dict[str, Verification]], draw: Callable[[Axes, dict[str, Verification]], None]
) -> Figure:
    """A panel for each dataset, with a curve for each recogniser."""
    datasets = list(next(iter(results.values())))
    figure = Figure((5.5 * len(datasets), 4.4), layout="constrained")
    for axes, dataset in zip(figure.subplots(1, len(datasets), squeeze=False)[0], datasets, strict=True):
        draw(axes, curves := {name: sets[dataset] for name, sets in results.items()})
        axes.set_title(dataset, parse_math=False)
        _label(axes, curves)
    return figure


def _draw_det(axes: Axes, results: dict[str, Verification]) -> None:
    for far, tar in (result.curve() for result in results.values()):
        shown = (far > 0) & (tar < 1)
        axes.plot(far[shown], 1 - tar[shown])
    lowest_far, lowest_frr = (
        0.5 / max(result.metrics[key] for result in results.values()) for key in ("impostor_pairs", "genuine_pairs")
    )
    axes.set(xlabel="False accept rate", xlim=(lowest_far, 1), xscale="log")
    axes.set(ylabel="False reject rate", ylim=(lowest_frr, 1), yscale="log")
    axes.grid(True, alpha=0.3)


def _label(axes: Axes, results: dict[str, Verification]) -> None:
    axes.grid(True, alpha=0.3)
    names = [name + " (no errors)" * (result.metrics["eer"] == 0) for name, result in results.items()]
    axes.set_ylim(top=min(axes.get_ylim()[1], 1.003))
    for text in axes.legend(axes.lines, names, loc="best").get_texts():
        text.set_parse_math(False)


def scores_figure(results: dict[str, Verification], width: float = 7) -> Figure:
    """Fig. 6, on a log scale: the errors are in the tails."""
    figure = Figure((width, 3.4 * len(results)), layout="constrained")
    for (axes,), (name, result) in zip(figure.subplots(len(results), squeeze=False), results.items(), strict=True):
        counts = np.stack([result.genuine_counts, result.impostor_counts]).reshape(2, 256, -1).sum(axis=2)
        edges = result.edges[:: len(result.edges) // 256]
        for label, row in zip(("genuine", "impostor"), counts, strict=True):
            axes.stairs(row / row.sum(), edges, fill=True, alpha=0.6, label=label)
        used = np.flatnonzero(counts.any(axis=0))
        span = edges[used[0]] - 1e-3, edges[used[-1] + 1] + 1e-3
        axes.set(xlabel="Score", ylabel="Share of pairs", yscale="log", xlim=span)
        axes.set_title(name, parse_math=False)
        axes.legend()
    return figure
