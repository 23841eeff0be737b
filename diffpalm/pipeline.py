"""Run an experiment from creases to a table of scores. A stage whose settings and inputs are unchanged is reused."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omegaconf.errors import OmegaConfBaseException

from diffpalm import cli, evaluate, fit_creases, generate, train_diffusion, train_recog
from diffpalm.config import BUNDLED, PRIOR_FILE, default_values, locate, typed_config
from diffpalm.errors import InputError, explain, require, require_choice
from diffpalm.runtime.config import LoopConfig, RuntimeConfig, require_one_process
from diffpalm.runtime.files import read_json
from diffpalm.runtime.output import Output

if TYPE_CHECKING:
    from diffpalm.data.datasets import Palms

_STAGES: dict[str, tuple[str, type, Callable[[Any], Path]]] = {
    "fit_creases": ("fit_creases", fit_creases.FitCreasesConfig, fit_creases.main),
    "train_diffusion": ("train_diffusion", train_diffusion.TrainDiffusionConfig, train_diffusion.main),
    "generate": ("generate", generate.GenerateConfig, generate.main),
    "train_recog": ("train_recog", train_recog.TrainRecogConfig, train_recog.main),
    "regenerate": ("generate", generate.GenerateConfig, generate.main),
    "refine": ("train_recog", train_recog.TrainRecogConfig, train_recog.main),
    "fine_tune": ("train_recog", train_recog.TrainRecogConfig, train_recog.main),
    "evaluate": ("evaluate", evaluate.EvaluateConfig, evaluate.main),
}
_BUDGETS = {"steps", "epochs", "minutes"}  # any one that the user sets replaces the scale's
_PLANNED = "<planned>"


@dataclass
class Arm:
    """One row of the table."""

    label: str
    paper: float | None = None  # the paper's TAR@1e-6 on Tongji
    real: bool = False  # train on the real training palms, in place of synthetic ones
    refine: bool = False  # train on: with the same creases under new skin, or the same real palms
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
                run_arm(self, arm, self.seeds[0], lambda *_: Path(_PLANNED))
            except (InputError, OmegaConfBaseException) as error:
                raise InputError(f"arm {arm.label}: {explain(error)}") from error


def run_arm(config: PipelineConfig, arm: Arm, seed: int, execute: Callable[[str, Any], Path]) -> list[Path]:
    """Hand each of this arm's stages to `execute`, and return the folders of its plain and disturbed scores."""

    def stage(name: str, **wiring: Any) -> str:
        command, schema, _ = _STAGES[name]
        if issubclass(schema, RuntimeConfig):
            wiring |= {"device": config.device, "precision": config.precision, "compile": config.compile}
        sources = (config.scale["stages"], config.stages, arm.stages)
        names = ("generate", name) if name == "regenerate" else (name,)  # so that both draw the same identities
        layers = [stages.get(each) or {} for each in names for stages in sources]
        if issubclass(schema, LoopConfig) and any(_BUDGETS & layer.keys() for layer in layers[1:]):
            layers[0] = {key: value for key, value in layers[0].items() if key not in _BUDGETS}
        return str(execute(name, typed_config(schema, default_values(command, layers[0], wiring, *layers[1:]))))

    real = {"data": config.data, "naming": config.naming, "rotate": config.rotate}
    training = real | {"identities": config.train_identities}
    if arm.real:
        recogniser = stage("train_recog", seed=seed, **training)
        if arm.refine:
            recogniser = stage("refine", init=recogniser, seed=seed, **training)
    else:
        own_generator = config.generator == "train" or "train_diffusion" in arm.stages
        prior = stage("fit_creases", labels=config.labels, **training) if config.labels or own_generator else BUNDLED
        generator = stage("train_diffusion", **training) if own_generator else config.generator
        inventing = {"generator": generator, "crease_fit": prior, "seed": seed}
        recogniser = stage("train_recog", data=stage("generate", **inventing), seed=seed)
        if arm.refine:
            recogniser = stage("refine", init=recogniser, data=stage("regenerate", **inventing), seed=seed)
    if arm.fine_tune:
        recogniser = stage("fine_tune", init=recogniser, seed=seed, **training)
    testing = real | {"identities": config.test_identities, "recogniser": recogniser}
    return [Path(stage("evaluate", disturb=disturb, **testing)) for disturb in (False, True)[: 1 + config.disturb]]


def open_half(config: PipelineConfig, key: str) -> "Palms":
    from diffpalm.data.config import DataKeys
    from diffpalm.data.datasets import open_palms

    chosen = getattr(config, key)
    try:
        return open_palms(DataKeys(config.data, config.naming, chosen, "all", config.rotate).sources("train")[0])
    except InputError as error:
        raise InputError(re.sub("^identities", f"{key}={chosen}", str(error))) from error


def require_unseen(config: PipelineConfig, testing: "Palms") -> None:
    """A ready-made generator or prior that knows the test palms fails now, not after training."""
    from diffpalm.creases.priors import uses_traced_palms
    from diffpalm.data.priors import read_fit
    from diffpalm.stages.models import load_generator

    generators, priors = set(), set()

    def note(name: str, settings: Any) -> Path:
        if isinstance(settings, generate.GenerateConfig):
            generators.add(settings.generator)
            priors.add(settings.crease_fit if uses_traced_palms(settings.prior) else _PLANNED)
        return Path(_PLANNED)

    for arm in config.arms:
        run_arm(config, arm, 0, note)
    remedy = "choose other test_identities, or set generator=train"
    for name in generators - {_PLANNED}:
        load_generator(name).lineage.require_unseen(testing, f"generator={name}", remedy)
    for name in priors - {_PLANNED}:
        read_fit(locate("crease_fit", name, PRIOR_FILE))[1].require_unseen(testing, f"crease_fit={name}", remedy)


def main(config: PipelineConfig) -> Path:
    from diffpalm.report.experiments import Row, write_experiment

    require_one_process("pipeline")
    training, testing = (open_half(config, key) for key in ("train_identities", "test_identities"))
    require(not {*training.identities} & {*testing.identities}, "train_identities and test_identities share palms")
    require_unseen(config, testing)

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
        print("\n" + write_experiment(folder, rows, len(testing.identities), len(testing.paths)))
        output.record(complete=True, scores=used)
    print(output.closing_message("table.md"))
    return output.folder


if __name__ == "__main__":
    cli.run("pipeline", PipelineConfig, main)
