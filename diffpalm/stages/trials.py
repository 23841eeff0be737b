"""What `evaluate` scores: the pairs of each test set, from our recogniser or from another method's file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from diffpalm.data.datasets import Palms
from diffpalm.data.external import ExternalFile
from diffpalm.data.naming import Label
from diffpalm.data.pair_lists import PairList
from diffpalm.errors import require
from diffpalm.metrics.folds import fold_accuracy
from diffpalm.metrics.pairs import Pairs, cosine_pairs, listed_pairs, matrix_pairs
from diffpalm.metrics.verification import mean_metrics, verify_pairs
from diffpalm.report.figures import save_figure
from diffpalm.report.score_plots import curves_figure, scores_figure
from diffpalm.report.tables import write_csv
from diffpalm.runtime.config import RuntimeConfig, require_one_process

_MOST_IMAGES = 300_000


@dataclass
class Trial:
    name: str
    pairs: Callable[[], Pairs]  # called late, so that one set's embeddings are in memory at a time
    labels: Sequence[Label] = ()
    images: Sequence[str] = ()
    scores_file: Path | None = None  # if the scores are not our own cosines
    extra: dict[str, float] = field(default_factory=dict)  # figures of its own protocol


def recogniser_trials(
    name: str,
    datasets: Sequence[Palms | PairList],
    cross_session: bool,
    allow_seen: bool,
    disturb: bool,
    config: RuntimeConfig,
) -> list[Trial]:
    from diffpalm.runtime.device import start_runtime  # torch is not needed for the other kind of trial
    from diffpalm.stages.embedding import embed_palms, ready_recogniser

    runtime = start_runtime(config)
    require_one_process("evaluate")
    stored = ready_recogniser(name, runtime)

    def require_unseen(palms: Palms) -> None:
        if not allow_seen:
            stored.lineage.require_unseen(
                palms, f"recogniser={name}", "choose others with identities=, or set allow_seen=true"
            )

    def listed(benchmark: PairList) -> Trial:
        require_unseen(benchmark.palms)
        scores, same = benchmark.scores(embed_palms(stored.network, benchmark.palms, disturb)), benchmark.same
        pairs = listed_pairs(scores[same], scores[~same])
        return Trial(benchmark.palms.name, lambda: pairs, extra=fold_accuracy(scores, same, benchmark.folds))

    def trial(palms: Palms) -> Trial:
        groups = _groups(palms.name, palms.labels, cross_session)
        require_unseen(palms)

        def pairs() -> Pairs:
            return cosine_pairs(embed_palms(stored.network, palms, disturb), *groups)

        return Trial(palms.name, pairs, palms.labels, list(map(str, palms.paths)))

    return [trial(each) if isinstance(each, Palms) else listed(each) for each in datasets]


def external_trials(path: Path, key: str, datasets: Sequence[Palms], cross_session: bool) -> list[Trial]:
    """`key` is embeddings or scores."""
    file = ExternalFile.read(path)
    if key == "scores" and "genuine" in file.arrays:
        require(
            not datasets and not cross_session, f"{path} does not name its images, so data= and protocol= cannot apply"
        )
        listed = listed_pairs(file.numbers("genuine", 1), file.numbers("impostor", 1))
        return [Trial(path.stem, lambda: listed, scores_file=path)]
    values = file.numbers(key, 2)
    require(
        key == "embeddings" or len(values) == values.shape[1], f'{path}: "scores" must be square, got {values.shape}'
    )

    def trial(name: str, rows: np.ndarray, labels: Sequence[Label], images: list[str]) -> Trial:
        groups = _groups(name, labels, cross_session)
        if key == "embeddings":
            return Trial(name, lambda: cosine_pairs(values[rows], *groups), labels, images)
        return Trial(name, lambda: matrix_pairs(values[np.ix_(rows, rows)], *groups), labels, images, path)

    if not datasets:
        rows = np.arange(len(values))
        return [trial(path.stem, rows, file.labels(len(values)), [f"row {row}" for row in rows])]
    return [trial(p.name, file.rows_of(p, len(values)), p.labels, list(map(str, p.paths))) for p in datasets]


def score_trials(trials: Sequence[Trial], resamples: int, seed: int, folder: Path) -> dict[str, Any]:
    """Write the plots and the split into `folder`, and return what metrics.json holds."""
    results = {}
    for trial in trials:
        results[trial.name] = result = verify_pairs(trial.pairs(), resamples, seed)
        result.metrics |= trial.extra
        inverted = result.metrics["genuine_mean"] < result.metrics["impostor_mean"]
        require(not (trial.scores_file and inverted), f"{trial.scores_file} scores impostors highest: negate distances")
    used = (
        (trial.name, image, label.identity, label.session or "")
        for trial in trials
        for image, label in zip(trial.images, trial.labels, strict=True)
    )
    write_csv(folder / "split.csv", [("dataset", "image", "identity", "session"), *used])
    save_figure(folder / "curves.png", curves_figure(results))
    save_figure(folder / "scores.png", scores_figure(results))
    metrics = {name: result.metrics for name, result in results.items()}
    return {"datasets": metrics, "mean": mean_metrics(list(metrics.values()))}


def _groups(name: str, labels: Sequence[Label], cross_session: bool) -> tuple[np.ndarray, np.ndarray | None]:
    """Each image's identity, and its session if the protocol needs that."""
    require(
        len(labels) <= _MOST_IMAGES, f"{name} has more than the {_MOST_IMAGES:,} images that can be scored in all pairs"
    )
    identities, sessions = zip(*labels, strict=True)
    require(len(set(identities)) > 1, f"{name} has one identity, so no impostor pairs")
    require(len(set(identities)) < len(labels), f"{name} has one image of each identity, so no genuine pairs")
    if not cross_session:
        return np.array(identities), None
    require(None not in sessions, f"protocol=cross_session needs sessions, and the names in {name} carry none")
    require(len(set(labels)) > len(set(identities)), f"protocol=cross_session finds no palm of {name} in two sessions")
    return np.array(identities), np.array(sessions)
