"""Score a recogniser, or another method's embeddings or scores, on all pairs of a set of palms."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from diffpalm import cli
from diffpalm.config import BUNDLED, RECOGNISER_FILE, locate
from diffpalm.data.config import DATA_KEYS, DataConfig, pair_files
from diffpalm.errors import require, require_choice, require_range
from diffpalm.runtime.config import RuntimeConfig
from diffpalm.runtime.files import digest_files, digest_value, read_json, write_json
from diffpalm.runtime.output import Output

METRICS = "metrics.json"


@dataclass
class EvaluateConfig(DataConfig, RuntimeConfig):
    recogniser: str
    embeddings: str | None
    scores: str | None
    pairs: Any
    protocol: str
    allow_seen: bool
    disturb: bool
    resamples: int
    seed: int

    def __post_init__(self) -> None:
        given = [self.recogniser != BUNDLED, bool(self.embeddings), bool(self.scores)]
        require(sum(given) <= 1, "set only one of recogniser=, embeddings= and scores=")
        require(self.data or self.pairs or any(given[1:]), "set data= to a folder of test palms, or to a list file")
        require(self.data or (self.identities, self.split) == (None, "all"), "identities= and split= need data=")
        require(not (self.disturb and any(given[1:])), "disturb= needs a recogniser, to embed the disturbed images")
        if pair_files(self.pairs, self.sources("test")):
            require(not any(given[1:]) and self.protocol == "all", "pairs= excludes embeddings=, scores= and protocol=")
        require_choice("protocol", self.protocol, ("all", "cross_session"))
        require_range("resamples", self.resamples, 0, 100_000)
        require_range("seed", self.seed, 0, 2**63 - 1)
        super().__post_init__()


def main(config: EvaluateConfig) -> Path:
    from diffpalm.data.datasets import open_datasets
    from diffpalm.data.pair_lists import open_pair_lists
    from diffpalm.report.tables import results_table
    from diffpalm.stages.trials import external_trials, recogniser_trials, score_trials

    datasets = [] if config.pairs else open_datasets(config.sources("test"))
    cross_session = config.protocol == "cross_session"
    key = "embeddings" if config.embeddings else "scores" if config.scores else "recogniser"
    source = locate(key, getattr(config, key), RECOGNISER_FILE if key == "recogniser" else f"{key}.npz")
    with open_pair_lists(config.pairs, config) as lists:
        for each in (*datasets, *lists):
            print(each, flush=True)
        inputs = {
            key: digest_files([source]),
            "data": [digest_value([palms.name, palms.digest(), palms.labels]) for palms in datasets],
            "pairs": [each.digest() for each in lists] or None,
            "precision": config.precision,
        }
        output = Output.of("evaluate", config, "scores", free=DATA_KEYS, **inputs)
        with output.claim(config) as folder:
            if not output.finished(METRICS):
                if key == "recogniser":
                    trials = recogniser_trials(
                        config.recogniser, [*datasets, *lists], cross_session, config.allow_seen, config.disturb, config
                    )
                else:
                    trials = external_trials(source, key, datasets, cross_session)
                write_json(folder / METRICS, score_trials(trials, config.resamples, config.seed, folder))
                output.record(complete=True)
            print(results_table(**read_json(folder / METRICS)))
    print(output.closing_message(METRICS))
    return output.folder


if __name__ == "__main__":
    cli.run("evaluate", EvaluateConfig, main)
