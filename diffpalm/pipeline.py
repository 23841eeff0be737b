"""Run an experiment from creases to a table of scores. A stage whose settings and inputs are unchanged is reused."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from omegaconf.errors import OmegaConfBaseException

from diffpalm import cli, evaluate, fit_creases, generate, train_diffusion, train_recog
from diffpalm.config import BUNDLED, default_values, typed_config
from diffpalm.errors import InputError, explain, require, require_choice
from diffpalm.runtime.config import RuntimeConfig, require_one_process
from diffpalm.runtime.files import read_json
from diffpalm.runtime.output import Output

_STAGES: dict[str, tuple[str, type, Callable[[Any], Path]]] = {
    "fit_creases": ("fit_creases", fit_creases.FitCreasesConfig, fit_creases.main),
    "train_diffusion": ("train_diffusion", train_diffusion.TrainDiffusionConfig, train_diffusion.main),
    "generate": ("generate", generate.GenerateConfig, generate.main),
    "train_recog": ("train_recog", train_recog.TrainRecogConfig, train_recog.main),
    "fine_tune": ("train_recog", train_recog.TrainRecogConfig, train_recog.main),
    "evaluate": ("evaluate", evaluate.EvaluateConfig, evaluate.main),
}


@dataclass
class Arm:
    """One row of the table."""

    label: str
    paper: float | None = None  # the paper's TAR@1e-6 on Tongji
    real: bool = False  # train on the real training palms, in place of synthetic ones
    fine_tune: bool = False
    stages: dict[str, Any] = field(default_factory=dict)


@dataclass
class PipelineConfig(RuntimeConfig):
    data: str
    naming: str
    rotate: int
    train_identities: str
    test_identities: str
    labels: str | None
    generator: str
    seeds: list[int]
    disturb: bool
    arms: list[Arm]
    stages: dict[str, Any]
    scale: dict[str, Any]

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.seeds and len(set(self.seeds)) == len(self.seeds), "seeds must list one or more distinct seeds")
        require(self.arms and len({arm.label for arm in self.arms}) == len(self.arms), "arms must have distinct labels")
        for arm in self.arms:
            for stage in (*self.scale["stages"], *self.stages, *arm.stages):
                require_choice("a stage", stage, _STAGES)
            try:  # a typo in the last arm fails now, not hours from now
                run_arm(self, arm, self.seeds[0], lambda *_: Path("planned"))
            except (InputError, OmegaConfBaseException) as error:
                raise InputError(f"arm {arm.label}: {explain(error)}") from error


def run_arm(config: PipelineConfig, arm: Arm, seed: int, execute: Callable[[str, Any], Path]) -> list[Path]:
    """Hand each of this arm's stages to `execute`, and return the folders of its plain and disturbed scores."""

    def stage(name: str, **wiring: Any) -> str:
        command, schema, _ = _STAGES[name]
        if issubclass(schema, RuntimeConfig):
            wiring |= {"device": config.device, "precision": config.precision, "compile": config.compile}
        layers = [stages.get(name) or {} for stages in (config.scale["stages"], config.stages, arm.stages)]
        return str(execute(name, typed_config(schema, default_values(command, layers[0], wiring, *layers[1:]))))

    real = {"data": config.data, "naming": config.naming, "rotate": config.rotate}
    training = real | {"identities": config.train_identities}
    if arm.real:
        recogniser = stage("train_recog", seed=seed, **training)
    else:
        own_generator = config.generator == "train" or "train_diffusion" in arm.stages
        prior = stage("fit_creases", labels=config.labels, **training) if config.labels or own_generator else BUNDLED
        generator = stage("train_diffusion", **training) if own_generator else config.generator
        palms = stage("generate", generator=generator, crease_fit=prior, seed=seed)
        recogniser = stage("train_recog", data=palms, seed=seed)
    if arm.fine_tune:
        recogniser = stage("fine_tune", init=recogniser, seed=seed, **training)
    testing = real | {"identities": config.test_identities, "recogniser": recogniser}
    return [Path(stage("evaluate", disturb=disturb, **testing)) for disturb in (False, True)[: 1 + config.disturb]]


def main(config: PipelineConfig) -> Path:
    from diffpalm.data.config import DataKeys
    from diffpalm.data.datasets import open_datasets
    from diffpalm.report.experiments import Row, write_experiment

    require_one_process("pipeline")
    ranges = [config.train_identities, config.test_identities]
    training, testing = open_datasets(
        DataKeys([config.data] * 2, config.naming, ranges, "all", config.rotate).sources("train")
    )
    require(not {*training.identities} & {*testing.identities}, "train_identities and test_identities share palms")

    def execute(name: str, stage_config: Any) -> Path:
        return _STAGES[name][2](stage_config)

    output = Output.of("pipeline", config, "experiment", data=[training.digest(), testing.digest()])
    with output.claim(config) as folder:
        rows: list[Row] = []
        used: list[str] = []
        for arm in config.arms:
            runs = []
            for seed in config.seeds:
                print(f"\n== {arm.label}, seed {seed} ==", flush=True)
                folders = run_arm(config, arm, seed, execute)
                runs.append([read_json(scores / evaluate.METRICS)["mean"] for scores in folders])
                used += map(str, folders)
            rows.append(Row(arm.label, arm.paper, runs))
        print("\n" + write_experiment(folder, rows))
        output.record(complete=True, scores=used)
    print(output.closing_message("table.md"))
    return output.folder


if __name__ == "__main__":
    cli.run("pipeline", PipelineConfig, main)
