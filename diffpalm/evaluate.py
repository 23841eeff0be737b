"""Score a recogniser, or another method's embeddings or scores, on all pairs of a set of palms."""

from dataclasses import dataclass
from pathlib import Path

from diffpalm import cli
from diffpalm.config import BUNDLED, RECOGNISER_FILE, locate
from diffpalm.data.config import DATA_KEYS, DataConfig
from diffpalm.errors import require, require_choice, require_range
from diffpalm.runtime.config import RuntimeConfig
from diffpalm.runtime.files import digest_files, write_json
from diffpalm.runtime.output import Output

METRICS = "metrics.json"


@dataclass
class EvaluateConfig(DataConfig, RuntimeConfig):
    recogniser: str
    embeddings: str | None
    scores: str | None
    protocol: str
    allow_seen: bool
    resamples: int
    seed: int

    def __post_init__(self) -> None:
        given = [self.recogniser != BUNDLED, bool(self.embeddings), bool(self.scores)]
        require(sum(given) <= 1, "set only one of recogniser=, embeddings= and scores=")
        require(self.data or self.embeddings or self.scores, "set data= to a folder of test palms, or to a list file")
        require(self.data or (self.identities, self.split) == (None, "all"), "identities= and split= need data=")
        require_choice("protocol", self.protocol, ("all", "cross_session"))
        require_range("resamples", self.resamples, 0, 100_000)
        require_range("seed", self.seed, 0, 2**63 - 1)
        super().__post_init__()


def main(config: EvaluateConfig) -> Path:
    from diffpalm.data.datasets import open_datasets
    from diffpalm.metrics.verification import mean_metrics, verify_pairs
    from diffpalm.report.figures import save_figure
    from diffpalm.report.score_plots import curves_figure, scores_figure
    from diffpalm.report.tables import results_table, write_csv
    from diffpalm.stages.trials import external_trials, recogniser_trials

    datasets = open_datasets(config.sources("test"))
    for palms in datasets:
        print(palms, flush=True)
    cross_session = config.protocol == "cross_session"
    key = "embeddings" if config.embeddings else "scores" if config.scores else "recogniser"
    source = locate(key, getattr(config, key), RECOGNISER_FILE if key == "recogniser" else f"{key}.npz")
    if key == "recogniser":
        trials = list(recogniser_trials(config.recogniser, datasets, cross_session, config.allow_seen, config))
    else:
        trials = external_trials(source, key, datasets, cross_session)

    inputs = {key: digest_files([source]), "data": [palms.digest() for palms in datasets]}
    output = Output.of("evaluate", config, "scores", free=DATA_KEYS, **inputs)
    with output.claim(config) as folder:
        results = {trial.name: verify_pairs(trial.pairs(), config.resamples, config.seed) for trial in trials}
        metrics = {name: result.metrics for name, result in results.items()}
        for scored in metrics.values() if key == "scores" else ():
            require(
                scored["genuine_mean"] >= scored["impostor_mean"],
                f"{source} scores impostors above genuine pairs: negate distances",
            )
        mean = mean_metrics(list(metrics.values()))
        write_json(folder / METRICS, {"datasets": metrics, "mean": mean})
        used = (
            (trial.name, image, label.identity, label.session or "")
            for trial in trials
            for image, label in zip(trial.images, trial.labels, strict=True)
        )
        write_csv(folder / "split.csv", [("dataset", "image", "identity", "session"), *used])
        save_figure(folder / "curves.png", curves_figure(results))
        save_figure(folder / "scores.png", scores_figure(results))
        output.record(complete=True)
    print(results_table(metrics, mean))
    print(output.closing_message(METRICS))
    return output.folder


if __name__ == "__main__":
    cli.run("evaluate", EvaluateConfig, main)
