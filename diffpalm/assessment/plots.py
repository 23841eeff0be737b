"""The plots of the assessment page. Each is a small figure of its own, so that the page can reflow."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from diffpalm.extras import import_extra

_TSNE_IMAGES = 12
_MARKERS = "osD^vPX*"


def _axes(xlabel: str, ylabel: str) -> tuple[Figure, Axes]:
    figure = Figure((4.6, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=xlabel, ylabel=ylabel)
    return figure, axes


def _legend(axes: Axes, handles: Iterable[Any], names: Iterable[str]) -> None:
    for text in axes.legend(list(handles), [name[:30] for name in names], fontsize="small").get_texts():
        text.set_parse_math(False)


def _lines(xlabel: str, ylabel: str, series: Mapping[str, Iterable[Any]], mark: float | None = None) -> Figure:
    figure, axes = _axes(xlabel, ylabel)
    _legend(axes, [axes.plot(*points)[0] for points in series.values()], series)
    if mark is not None:
        axes.axvline(mark, color="0.5", linestyle=":")
    axes.grid(alpha=0.3)
    return figure


def threshold_curves(sets: Mapping[str, Any], threshold: float) -> Iterator[tuple[str, Figure]]:
    for key in ("uniqueness", "consistency"):
        series = {name: (m["curves"]["threshold"], m["curves"][key]) for name, m in sets.items() if m[key] is not None}
        if series:
            title = key.capitalize()
            yield f"{title} at each threshold", _lines("Cosine threshold r", title, series, threshold)


def quality_curves(sets: Mapping[str, Any]) -> Iterator[tuple[str, Figure]]:
    qualities = {name: metrics["quality"] for name, metrics in sets.items() if metrics["quality"]}
    plots = {
        "blur": ("Quality as images are blurred", "Blur, σ in pixels", "Mean quality"),
        "noise": ("Quality as noise is added", "Noise, as a share of the image's deviation", "Mean quality"),
        "error_versus_reject": ("Error as the worst pairs are rejected", "Share rejected", "False non-match rate"),
    }
    for key, (caption, xlabel, ylabel) in plots.items():
        if series := {name: quality[key].values() for name, quality in qualities.items() if quality[key]}:
            yield caption, _lines(xlabel, ylabel, series)


def nearest_real_figure(
    to_real: np.ndarray, compared: tuple[np.ndarray, np.ndarray] | None, leak: dict[str, Any]
) -> Figure:
    figure, axes = _axes("Score against the nearest real palm", "Identities")
    series = dict(zip(("seen palms", "unseen palms"), compared, strict=True)) if compared else {}
    for label, scores in ({"all real palms": to_real} | series).items():
        axes.hist(scores, 100, range=(0, 1), histtype="step", label=label)
    axes.axvline(leak["match_threshold"], color="0.4", linestyle=":", label="match")
    axes.axvline(leak["copy_threshold"], color="0.4", linestyle="--", label="near copy")
    axes.set(yscale="symlog")
    axes.legend(fontsize="small")
    return figure


def tsne_figure(sets: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Figure:
    """Fig. 8, from each set's (embeddings, classes). A colour is a dataset, and a shape is one of its identities."""
    groups = [
        (colour, marker, embeddings[classes == identity][:_TSNE_IMAGES])
        for colour, (embeddings, classes) in enumerate(sets.values())
        for marker, identity in zip(_MARKERS, np.unique(classes), strict=False)
    ]
    stacked = np.concatenate([rows for *_, rows in groups])
    tsne = import_extra("sklearn.manifold", "assess").TSNE(
        perplexity=min(15, len(stacked) / 3), metric="cosine", init="random", random_state=0
    )
    points = np.split(tsne.fit_transform(stacked), np.cumsum([len(rows) for *_, rows in groups])[:-1])
    figure, axes = _axes("", "")
    handles: dict[int, Any] = {}
    for (colour, marker, _), xy in zip(groups, points, strict=True):
        handles.setdefault(colour, axes.scatter(xy[:, 0], xy[:, 1], s=16, marker=marker, color=f"C{colour}", alpha=0.7))
    axes.set(xticks=[], yticks=[])
    _legend(axes, handles.values(), sets)
    return figure
