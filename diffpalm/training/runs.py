"""Each trainer from its settings to its output folder."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from diffpalm.artifacts.lineage import Lineage
from diffpalm.artifacts.output import Output, read_manifest
from diffpalm.artifacts.paths import CHECKPOINT, GENERATOR_FILE, PRIOR_FILE, RECOGNISER_FILE, locate
from diffpalm.artifacts.priors import read_fit
from diffpalm.artifacts.records import digest_named
from diffpalm.artifacts.specs import DENOISING_STEPS
from diffpalm.artifacts.templates import write_private
from diffpalm.creases.priors import crease_sampler
from diffpalm.data.config import DATA_KEYS
from diffpalm.data.copies import require_distinct_identities
from diffpalm.data.pair_lists import PairList
from diffpalm.data.provenance import lineage_of, own_lineage, require_unseen
from diffpalm.data.roi_check import open_rois
from diffpalm.diffusion.samplers import build_sampler
from diffpalm.errors import require
from diffpalm.generation.config import GenerateConfig
from diffpalm.generation.synthesis import load_capture
from diffpalm.runtime.config import say
from diffpalm.runtime.device import Runtime, start_runtime
from diffpalm.runtime.seeding import derive_seed
from diffpalm.training.closed_form import imprint_centres
from diffpalm.training.config import DistilConfig, TrainDiffusionConfig, TrainRecogConfig
from diffpalm.training.data import training_data
from diffpalm.training.decoding import digests_of
from diffpalm.training.distillation_task import DistillationTask, DistillationValidator
from diffpalm.training.generator_task import GeneratorTask
from diffpalm.training.generator_validation import GeneratorValidator
from diffpalm.training.initialisation import are_its_cameras, starting_generator, starting_recogniser, starting_student
from diffpalm.training.loop import Trainer
from diffpalm.training.recogniser_batches import RecogniserBatches
from diffpalm.training.recogniser_task import RecogniserTask
from diffpalm.training.recogniser_validation import RecogniserValidator
from diffpalm.training.statistics import fit_statistics, on_new_cameras
from diffpalm.training.summary import summary_lines


def train_generator(config: TrainDiffusionConfig, sampling: GenerateConfig) -> Output:
    """`sampling` is how the run's picture is sampled."""
    datasets = open_rois(config.dataset.sources("train"), need_identities=False)
    runtime = start_runtime(config.runtime)
    say(*datasets)
    start = starting_generator(config.denoising, datasets, config.init, config.loop.seed)

    def train(folder: Path) -> dict[str, Any]:
        with training_data(
            datasets, config.held_out, start.network.shape, runtime, folder, config.loop.cache, labelled=False
        ) as data:
            task = GeneratorTask(start.network, data, config.denoising, config.loop).to(runtime.device)
            shown = config.denoising
            fit_statistics(task.network, data.images, task.cameras, shown.zoom, shown.mirror, config.loop.seed)
            sampler = build_sampler(sampling.sampler, DENOISING_STEPS)
            validator = GeneratorValidator(task, data, sampler, folder)
            trainer = Trainer(task, validator, config.loop, config.steps, runtime)
            return {"training": trainer.run(folder / GENERATOR_FILE, start.lineage | data.lineage)}

    digests = runtime.on_main(lambda: digests_of(datasets, config.loop.cache))
    cameras = {"cameras": count} if (count := start.network.spec.cameras) else {}  # what standardise=null came to
    init = config.init and digest_named("init", config.init, GENERATOR_FILE)
    output = Output(
        "train_diffusion", config, "generator", (*DATA_KEYS, "micro_batch"), data=digests, init=init, **cameras
    )
    return _trained(output, train, GENERATOR_FILE, runtime)


def distil_generator(config: DistilConfig, sampling: GenerateConfig) -> Output:
    """`sampling` has the creases and the crops that the student practises on."""
    datasets = open_rois(config.dataset.sources("train"), need_identities=False)
    runtime = start_runtime(config.runtime)
    say(*datasets)
    start = starting_student(str(config.generator), config.loop.seed)
    fit, _ = read_fit(locate("crease_fit", sampling.crease_fit, PRIOR_FILE))
    draw_map = crease_sampler(sampling.prior, fit, sampling.gamma, derive_seed(config.loop.seed))

    def train(folder: Path) -> dict[str, Any]:
        with training_data(
            datasets, 0, start.network.shape, runtime, folder, config.loop.cache, labelled=False
        ) as data:
            network = start.network.to(runtime.device)
            if not runtime.on_main(lambda: are_its_cameras(start, datasets)):
                say(f"generator={config.generator} knows other cameras. The result will imitate these in their place.")
                network = on_new_cameras(network, data, config.loop.seed)
            task = DistillationTask(network, data, draw_map, load_capture(sampling), config, runtime).to(runtime.device)
            task.fit_styles()
            trainer = Trainer(task, DistillationValidator(task, folder), config.loop, config.steps, runtime)
            return {"training": trainer.run(folder / GENERATOR_FILE, start.lineage | data.lineage)}

    digests = runtime.on_main(lambda: digests_of(datasets, config.loop.cache))
    teacher = digest_named("generator", str(config.generator), GENERATOR_FILE)
    output = Output("distil", config, "generator", (*DATA_KEYS, "micro_batch"), data=digests, generator=teacher)
    return _trained(output, train, GENERATOR_FILE, runtime)


def train_recogniser(config: TrainRecogConfig, benchmarks: Sequence[PairList]) -> Output:
    datasets = open_rois(config.dataset.sources("train"))
    validation = open_rois(config.validation.sources("train", "validation.data"))
    runtime = start_runtime(config.runtime)
    fewest = min(config.loop.micro_batch or math.inf, config.loop.batch_size // runtime.world)
    require(fewest >= 2, "batch normalisation needs two images a pass on each rank: raise micro_batch or batch_size")
    say(*datasets, *(f"Validating on {palms}" for palms in validation))
    start = starting_recogniser(config.spec, config.init, config.loop.seed, config.aligner)
    earlier = " or ".join(f"{key}={name}" for key in ("init", "aligner") if (name := getattr(config, key)))
    for palms in (*validation, *(each.palms for each in benchmarks)):
        for trained in datasets:
            require_unseen(own_lineage(trained), palms, "data=", "validate on other palms")
        require_unseen(Lineage(start.lineage.fitted), palms, earlier, "validate on other palms")
    runtime.on_main(lambda: require_distinct_identities([*datasets, *validation]))

    def train(folder: Path) -> dict[str, Any]:
        with training_data(
            datasets, config.held_out, start.network.shape, runtime, folder, config.loop.cache, validation
        ) as data:
            if data.held_out_digests & start.lineage.fitted:
                data.held_out_real = False  # init learned these very palms, so they can set no threshold
            batches = RecogniserBatches(data, config.classification, config.loop)
            task = RecogniserTask(start.network, batches).to(runtime.device)
            if config.init and not (folder / CHECKPOINT).exists():
                imprint_centres(task.classifier.centres, task.network, batches)
            validator = RecogniserValidator(task, benchmarks, data.real or start.training.get("trained_on_real", False))
            fine_tunes = config.init or config.spec.backbone.get("pretrained")
            loop = replace(config.loop, lr=config.loop.lr * config.init_lr_factor) if fine_tunes else config.loop
            steps = config.steps or math.ceil(config.epochs * batches.epoch_steps)
            trainer = Trainer(task, validator, loop, steps, runtime)
            lineage = replace(data.lineage, fitted=data.digests) | lineage_of(each.palms for each in benchmarks)
            lineage |= start.lineage
            summary = trainer.run(folder / RECOGNISER_FILE, lineage)
            runtime.on_main(lambda: write_private(folder, lineage.templates))
            return {"training": summary}

    sets = {"data": datasets, "validation": validation}
    inputs: dict[str, Any] = runtime.on_main(lambda: {key: digests_of(sets[key], config.loop.cache) for key in sets})
    inputs["init"] = config.init and digest_named("init", config.init, RECOGNISER_FILE)
    inputs |= {"aligner": digest_named("aligner", config.aligner, RECOGNISER_FILE)} if config.aligner else {}
    inputs["pairs"] = runtime.on_main(lambda: [each.digest() for each in benchmarks]) or None
    # Batch normalisation sees one pass at a time, so a micro_batch changes the result.
    free = DATA_KEYS if config.loop.micro_batch else (*DATA_KEYS, "micro_batch")
    output = Output("train_recog", config, "recogniser", free, **inputs)
    return _trained(output, train, RECOGNISER_FILE, runtime)


def _trained(output: Output, train: Callable[[Path], dict[str, Any]], result: str, runtime: Runtime) -> Output:
    output.produce(train, result, runtime.on_main)
    say(*runtime.on_main(lambda: summary_lines(read_manifest(output.folder)["training"])))
    return output
