"""What `evaluate` scores: the pairs of each test set, from our recogniser or from another method's file."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from diffpalm.artifacts.paths import RECOGNISER_FILE
from diffpalm.data.config import Source
from diffpalm.data.copies import distinct_rows
from diffpalm.data.datasets import Palms, open_datasets
from diffpalm.data.naming import Label
from diffpalm.data.pair_lists import PairList
from diffpalm.data.provenance import require_unseen
from diffpalm.errors import require
from diffpalm.evaluation.config import EvaluateConfig
from diffpalm.evaluation.external import ExternalFile
from diffpalm.metrics.folds import fold_accuracy
from diffpalm.metrics.pairs import Pairs, cosine_pairs, listed_pairs, matrix_pairs
from diffpalm.runtime.config import require_one_process

_MOST_IMAGES = 300_000


@dataclass
class Trial:
    name: str
    pairs: Callable[[], Pairs]  # called late, so that one set's embeddings are in memory at a time
    labels: Sequence[Label] = ()
    images: Sequence[str] = ()
    scores_file: Path | None = None  # if the scores are not our own cosines
    extra: dict[str, float] = field(default_factory=dict)  # figures of its own protocol


def recogniser_trials(path: Path, datasets: Sequence[Any], config: EvaluateConfig) -> list[Trial]:
    from diffpalm.evaluation.embedding import ready_recogniser  # the other inputs need no torch
    from diffpalm.evaluation.matchers import Bocv, Cosine, Matcher, Registered
    from diffpalm.runtime.device import start_runtime

    require_one_process("evaluate")
    runtime = start_runtime(config.runtime)
    matcher: Matcher
    if config.matcher == "registered":
        matcher = Registered(runtime.device, config.disturb, config.shortlist)
    elif config.matcher == "bocv":
        matcher = Bocv(runtime.device, config.disturb)
    else:
        stored = ready_recogniser(str(path), runtime)
        for each in () if config.allow_seen else datasets:
            remedy = "choose others with identities=, or set allow_seen=true"
            require_unseen(stored.lineage, getattr(each, "palms", each), f"recogniser={config.recogniser}", remedy)
        matcher = Cosine(stored.network, config.disturb)

    def listed(benchmark: PairList) -> Trial:
        scores, same = matcher.listed(benchmark), benchmark.same
        pairs = listed_pairs(scores[same], scores[~same])
        return Trial(benchmark.palms.name, lambda: pairs, extra=fold_accuracy(scores, same, benchmark.folds))

    def trial(palms: Palms) -> Trial:
        pairs = functools.partial(matcher.all_pairs, palms, *_groups(palms.name, palms.labels, config))
        return Trial(palms.name, pairs, palms.labels, palms.relative_paths())

    return [trial(each) if isinstance(each, Palms) else listed(each) for each in datasets]


def embeddings_trials(path: Path, datasets: Sequence[Palms], config: EvaluateConfig) -> list[Trial]:
    values = (file := ExternalFile.read(path)).numbers("embeddings", 2)
    lengths = np.abs(values).max(axis=1)
    require(lengths.all(), f'{path}: row {lengths.argmin()} of "embeddings" is all zeros, and has no cosine')
    return _row_trials(file, values, datasets, config, lambda rows, *groups: cosine_pairs(values[rows], *groups))


def scores_trials(path: Path, datasets: Sequence[Palms], config: EvaluateConfig) -> list[Trial]:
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
    sets: list[Any] = [(p.name, file.rows_of(p, count), p.labels, p.relative_paths()) for p in datasets]
    sets = sets or [(file.path.stem, np.arange(count), file.labels(count), [f"row {row}" for row in range(count)])]
    trials = []
    for name, rows, labels, images in sets:
        kept = distinct_rows(values[rows], labels, images, file.path)
        labels, images = ([column[row] for row in kept] for column in (labels, images))
        trials.append(Trial(name, functools.partial(pairs, rows[kept], *_groups(name, labels, config)), labels, images))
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


def _groups(name: str, labels: Sequence[Label], config: EvaluateConfig) -> tuple[np.ndarray, np.ndarray | None]:
    """Each image's identity, and its session if the protocol needs that."""
    require(len(labels) <= _MOST_IMAGES, f"{name} has over {_MOST_IMAGES:,} images, the limit for scoring all pairs")
    identities, sessions = zip(*labels, strict=True)
    require(len(set(identities)) > 1, f"{name} has one identity, so no impostor pairs")
    require(len(set(identities)) < len(labels), f"{name} has one image of each identity, so no genuine pairs")
    if config.protocol == "all":
        return np.array(identities), None
    require(None not in sessions, f"protocol=cross_session needs sessions, and the names in {name} carry none")
    require(len(set(labels)) > len(set(identities)), f"protocol=cross_session finds no palm of {name} in two sessions")
    return np.array(identities), np.array(sessions)
