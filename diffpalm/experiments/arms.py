"""The settings of `pipeline`, and how each arm wires its stages together."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from diffpalm.artifacts.paths import BUNDLED
from diffpalm.composer import load_config
from diffpalm.config import flat_fields, inline
from diffpalm.errors import InputError, require, require_choice
from diffpalm.evaluation.config import EvaluateConfig
from diffpalm.generation.config import GenerateConfig
from diffpalm.runtime.config import RuntimeConfig
from diffpalm.training.config import FitCreasesConfig, TrainDiffusionConfig, TrainRecogConfig

STAGES: dict[str, tuple[str, type]] = {
    "fit_creases": ("fit_creases", FitCreasesConfig),
    "train_diffusion": ("train_diffusion", TrainDiffusionConfig),
    **dict.fromkeys(("generate", "regenerate"), ("generate", GenerateConfig)),
    **dict.fromkeys(("train_recog", "refine", "fine_tune"), ("train_recog", TrainRecogConfig)),
    "evaluate": ("evaluate", EvaluateConfig),
}
_BUDGETS = {"steps", "epochs", "minutes"}  # any one that the user sets replaces the scale's
PLANNED = "<planned>"


@dataclass
class Arm:
    """One row of the table."""

    label: str
    paper: float | None = None  # the paper's TAR@1e-6 on Tongji
    real: bool = False  # train on the real training palms, in place of synthetic ones
    refine: bool = False  # train on: the same creases at another K, or the same real palms
    fine_tune: bool = False
    stages: dict[str, Any] = field(default_factory=dict)


@dataclass
class PipelineConfig:
    out: str | None
    config_dir: str | None
    data: str
    naming: str
    rotate: int
    check_rois: bool
    train_identities: str
    test_identities: str
    labels: str | None
    generator: str
    seeds: list[int]
    disturb: bool
    arms: list[Arm]
    stages: dict[str, Any]
    scale: dict[str, Any]
    runtime: RuntimeConfig = inline()

    def __post_init__(self) -> None:
        require(self.seeds and len(set(self.seeds)) == len(self.seeds), "seeds must list one or more distinct seeds")
        require(self.arms and len({arm.label for arm in self.arms}) == len(self.arms), "arms must have distinct labels")
        for arm in self.arms:
            for stage in (*self.scale["stages"], *self.stages, *arm.stages):
                require_choice("a stage", stage, STAGES)
            try:  # a typo in the last arm fails now, not hours from now
                run_arm(self, arm, self.seeds[0], lambda *_: Path(PLANNED))
            except InputError as error:
                raise InputError(f"arm {arm.label}: {error}") from error


def run_arm(config: PipelineConfig, arm: Arm, seed: int, execute: Callable[[str, Any], Path]) -> list[Path]:
    """Hand each of this arm's stages to `execute`, and return the folders of its plain and disturbed scores."""

    def settings(name: str, **wiring: Any) -> Any:
        command, schema = STAGES[name]
        keys = flat_fields(schema)
        wiring |= (asdict(config.runtime) if "device" in keys else {}) | {"config_dir": config.config_dir}
        sources = (config.scale["stages"], config.stages, arm.stages)
        names = ("generate", name) if name == "regenerate" else (name,)  # so that both draw the same identities
        layers = [stages.get(each) or {} for each in names for stages in sources]
        if "minutes" in keys and any(_BUDGETS & layer.keys() for layer in layers[1:]):
            layers[0] = {key: value for key, value in layers[0].items() if key not in _BUDGETS}
        return load_config(command, schema, layers[0], wiring, *layers[1:])

    def stage(name: str, **wiring: Any) -> str:
        return str(execute(name, settings(name, **wiring)))

    def first_round(**wiring: Any) -> dict[str, Any]:
        """How a later round starts from it. If every arm has one, nothing would use the first one's whitening."""
        first = settings("train_recog", seed=seed, **wiring)
        unused = all(each.refine for each in config.arms)
        folder = execute("train_recog", replace(first, spec=replace(first.spec, whiten=0)) if unused else first)
        return {"init": str(folder), "whiten": first.spec.whiten}

    real = {"data": config.data, "naming": config.naming, "rotate": config.rotate, "check_rois": config.check_rois}
    training = real | {"identities": config.train_identities}
    if arm.real:
        start = first_round(**training)
    else:
        own_generator = config.generator == "train" or "train_diffusion" in arm.stages
        prior = stage("fit_creases", labels=config.labels, **training) if config.labels or own_generator else BUNDLED
        generator = stage("train_diffusion", **training) if own_generator else config.generator
        synthesis = {"generator": generator, "crease_fit": prior, "seed": seed}
        start = first_round(data=stage("generate", **synthesis))
    recogniser = start["init"]
    if arm.refine:
        data = training if arm.real else {"data": stage("regenerate", **synthesis)}
        recogniser = stage("refine", seed=seed, **start, **data)
    if arm.fine_tune:
        recogniser = stage("fine_tune", init=recogniser, seed=seed, **training)
    testing = real | {"identities": config.test_identities, "recogniser": recogniser}
    return [Path(stage("evaluate", disturb=disturb, **testing)) for disturb in (False, True)[: 1 + config.disturb]]
