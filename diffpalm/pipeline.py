"""Run an experiment from creases to a table of scores. A stage whose settings and inputs are unchanged is reused."""

import importlib
from pathlib import Path
from typing import Any

from diffpalm import cli
from diffpalm.artifacts.files import read_json
from diffpalm.artifacts.output import Output
from diffpalm.artifacts.paths import METRICS
from diffpalm.experiments.arms import STAGES, PipelineConfig, run_arm
from diffpalm.runtime.config import require_one_process, say


def main(config: PipelineConfig) -> Path:
    from diffpalm.experiments.checks import open_palms_of
    from diffpalm.experiments.tables import Row, write_experiment

    require_one_process("pipeline")
    training, tests = open_palms_of(config)

    def execute(stage: str, settings: Any) -> Path:
        return importlib.import_module(f"diffpalm.{STAGES[stage][0]}").main(settings)

    halves, free = [palms.digest() for palms in (training, *tests) if palms], ("config_dir", "check_rois")
    Output("pipeline", config, "experiment", free, data=halves).require_available(unknown=["scores"])
    rows, used = [Row(arm.label, arm.paper, []) for arm in config.rows], []
    for arm, row in zip(config.rows, rows, strict=True):
        for seed in config.seeds[:1] if arm.recogniser else config.seeds:
            say(f"\n== {arm.label}, seed {seed} ==")
            folders = run_arm(config, arm, seed, execute)
            row.runs.append([read_json(scores / METRICS)["datasets"] for scores in folders])
            used += [folder.as_posix() for folder in folders]

    def tabulate(folder: Path) -> dict[str, Any]:
        write_experiment(folder, rows, config, training, tests)
        return {"scores": used}

    # Each stage's folder is named by its settings and inputs, so these names change if anything upstream did.
    output = Output("pipeline", config, "experiment", free, data=halves, scores=used)
    output.produce(tabulate, "table.md")
    say("", (output.folder / "table.md").read_text("utf-8"))
    return output.announce("table.md")


if __name__ == "__main__":
    cli.run("pipeline", PipelineConfig, main)
