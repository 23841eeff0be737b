"""Score a recogniser, or another method's embeddings or scores, on all pairs of a set of palms."""

from pathlib import Path

from diffpalm import cli
from diffpalm.artifacts.files import digest_files, digest_value, read_json
from diffpalm.artifacts.output import Output
from diffpalm.artifacts.paths import ASSETS, DESCRIPTOR_FILE, METRICS, SKIN_MASK_FILE, locate
from diffpalm.artifacts.records import digest_named
from diffpalm.data.config import DATA_KEYS
from diffpalm.evaluation.config import EvaluateConfig
from diffpalm.runtime.config import say


def main(config: EvaluateConfig) -> Path:
    from diffpalm.data.copies import without_copies
    from diffpalm.data.pair_lists import open_pair_lists
    from diffpalm.evaluation.scoring import score_trials
    from diffpalm.evaluation.tables import results_table
    from diffpalm.evaluation.trials import INPUTS

    key = next((key for key in INPUTS if getattr(config, key)), "recogniser")
    filename, open_sets, read_trials = INPUTS[key]
    source = locate(key, getattr(config, key), filename)
    datasets = [] if config.pairs else list(map(without_copies, open_sets(config.dataset.sources("test"))))
    with open_pair_lists(config.pairs, config.dataset) as lists:
        say(*(sets := [*datasets, *lists]))
        inputs = {
            key: digest_named(key, getattr(config, key), filename),
            "data": [digest_value([palms.name, palms.digest(), palms.labels]) for palms in datasets],
            "pairs": [each.digest() for each in lists] or None,
            "precision": config.runtime.precision,
        }
        if config.matcher != "cosine":
            networks = (DESCRIPTOR_FILE, SKIN_MASK_FILE) if config.matcher == "registered" else ()
            inputs[key] = digest_files(ASSETS / name for name in networks)
        output = Output("evaluate", config, "scores", DATA_KEYS, **inputs)
        output.produce(lambda folder: score_trials(read_trials(source, sets, config), config, folder), METRICS)
    say(results_table(**read_json(output.folder / METRICS)))
    return output.announce(METRICS)


if __name__ == "__main__":
    cli.run("evaluate", EvaluateConfig, main)
