"""Each trainer from its settings to its output folder."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from diffpalm.artifacts.files import digest_named
from diffpalm.artifacts.output import Output
from diffpalm.artifacts.paths import GENERATOR_FILE, RECOGNISER_FILE
from diffpalm.data.config import DATA_KEYS
from diffpalm.data.datasets import open_datasets
from diffpalm.data.pair_lists import PairList
from diffpalm.data.provenance import lineage_of, require_unseen
from diffpalm.diffusion.samplers import build_sampler
from diffpalm.generation.config import GenerateConfig
from diffpalm.runtime.config import say
from diffpalm.runtime.device import start_runtime
from diffpalm.training.checkpoint import CHECKPOINT
from diffpalm.training.closed_form import imprint_centres
from diffpalm.training.config import TrainDiffusionConfig, TrainRecogConfig
from diffpalm.training.data import training_data
from diffpalm.training.generator_task import GeneratorTask
from diffpalm.training.generator_validation import GeneratorValidator
from diffpalm.training.initialisation import starting_generator, starting_recogniser
from diffpalm.training.loop import Trainer
from diffpalm.training.recogniser_batches import RecogniserBatches
from diffpalm.training.recogniser_task import RecogniserTask
from diffpalm.training.recogniser_validation import RecogniserValidator

_FREE = (*DATA_KEYS, "micro_batch")


def train_generator(config: TrainDiffusionConfig, sampling: GenerateConfig) -> Output:
    """`sampling` is how the run's picture is sampled."""
    datasets = open_datasets(config.dataset.sources("train"), need_identities=False)
    runtime = start_runtime(config.runtime)
    say(*datasets)
    start = starting_generator(config.denoising, datasets, config.init, config.loop.seed)

    def train(folder: Path) -> dict[str, Any]:
        with training_data(datasets, config.held_out, start.network.shape, runtime, folder) as data:
            task = GeneratorTask(start.network, data.images, config.denoising, config.loop)
            if not start.training:
                task.fit_statistics()
            sampler = build_sampler(sampling.sampler, sampling.steps)
            validator = GeneratorValidator(task, data.held_out_images, sampler, folder)
            trainer = Trainer(task, validator, config.loop, config.steps, runtime)
            return {"training": trainer.run(folder / GENERATOR_FILE, start.lineage | data.lineage)}

    digests = runtime.on_main(lambda: [palms.digest() for palms in datasets])
    init = config.init and digest_named("init", config.init, GENERATOR_FILE)
    output = Output("train_diffusion", config, "generator", _FREE, data=digests, init=init)
    output.produce(train, GENERATOR_FILE, runtime.on_main)
    return output


def train_recogniser(config: TrainRecogConfig, benchmarks: Sequence[PairList]) -> Output:
    datasets = open_datasets(config.dataset.sources("train"))
    validation = open_datasets(config.validation.sources("train", "validation.data"))
    runtime = start_runtime(config.runtime)
    say(*datasets, *(f"Validating on {palms}" for palms in validation))
    start = starting_recogniser(config)
    config = replace(config, spec=start.network.spec)
    for palms in (*validation, *(each.palms for each in benchmarks)):
        trained = [other for other in datasets if other.synthetic == palms.synthetic]
        require_unseen(lineage_of(trained), palms, "data=", "validate on other palms")

    def train(folder: Path) -> dict[str, Any]:
        with training_data(datasets, config.held_out, start.network.shape, runtime, folder, validation) as data:
            batches = RecogniserBatches(data, config.classification, config.loop)
            task = RecogniserTask(start.network, batches).to(runtime.device)
            if config.init and not (folder / CHECKPOINT).exists():
                imprint_centres(task.classifier.centres, task.network, batches)
            validator = RecogniserValidator(task, benchmarks, data.real or start.training.get("trained_on_real", False))
            loop = replace(config.loop, lr=config.loop.lr * config.init_lr_factor) if config.init else config.loop
            steps = config.steps or math.ceil(config.epochs * batches.epoch_steps)
            trainer = Trainer(task, validator, loop, steps, runtime)
            lineage = start.lineage | data.lineage | lineage_of(each.palms for each in benchmarks)
            return {"training": trainer.run(folder / RECOGNISER_FILE, lineage)}

    sets: dict[str, Any] = {"data": datasets, "validation": validation, "pairs": benchmarks}
    inputs: dict[str, Any] = runtime.on_main(lambda: {key: [each.digest() for each in sets[key]] for key in sets})
    inputs["init"] = config.init and digest_named("init", config.init, RECOGNISER_FILE)
    inputs["pairs"] = inputs["pairs"] or None
    output = Output("train_recog", config, "recogniser", _FREE, **inputs)
    output.produce(train, RECOGNISER_FILE, runtime.on_main)
    return output
