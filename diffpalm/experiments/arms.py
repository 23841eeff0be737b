"""The settings of `pipeline`, and how each arm wires its stages together."""

from collections.abc import Callable
from dataclasses import asdict, astuple, dataclass, field, replace
from pathlib import Path
from typing import Any

from diffpalm.artifacts.paths import BUNDLED
from diffpalm.composer import load_config
from diffpalm.config import added, flat_fields, inline
from diffpalm.data.config import DataKeys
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
    recogniser: str | None = added(None)  # train nothing, and score this one or this baseline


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
    split: str = added("all")
    test_data: Any = added(None)
    test_naming: Any = added("auto")
    test_rotate: Any = added(0)
    baselines: list[str] | None = added(None)
    runtime: RuntimeConfig = inline()

    def __post_init__(self) -> None:
        require_choice("split", self.split, ("all", "auto", "train", "test"))
        require(self.seeds and len(set(self.seeds)) == len(self.seeds), "seeds must list one or more distinct seeds")
        require(self.rows and len({arm.label for arm in self.rows}) == len(self.rows), "arms must have distinct labels")
        for arm in self.rows:
            trains = arm.real or arm.refine or arm.fine_tune or arm.stages.keys() - {"evaluate"}
            require(not (arm.recogniser and trains), f"arm {arm.label} names a recogniser, so it can train nothing")
            for stage in (*self.scale["stages"], *self.stages, *arm.stages):
                require_choice("a stage", stage, STAGES)
            try:  # a typo in the last arm fails now, not hours from now
                run_arm(self, arm, self.seeds[0], lambda *_: Path(PLANNED))
            except InputError as error:
                raise InputError(f"arm {arm.label}: {error}") from error

    @property
    def rows(self) -> list[Arm]:
        return [*self.arms, *(Arm(name, recogniser=name) for name in self.baselines or ())]

    def half(self, which: str) -> DataKeys:
        """The palms of data= that are for "train" or for "test"."""
        identities, split = (None, which) if self.split != "all" else (getattr(self, f"{which}_identities"), "all")
        return DataKeys(self.data, self.naming, identities, split, self.rotate, self.check_rois)

    @property
    def further_tests(self) -> DataKeys:
        return DataKeys(self.test_data, self.test_naming, None, "all", self.test_rotate, self.check_rois)

    @property
    def tests(self) -> DataKeys:
        """The test half of data=, then each of test_data= whole."""
        own, further = self.half("test"), self.further_tests.sources("test", "test_data")
        rows = [astuple(own)[:5], *((str(each.path), each.naming, None, "all", each.rotate) for each in further)]
        data, naming, identities, split, rotate = (list(column) for column in zip(*rows, strict=True))
        return DataKeys(data, naming, identities, split, rotate, self.check_rois) if further else own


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
        unused = all(each.refine or each.recogniser for each in config.arms)
        folder = execute("train_recog", replace(first, spec=replace(first.spec, whiten=0)) if unused else first)
        return {"init": str(folder), "whiten": first.spec.whiten}

    def scores(recogniser: str) -> list[Path]:
        testing = asdict(config.tests) | {"recogniser": recogniser}
        return [Path(stage("evaluate", disturb=disturb, **testing)) for disturb in (False, True)[: 1 + config.disturb]]

    if arm.recogniser:
        return scores(arm.recogniser)
    training = asdict(config.half("train"))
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
    return scores(recogniser)
