"""From trials to metrics.json, the plots and the split."""

from collections.abc import Sequence
from pathlib import Path

from diffpalm.artifacts.figures import save_figure
from diffpalm.artifacts.files import write_csv, write_json
from diffpalm.artifacts.paths import METRICS
from diffpalm.errors import require
from diffpalm.evaluation.config import EvaluateConfig
from diffpalm.evaluation.plots import curves_figure, scores_figure
from diffpalm.evaluation.trials import Trial
from diffpalm.metrics.verification import mean_metrics, verify_pairs


def score_trials(trials: Sequence[Trial], config: EvaluateConfig, folder: Path) -> None:
    results = {}
    for trial in trials:
        results[trial.name] = result = verify_pairs(trial.pairs(), config.resamples, config.seed)
        result.metrics |= trial.extra
        inverted = result.metrics["genuine_mean"] < result.metrics["impostor_mean"]
        require(not (trial.scores_file and inverted), f"{trial.scores_file} scores impostors highest: negate distances")
    used = ((t.name, i, name, when or "") for t in trials for i, (name, when) in zip(t.images, t.labels, strict=True))
    write_csv(folder / "split.csv", [("dataset", "image", "identity", "session"), *used])
    save_figure(folder / "curves.png", curves_figure(results))
    save_figure(folder / "scores.png", scores_figure(results))
    metrics = {name: result.metrics for name, result in results.items()}
    write_json(folder / METRICS, {"datasets": metrics, "mean": mean_metrics(list(metrics.values()))})
