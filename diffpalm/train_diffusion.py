"""Train a crease-conditioned generator on palm images."""

from dataclasses import dataclass
from pathlib import Path

from diffpalm import cli
from diffpalm.config import GENERATOR_FILE
from diffpalm.data.config import DATA_KEYS, DataConfig
from diffpalm.diffusion.config import DenoisingConfig
from diffpalm.errors import require, require_range
from diffpalm.runtime.config import LoopConfig
from diffpalm.runtime.files import digest_named
from diffpalm.runtime.output import Output


@dataclass
class TrainDiffusionConfig(DataConfig, DenoisingConfig, LoopConfig):
    held_out: float
    init: str | None
    steps: int

    def __post_init__(self) -> None:
        require(self.data, "set data= to a folder of palm images, or to a list file")
        require_range("held_out", self.held_out, 0, 0.5)
        require_range("steps", self.steps, 1)
        super().__post_init__()


def main(config: TrainDiffusionConfig) -> Path:
    from diffpalm.data.datasets import open_datasets

    datasets = open_datasets(config.sources("train"), need_identities=False)
    init = config.init and digest_named("init", config.init, GENERATOR_FILE)

    from diffpalm.runtime.device import start_runtime
    from diffpalm.runtime.loop import Trainer
    from diffpalm.stages.denoising import DenoisingTask, starting_generator
    from diffpalm.stages.training_data import training_data

    runtime = start_runtime(config)
    runtime.say("\n".join(map(str, datasets)))
    start = starting_generator(config, datasets, config.init, config.seed)
    digests = runtime.on_main(lambda: [palms.digest() for palms in datasets])
    output = Output.of(
        "train_diffusion", config, "generator", free=(*DATA_KEYS, "micro_batch"), data=digests, init=init
    )
    with output.claim(config, runtime.on_main) as folder:
        if not runtime.on_main(lambda: output.finished(GENERATOR_FILE)):
            with training_data(datasets, config.held_out, start.network.shape, runtime, folder) as data:
                task = DenoisingTask(start, data, config, config.batch_size, config.seed, folder)
                summary = Trainer(task, config, config.steps, runtime, folder).run()
            runtime.on_main(lambda: output.record(complete=True, training=summary))
    runtime.say(output.closing_message(GENERATOR_FILE, "generate generator={out}"))
    return output.folder


if __name__ == "__main__":
    cli.run("train_diffusion", TrainDiffusionConfig, main)
