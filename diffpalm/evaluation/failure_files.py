"""The files that show a matcher's failures, and its curves and scores for other tools."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from diffpalm.artifacts.figures import save_figure
from diffpalm.artifacts.files import atomic, write_csv
from diffpalm.artifacts.paths import WORST_PICTURE
from diffpalm.artifacts.tables import number
from diffpalm.errors import require
from diffpalm.evaluation.tables import leading_rate
from diffpalm.evaluation.trials import Trial
from diffpalm.metrics.failures import Failures
from diffpalm.metrics.pairs import Pairs
from diffpalm.metrics.verification import TAR_KEYS, Verification

_LISTED, _PICTURED = 50, 6  # pairs of each kind
_CLEAR_OF_STRANGERS = 5  # deviations above their mean
_MOST_SCORES = 50_000_000
_HEADERS = {
    "worst_pairs.csv": ("kind", "score", "image", "other image", "identity", "other identity"),
    "errors_by_palm.csv": ("identity", "genuine pairs", "false rejects", "false accepts", "threshold"),
    "suspected_labels.csv": ("image", "identity", "other identity", "other image", "score", "suspicion"),
    "roc.csv": ("threshold", "false accept rate", "true accept rate"),
}

type Rows = Iterator[tuple[str, ...]]


class FailureFiles:
    """They gather the rows of each test set in turn."""

    def __init__(self) -> None:
        self._rows: dict[str, list[tuple[str, ...]]] = {name: [("dataset", *top)] for name, top in _HEADERS.items()}
        self._pictured: list[tuple[str, list[tuple[str, np.ndarray]]]] = []

    def add(self, trial: Trial, pairs: Pairs, result: Verification) -> None:
        metrics, found = result.metrics, {"roc.csv": _roc(result)}
        threshold = metrics["thresholds"][leading_rate([key for key in TAR_KEYS if metrics[key] is not None])]
        if pairs.classes is not None and threshold is not None:
            failures = Failures(pairs, threshold, _LISTED)
            found["worst_pairs.csv"] = _worst(trial, failures)
            found["errors_by_palm.csv"] = _by_palm(trial, failures, threshold)
            found["suspected_labels.csv"] = _suspects(trial, failures, metrics)
            self._picture(trial, failures)
        for name, rows in found.items():
            self._rows[name] += [(trial.name, *row) for row in rows]

    def write(self, folder: Path) -> None:
        for name, rows in self._rows.items():
            write_csv(folder / name, rows)
        if self._pictured:
            save_figure(folder / WORST_PICTURE, self._figure())

    def _picture(self, trial: Trial, failures: Failures) -> None:
        kinds = {
            "one palm, lowest scores": failures.lowest_genuine,
            "two palms, highest scores": failures.highest_impostor,
        }
        if not (palms := trial.palms):
            return
        for kind, worst in kinds.items():
            shown = []
            for score, *rows in worst[:_PICTURED]:
                images = next(palms.take(rows).batches(128, 3)).transpose(0, 2, 3, 1)
                caption = "\n".join([f"{score:.3f}", *(trial.images[row][-32:] for row in rows)])
                shown.append((caption, np.hstack(list(images))))
            self._pictured.append((f"{trial.name}: {kind}", shown))

    def _figure(self) -> Figure:
        figure = Figure((2.4 * _PICTURED, 0.4 + 2.3 * len(self._pictured)), layout="constrained")
        figure.suptitle("These are the test images themselves. If they are real palms, keep this picture private.")
        strips = figure.subfigures(len(self._pictured), squeeze=False).flat
        for strip, (title, shown) in zip(strips, self._pictured, strict=True):
            strip.suptitle(title, parse_math=False, fontsize="medium")
            for column, (caption, pixels) in enumerate(shown, 1):
                axes = strip.add_subplot(1, _PICTURED, column, xticks=[], yticks=[])
                axes.set_xlabel(caption, parse_math=False, fontsize="small")
                axes.imshow(pixels)
        return figure


def _worst(trial: Trial, failures: Failures) -> Rows:
    for kind, worst in (("genuine", failures.lowest_genuine), ("impostor", failures.highest_impostor)):
        for score, *rows in worst:
            yield (
                kind,
                number(score),
                *(trial.images[row] for row in rows),
                *(trial.labels[row].identity for row in rows),
            )


def _by_palm(trial: Trial, failures: Failures, threshold: float) -> Rows:
    names = np.unique([label.identity for label in trial.labels]).tolist()
    counts = np.stack([failures.genuine_pairs, failures.false_rejects, failures.false_accepts], axis=1)
    for palm in np.argsort(-counts[:, 1:].sum(1), kind="stable"):
        yield names[palm], *map(str, counts[palm]), number(threshold)


def _suspects(trial: Trial, failures: Failures, metrics: dict[str, Any]) -> Rows:
    """Images that match another identity as well as a palm's own images usually do."""
    usual = metrics["genuine_mean"] - metrics["genuine_std"]
    level = max(usual, metrics["impostor_mean"] + _CLEAR_OF_STRANGERS * metrics["impostor_std"])
    for row in np.argsort(-failures.best_impostor, kind="stable")[: (failures.best_impostor >= level).sum()]:
        rival = failures.rival[row]
        fits_in, rival_fits_in = failures.best_genuine[[row, rival]] >= level
        if rival_fits_in or not fits_in:  # or else the rival is the stray, and has a row of its own
            suspicion = "two identities may be one palm" if fits_in else "the image may be of the other identity"
            identities = (trial.labels[each].identity for each in (row, rival))
            yield trial.images[row], *identities, trial.images[rival], number(failures.best_impostor[row]), suspicion


def _roc(result: Verification) -> Rows:
    """Exact points, about evenly spread over the logs of the two error rates."""
    far, tar = result.curve()
    levels = np.geomspace(1e-9, 1, 450)
    points = np.unique(np.r_[np.searchsorted(-far, -levels), np.searchsorted(-tar, levels - 1)].clip(0, len(far) - 1))
    return ((f"{result.edges[point]:.6f}", f"{far[point]:.6g}", f"{tar[point]:.6g}") for point in points)


def write_scores(folder: Path, pairs: Pairs) -> None:
    """PyEER's two files of a score on each line, and bob's two columns."""
    images = 0 if pairs.classes is None else len(pairs.classes)
    require(images**2 // 2 <= _MOST_SCORES, f"save_scores= writes at most {_MOST_SCORES:,} scores: choose fewer palms")
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        partials = (stack.enter_context(atomic(folder / f"{name}.txt")) for name in ("genuine", "impostor", "bob"))
        genuine, impostor, bob = (stack.enter_context(path.open("w", encoding="ascii")) for path in partials)
        for tile in pairs.tiles():
            for file, flag, mask in ((genuine, "1 ", tile.genuine), (impostor, "-1 ", tile.impostor)):
                lines = [f"{score:.9g}\n" for score in tile.scores[mask].tolist()]
                file.writelines(lines)
                bob.writelines(flag + line for line in lines)
