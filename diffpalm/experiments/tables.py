"""An experiment's table, as Markdown, CSV and LaTeX, and its plot."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from diffpalm.artifacts.figures import save_figure
from diffpalm.artifacts.files import write_csv, write_text
from diffpalm.evaluation.tables import TITLES
from diffpalm.metrics.verification import TAR_KEYS

_PAPER = "Paper, TAR@1e-6"
_NOTE = (
    "Scored on {images:,} images of {palms:,} palms; a TAR that they have too few pairs for is left out. "
    "Mean ± standard deviation over seeds (n = {seeds}). The paper's figures are for 300 Tongji palms. "
    "Its generator never saw that camera, and the bundled one was trained on it."
)
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"±": r"$\pm$", "γ": r"$\gamma$"}


@dataclass
class Row:
    label: str
    paper: float | None
    runs: list[list[dict[str, float | None]]]  # for each seed, the plain scores and then any disturbed ones

    def summary(self, key: str, view: int) -> tuple[float, float | None] | None:
        """The mean over seeds, and their deviation if there are several."""
        values = np.array([run[view][key] for run in self.runs], float)
        return None if np.isnan(values).any() else (values.mean(), values.std(ddof=1) if len(values) > 1 else None)


def write_experiment(folder: Path, rows: Sequence[Row], palms: int, images: int) -> None:
    rates = [key for key in TAR_KEYS if all(row.summary(key, 0) for row in rows)]
    # The rarest FAR rests on a handful of pairs, so the one before it leads.
    leading = rates[-2] if len(rates) > 1 else rates[0] if rates else "eer"
    columns = {TITLES[key]: (key, 0) for key in ("eer", *rates)}
    if len(rows[0].runs[0]) > 1:
        columns[f"{TITLES[leading]}, disturbed"] = (leading, 1)

    header = ["Arm", *columns, _PAPER]
    cells = [[row.label, *(_text(row.summary(*c)) for c in columns.values()), _number(row.paper)] for row in rows]
    note = _NOTE.format(seeds=len(rows[0].runs), palms=palms, images=images)
    markdown = [[re.sub(r"([\\|*_`<\[])", r"\\\1", cell) for cell in line] for line in (header, *cells)]
    markdown.insert(1, ["---"] * len(header))
    text = "".join(f"| {' | '.join(line)} |\n" for line in markdown) + f"\n{note}\n"

    latex = [" & ".join(map(_latex, line)) + r" \\" for line in (header, *cells)]
    lines = [f"% {note}", rf"\begin{{tabular}}{{l{'c' * (len(header) - 1)}}}", r"\hline", latex[0], r"\hline"]
    write_text(folder / "table.tex", "\n".join([*lines, *latex[1:], r"\hline", r"\end{tabular}", ""]))

    names = ["Arm", *(f"{title} {part}" for title in columns for part in ("mean", "std")), _PAPER]
    numbers = [[x for c in columns.values() for x in row.summary(*c) or (None, None)] + [row.paper] for row in rows]
    records = ([row.label, *(_number(x, 6) for x in line)] for row, line in zip(rows, numbers, strict=True))
    write_csv(folder / "table.csv", [names, *records])
    save_figure(folder / "plot.png", _figure(rows, {title: c for title, c in columns.items() if c[0] == leading}))
    write_text(folder / "table.md", text)  # last: it marks the folder as finished


def _number(value: float | None, digits: int = 4) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def _text(summary: tuple[float, float | None] | None) -> str:
    return " ± ".join(filter(None, map(_number, summary or ())))


def _latex(text: str) -> str:
    return "{" + re.sub(r"[\\~^±γ&%$#_{}]", lambda match: _LATEX.get(match[0], "\\" + match[0]), text) + "}"


def _figure(rows: Sequence[Row], columns: dict[str, tuple[str, int]]) -> Figure:
    figure = Figure((max(5, 1.5 * len(rows)), 4), layout="constrained")
    axes = figure.subplots()
    for title, column in columns.items():
        means, spreads = np.array([row.summary(*column) for row in rows], float).T
        axes.errorbar(range(len(rows)), means, np.nan_to_num(spreads), fmt="o", capsize=4, label=title)
    if any(row.paper for row in rows) and "EER" not in columns:
        axes.plot(np.array([row.paper for row in rows], float), "x", color="0.3", label=_PAPER)
    axes.set_xticks(range(len(rows)), [row.label for row in rows], parse_math=False)
    axes.set(xlim=(-0.5, len(rows) - 0.5), ylabel="Rate")
    axes.grid(axis="y", alpha=0.3)
    axes.legend()
    return figure
