"""What `evaluate` scores: the pairs of each test set, from our recogniser or from another method's file."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from diffpalm.artifacts.paths import RECOGNISER_FILE, locate
from diffpalm.data.config import Source
from diffpalm.data.copies import distinct_rows
from diffpalm.data.datasets import Palms, open_datasets
from diffpalm.data.naming import Label
from diffpalm.data.pair_lists import PairList
from diffpalm.data.provenance import require_unseen
from diffpalm.errors import require
from diffpalm.evaluation.config import UNTRAINED, EvaluateConfig
from diffpalm.evaluation.external import ExternalFile
from diffpalm.evaluation.protocols import protocol_groups
from diffpalm.metrics.folds import fold_accuracy
from diffpalm.metrics.pairs import Pairs, cosine_pairs, listed_pairs, matrix_pairs
from diffpalm.runtime.config import require_one_process

if TYPE_CHECKING:
    from diffpalm.evaluation.matchers import Matcher


@dataclass
class Trial:
    name: str
    pairs: Callable[[], Pairs]  # called late, so that one set's embeddings are in memory at a time
    labels: Sequence[Label] = ()
    images: Sequence[str] = ()
    scores_file: Path | None = None  # if the scores are not our own cosines
    extra: dict[str, float] = field(default_factory=dict)  # figures of its own protocol
    palms: Palms | None = None  # if its images are at hand
    enrolled: np.ndarray | None = None  # for identification, which images make the gallery


def recogniser_trials(name: str, datasets: Sequence[Any], config: EvaluateConfig) -> list[Trial]:
    from diffpalm.evaluation.embedding import embed_palms, ready_recogniser  # the other inputs need no torch
    from diffpalm.evaluation.matchers import Coded, Cosine, Registered
    from diffpalm.runtime.device import start_runtime

    require_one_process("evaluate")
    runtime = start_runtime(config.runtime)
    if name == "registered":
        return matcher_trials(Registered(runtime.device, config.disturb, config.shortlist), datasets, config)
    if name in UNTRAINED:
        return matcher_trials(Coded(name, runtime.device, config.disturb), datasets, config)
    stored = ready_recogniser(name, runtime)
    for each in () if config.allow_seen else datasets:
        remedy = "choose others with identities=, or set allow_seen=true"
        require_unseen(stored.lineage, getattr(each, "palms", each), f"recogniser={name}", remedy)
    return matcher_trials(Cosine(lambda palms: embed_palms(stored.network, palms, config.disturb)), datasets, config)


def matcher_trials(matcher: "Matcher", datasets: Sequence[Any], config: EvaluateConfig) -> list[Trial]:
    def listed(benchmark: PairList) -> Trial:
        scores, same = matcher.listed(benchmark), benchmark.same
        pairs = listed_pairs(scores[same], scores[~same])
        return Trial(benchmark.palms.name, lambda: pairs, extra=fold_accuracy(scores, same, benchmark.folds))

    def trial(palms: Palms) -> Trial:
        pairs = functools.partial(matcher.all_pairs, palms)
        return _trial(palms.name, pairs, palms.labels, palms.relative_paths(), palms, config)

    return [trial(each) if isinstance(each, Palms) else listed(each) for each in datasets]


def embeddings_trials(name: str, datasets: Sequence[Palms], config: EvaluateConfig) -> list[Trial]:
    path = locate("embeddings", name, "embeddings.npz")
    values = (file := ExternalFile.read(path)).numbers("embeddings", 2)
    lengths = np.abs(values).max(axis=1)
    require(lengths.all(), f'{path}: row {lengths.argmin()} of "embeddings" is all zeros, and has no cosine')
    return _row_trials(file, values, datasets, config, lambda rows, *groups: cosine_pairs(values[rows], *groups))


def scores_trials(name: str, datasets: Sequence[Palms], config: EvaluateConfig) -> list[Trial]:
    path = locate("scores", name, "scores.npz")
    if "genuine" in (file := ExternalFile.read(path)).arrays:
        plain = not datasets and config.protocol == "all"
        require(plain, f"{path} does not name its images, so data= and protocol= cannot apply")
        trials = [Trial(path.stem, lambda: listed_pairs(file.numbers("genuine", 1), file.numbers("impostor", 1)))]
    else:
        values = file.numbers("scores", 2)
        require(len(values) == values.shape[1], f'{path}: "scores" must be square, got {values.shape}')
        trials = _row_trials(
            file, values, datasets, config, lambda rows, *groups: matrix_pairs(values[np.ix_(rows, rows)], *groups)
        )
    return [replace(trial, scores_file=path) for trial in trials]


def _row_trials(
    file: ExternalFile,
    values: np.ndarray,
    datasets: Sequence[Palms],
    config: EvaluateConfig,
    pairs: Callable[..., Pairs],
) -> list[Trial]:
    """A file with a row for each image, labelled by itself or by `datasets`."""
    count = len(values)
    sets: list[Any] = [(p.name, file.rows_of(p, count), p.labels, p.relative_paths(), p) for p in datasets]
    if not sets:
        sets = [(file.path.stem, np.arange(count), file.labels(count), [f"row {row}" for row in range(count)], None)]
    trials = []
    for name, rows, labels, images, palms in sets:
        kept = distinct_rows(values[rows], labels, images, file.path)
        labels, images = ([column[row] for row in kept] for column in (labels, images))
        score = functools.partial(pairs, rows[kept])
        trials.append(_trial(name, score, labels, images, palms and palms.take(kept), config))
    return trials


def _open_rois(sources: Sequence[Source]) -> list[Palms]:
    from diffpalm.data.roi_check import open_rois  # it needs torch too

    return open_rois(sources)


# The keys that say what to score: each file's usual name, how its data= is opened, and its reader.
INPUTS: dict[str, tuple[str, Callable[[Sequence[Source]], list[Palms]], Callable[..., list[Trial]]]] = {
    "embeddings": ("embeddings.npz", open_datasets, embeddings_trials),
    "scores": ("scores.npz", open_datasets, scores_trials),
    "recogniser": (RECOGNISER_FILE, _open_rois, recogniser_trials),
}


def _trial(
    name: str,
    pairs: Callable[..., Pairs],
    labels: Sequence[Label],
    images: Sequence[str],
    palms: Palms | None,
    config: EvaluateConfig,
) -> Trial:
    identities, groups = protocol_groups(name, labels, config)
    enrolled = groups if config.protocol == "identification" else None
    return Trial(name, functools.partial(pairs, identities, groups), labels, images, palms=palms, enrolled=enrolled)
