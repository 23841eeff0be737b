"""Train a palm recogniser on synthetic or real palms, or fine-tune one."""

import math
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from diffpalm import cli, generate
from diffpalm.config import RECOGNISER_FILE, default_values, typed_config
from diffpalm.data.config import DATA_KEYS, DataConfig, DataKeys
from diffpalm.errors import require, require_positive, require_range
from diffpalm.recognition.config import MarginConfig, RecogniserSpec
from diffpalm.runtime.config import LoopConfig
from diffpalm.runtime.files import digest_named
from diffpalm.runtime.output import Output

if TYPE_CHECKING:
    from diffpalm.data.pair_lists import PairList
    from diffpalm.recognition.recogniser import Recogniser
    from diffpalm.stages.models import Stored


@dataclass
class TrainRecogConfig(DataConfig, MarginConfig, LoopConfig, RecogniserSpec):
    held_out: float
    validation: DataKeys
    pairs: Any
    init: str | None
    init_lr_factor: float
    epochs: float
    steps: int | None

    def __post_init__(self) -> None:
        RecogniserSpec.__post_init__(self)
        require_range("held_out", self.held_out, 0, 0.5)
        require_positive("init_lr_factor", self.init_lr_factor)
        require_positive("epochs", self.epochs)
        if self.steps is not None:
            require_range("steps", self.steps, 1)
        self.validation.sources("train")
        super().__post_init__()


def main(config: TrainRecogConfig) -> Path:
    from diffpalm.data.pair_lists import open_pair_lists

    with open_pair_lists(config.pairs, replace(config.validation, data=None)) as benchmarks:
        return train(config, benchmarks)


def train(config: TrainRecogConfig, benchmarks: "list[PairList]") -> Path:
    from diffpalm.data.datasets import open_datasets
    from diffpalm.data.lineage import Lineage

    if config.data is None:
        defaults = typed_config(generate.GenerateConfig, default_values("generate"))
        made = generate.main(replace(defaults, device=config.device, precision=config.precision))
        config = replace(config, data=str(made))
    datasets, validation = (
        open_datasets(config.sources("train")),
        open_datasets(config.validation.sources("train", "validation.data")),
    )

    from diffpalm.runtime.device import start_runtime
    from diffpalm.runtime.loop import CHECKPOINT, Trainer
    from diffpalm.stages.classification import ClassificationTask
    from diffpalm.stages.training_data import training_data

    runtime = start_runtime(config)
    runtime.say("\n".join([*map(str, datasets), *(f"Validating on {palms}" for palms in validation)]))
    start = starting_recogniser(config)
    config = replace(config, **asdict(start.network.spec))
    for palms in (*validation, *(each.palms for each in benchmarks)):
        trained = [other for other in datasets if other.synthetic == palms.synthetic]
        Lineage.of(trained).require_unseen(palms, "data=", "validate on other palms")

    start.lineage |= Lineage.of(each.palms for each in benchmarks)
    inputs = runtime.on_main(
        lambda: {
            "data": [palms.digest() for palms in datasets],
            "validation": [palms.digest() for palms in validation],
            "pairs": [each.digest() for each in benchmarks] or None,
            "init": config.init and digest_named("init", config.init, RECOGNISER_FILE),
        }
    )
    output = Output.of("train_recog", config, "recogniser", free=(*DATA_KEYS, "micro_batch"), **inputs)
    with output.claim(config, runtime.on_main) as folder:
        if not runtime.on_main(lambda: output.finished(RECOGNISER_FILE)):
            with training_data(datasets, config.held_out, start.network.shape, runtime, folder, validation) as data:
                task = ClassificationTask(start, data, config, config.batch_size, config.seed, folder, benchmarks)
                task.to(runtime.device)
                if config.init and not (folder / CHECKPOINT).exists():
                    task.imprint()
                steps = config.steps or math.ceil(config.epochs * task.epoch_steps)
                loop = replace(config, lr=config.lr * config.init_lr_factor) if config.init else config
                summary = Trainer(task, loop, steps, runtime, folder).run()
            runtime.on_main(lambda: output.record(complete=True, training=summary))
    runtime.say(output.closing_message(RECOGNISER_FILE, "evaluate recogniser={out} data=<test palms>"))
    return output.folder


def starting_recogniser(config: TrainRecogConfig) -> "Stored[Recogniser]":
    import torch

    from diffpalm.data.lineage import Lineage
    from diffpalm.recognition.recogniser import Recogniser
    from diffpalm.stages.models import Stored, load_recogniser

    asked = {field.name: getattr(config, field.name) for field in fields(RecogniserSpec)}
    torch.manual_seed(config.seed)
    if not config.init:
        return Stored(Recogniser(RecogniserSpec(**asked)), Lineage(), {})
    stored, defaults = load_recogniser(config.init, "init"), default_values("train_recog")
    for key, value in asdict(stored.network.spec).items():
        require(
            asked[key] in (value, defaults[key]),
            f"{key}={asked[key]} conflicts with init={config.init}, which has {value}",
        )
    return stored


if __name__ == "__main__":
    cli.run("train_recog", TrainRecogConfig, main)
