"""ROC, DET and score plots, drawn from histograms so that they cost the same for any number of pairs."""

import numpy as np
from matplotlib.figure import Figure

from diffpalm.metrics.verification import Verification, at_or_above


def curves_figure(results: dict[str, Verification]) -> Figure:
    figure = Figure((11, 4.4), layout="constrained")
    roc, det = figure.subplots(1, 2)
    for result in results.values():
        far, tar = (at_or_above(counts) / counts.sum() for counts in (result.impostor_counts, result.genuine_counts))
        roc.plot(far[far > 0], tar[far > 0])
        shown = (far > 0) & (tar < 1)
        det.plot(far[shown], 1 - tar[shown])
    lowest_far, lowest_frr = (
        0.5 / max(result.metrics[key] for result in results.values()) for key in ("impostor_pairs", "genuine_pairs")
    )
    roc.set(title="ROC", ylabel="True accept rate")
    det.set(title="DET", ylabel="False reject rate", ylim=(lowest_frr, 1), yscale="log")
    for axes in (roc, det):
        axes.set(xlabel="False accept rate", xlim=(lowest_far, 1), xscale="log")
        axes.grid(alpha=0.3)
    for text in roc.legend(roc.lines, list(results), loc="lower right").get_texts():
        text.set_parse_math(False)
    return figure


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
