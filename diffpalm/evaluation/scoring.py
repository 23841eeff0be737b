"""From trials to the files of an evaluation."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from diffpalm.artifacts.figures import save_figure
from diffpalm.artifacts.files import write_csv, write_json
from diffpalm.artifacts.paths import METRICS
from diffpalm.errors import require
from diffpalm.evaluation.comparison import differences, write_comparison
from diffpalm.evaluation.config import EvaluateConfig
from diffpalm.evaluation.failure_files import FailureFiles, write_scores
from diffpalm.evaluation.plots import curves_figure, scores_figure
from diffpalm.evaluation.trials import Trial
from diffpalm.metrics.identification import identify
from diffpalm.metrics.pairs import Pairs
from diffpalm.metrics.verification import Verification, mean_metrics, verify_pairs


def score_recognisers(trials: Mapping[str, Sequence[Trial]], config: EvaluateConfig, folder: Path) -> None:
    """Of several recognisers, each gets a folder with the files that one alone would."""
    places = _folders(folder, list(trials)) if len(trials) > 1 else [folder]
    results = {name: _score_trials(trials[name], config, place) for name, place in zip(trials, places, strict=True)}
    write_comparison(folder, results)
    records = {name: summarised(each) for name, each in results.items()}
    for place, record in zip(places, records.values(), strict=True):
        write_json(place / METRICS, record)
    if len(trials) > 1:
        write_json(folder / METRICS, {"recognisers": records, "differences": differences(results)})


def score_trial(trial: Trial, pairs: Pairs, config: EvaluateConfig) -> Verification:
    result = verify_pairs(pairs, config.resamples, config.seed)
    result.metrics |= trial.extra | ({} if trial.enrolled is None else identify(pairs, trial.enrolled))
    inverted = result.metrics["genuine_mean"] < result.metrics["impostor_mean"]
    require(not (trial.scores_file and inverted), f"{trial.scores_file} scores impostors highest: negate distances")
    return result


def summarised(results: Mapping[str, Verification]) -> dict[str, Any]:
    metrics = {name: result.metrics for name, result in results.items()}
    return {"datasets": metrics, "mean": mean_metrics(list(metrics.values()))}


def _score_trials(trials: Sequence[Trial], config: EvaluateConfig, folder: Path) -> dict[str, Verification]:
    results, failures = {}, FailureFiles()
    for trial, place in zip(trials, _folders(folder / "pair_scores", [each.name for each in trials]), strict=True):
        results[trial.name] = score_trial(trial, pairs := trial.pairs(), config)
        failures.add(trial, pairs, results[trial.name])
        if config.save_scores:
            write_scores(place, pairs)
    folder.mkdir(exist_ok=True)
    used = ((t.name, i, name, when or "") for t in trials for i, (name, when) in zip(t.images, t.labels, strict=True))
    write_csv(folder / "split.csv", [("dataset", "image", "identity", "session"), *used])
    save_figure(folder / "curves.png", curves_figure(results))
    save_figure(folder / "scores.png", scores_figure(results))
    failures.write(folder)
    return results


def _folders(parent: Path, names: Sequence[str]) -> list[Path]:
    """Numbered, since two names may differ only in what a folder's name cannot hold."""
    return [parent / f"{number}-{re.sub(r'\W+', '_', name)[-60:]}" for number, name in enumerate(names, 1)]
