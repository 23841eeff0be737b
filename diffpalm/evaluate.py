"""Score recognisers and baselines, or another method's embeddings or scores, on all pairs of a set of palms."""

from pathlib import Path

from diffpalm import cli
from diffpalm.artifacts.files import digest_files, digest_value, read_json
from diffpalm.artifacts.output import Output
from diffpalm.artifacts.paths import ASSETS, DESCRIPTOR_FILE, METRICS, SKIN_MASK_FILE, WORST_PICTURE
from diffpalm.artifacts.records import digest_named
from diffpalm.artifacts.tables import TABLE
from diffpalm.data.config import DATA_KEYS
from diffpalm.evaluation.config import UNTRAINED, EvaluateConfig
from diffpalm.runtime.config import say


def main(config: EvaluateConfig) -> Path:
    from diffpalm.data.pair_lists import open_pair_lists
    from diffpalm.evaluation.protocols import open_test_sets
    from diffpalm.evaluation.scoring import score_recognisers
    from diffpalm.evaluation.tables import results_table
    from diffpalm.evaluation.trials import INPUTS

    key = next(key for key in INPUTS if getattr(config, key))
    filename, open_sets, read_trials = INPUTS[key]
    names = config.recognisers if key == "recogniser" else [getattr(config, key)]
    digests = [_digest(key, name, filename) for name in names]
    datasets = [] if config.pairs else open_test_sets(config, open_sets)
    with open_pair_lists(config.pairs, config.dataset) as lists:
        say(*(sets := [*datasets, *lists]))
        inputs = {
            key: dict(zip(names, digests, strict=True)) if names[1:] else digests[0],
            "data": [digest_value([palms.name, palms.digest(), palms.labels]) for palms in datasets],
            "pairs": [each.digest() for each in lists] or None,
            "precision": config.runtime.precision,
        }
        output = Output("evaluate", config, "scores", (*DATA_KEYS, "gallery"), **inputs)

        def score(folder: Path) -> None:
            score_recognisers({_title(name): read_trials(name, sets, config) for name in names}, config, folder)

        output.produce(score, METRICS)
    folder = output.folder
    say((folder / TABLE).read_text("utf-8") if names[1:] else results_table(**read_json(folder / METRICS)))
    if not all(palms.synthetic for palms in datasets):
        say(f"{WORST_PICTURE} shows real palms: leave it out when you share {folder}.")
    return output.announce("table.csv" if names[1:] else METRICS)


def _digest(key: str, name: str, filename: str) -> str:
    if key != "recogniser" or name not in UNTRAINED:
        return digest_named(key, name, filename)
    return digest_files([ASSETS / DESCRIPTOR_FILE, ASSETS / SKIN_MASK_FILE]) if name == "registered" else name


def _title(name: str) -> str:
    """Tables travel, so a path from the root is cut to its last two parts and a mark that keeps it distinct."""
    path = Path(name)
    return f"{'/'.join(path.parts[1:][-2:])} ({digest_value(name)[:4]})" if path.is_absolute() else name


if __name__ == "__main__":
    cli.run("evaluate", EvaluateConfig, main)
