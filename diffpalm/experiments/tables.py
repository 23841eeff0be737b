"""An experiment's table and its plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from diffpalm.artifacts.figures import save_figure
from diffpalm.artifacts.tables import number, write_tables
from diffpalm.data.datasets import Palms
from diffpalm.evaluation.tables import LEGEND, TITLES, leading_rate
from diffpalm.experiments.arms import PipelineConfig
from diffpalm.metrics.verification import TAR_KEYS

_PAPER = "Paper, TAR@1e-6"
_PAPER_NOTE = "The paper's figures are for 300 Tongji palms, a camera that its generator never saw."


class Column(NamedTuple):
    dataset: str
    key: str
    view: int  # 1 for the disturbed images


@dataclass
class Row:
    label: str
    paper: float | None
    runs: list[list[dict[str, Any]]]  # for each seed, the plain scores of each dataset and then any disturbed ones

    def summary(self, column: Column) -> tuple[float, float | None] | None:
        """The mean over seeds, and their deviation if there are several."""
        values = np.array([run[column.view][column.dataset][column.key] for run in self.runs], float)
        return None if np.isnan(values).any() else (values.mean(), values.std(ddof=1) if len(values) > 1 else None)


def write_experiment(
    folder: Path, rows: Sequence[Row], config: PipelineConfig, training: Palms | None, tests: Sequence[Palms]
) -> None:
    names = list(rows[0].runs[0][0])
    columns: dict[str, Column] = {}
    plotted: dict[str, Column] = {}
    for name in names:
        rates = [key for key in TAR_KEYS if all(row.summary(Column(name, key, 0)) for row in rows)]
        prefix, leading = f"{name}: " * (len(names) > 1), leading_rate(rates)
        own = {prefix + TITLES[key]: Column(name, key, 0) for key in ("eer", *rates)}
        if config.disturb:
            own[f"{prefix}{TITLES[leading]}, disturbed"] = Column(name, leading, 1)
        columns |= own
        plotted |= {title: column for title, column in own.items() if column.key == leading}
    # The paper's figures belong only beside the same rate on the same camera.
    is_like = tests[0].naming == "tongji" and Column(names[0], "tar@1e-6", 0) in columns.values()
    paper = [_PAPER] * (is_like and any(row.paper for row in rows))

    shown, records = (
        [["Arm", *columns, *paper]],
        [["Arm", *(f"{t} {x}" for t in columns for x in ("mean", "std")), *paper]],
    )
    for row in rows:
        summaries, theirs = [row.summary(c) or (None, None) for c in columns.values()], [row.paper] * len(paper)
        cells = (" ± ".join(filter(None, map(number, summary))) for summary in summaries)
        shown.append([row.label, *cells, *map(number, theirs)])
        records.append([row.label, *(number(x, 6) for line in (*summaries, theirs) for x in line)])
    save_figure(folder / "plot.png", _figure(rows, plotted))
    write_tables(folder, shown, records, " ".join([*_notes(config, training, tests), *[_PAPER_NOTE] * len(paper)]))


def _notes(config: PipelineConfig, training: Palms | None, tests: Sequence[Palms]) -> list[str]:
    def size(palms: Palms) -> str:
        return f"{palms.name} ({len(palms.paths):,} images of {len(palms.identities):,} palms)"

    notes = [f"Scored on {' and '.join(map(size, tests))}. {LEGEND}"]
    if training:
        generator = "a generator trained on them" if config.generator == "train" else f"generator={config.generator}"
        notes.append(f"The real training palms are {size(training)}.")
        notes += [f"The synthetic ones are from {generator}."] * any(not (a.real or a.recogniser) for a in config.arms)
        notes.append(f"Trained rows give the mean ± standard deviation over seeds (n = {len(config.seeds)}).")
    return notes + [f"{arm.label} is recogniser={arm.recogniser}." for arm in config.arms if arm.recogniser]


def _figure(rows: Sequence[Row], columns: dict[str, Column]) -> Figure:
    figure = Figure((max(5, 1.5 * len(rows)), 4), layout="constrained")
    axes = figure.subplots()
    bars = []
    for column in columns.values():
        means, spreads = np.array([row.summary(column) for row in rows], float).T
        bars.append(axes.errorbar(range(len(rows)), means, np.nan_to_num(spreads), fmt="o", capsize=4))
    axes.set_xticks(range(len(rows)), [row.label for row in rows], parse_math=False)
    axes.set(xlim=(-0.5, len(rows) - 0.5), ylabel="Rate")
    axes.grid(axis="y", alpha=0.3)
    for text in axes.legend(bars, list(columns)).get_texts():
        text.set_parse_math(False)
    return figure
