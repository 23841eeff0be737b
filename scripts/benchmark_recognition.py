"""Time embedding, scoring, and training at the paper's largest class count. Each case has its own process."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np


def score(images: int) -> str:
    from diffpalm.metrics.pairs import cosine_pairs
    from diffpalm.metrics.verification import verify_pairs

    rng, classes = np.random.default_rng(0), np.arange(images) // 20
    embeddings = rng.standard_normal((images // 20, 1152), np.float32)[classes]
    embeddings += 2.5 * rng.standard_normal(embeddings.shape, np.float32)
    start = time.perf_counter()
    verify_pairs(cosine_pairs(embeddings, classes), resamples=200)
    return f"{images * (images - 1) // 2:,} pairs with intervals in {time.perf_counter() - start:.1f} s"


def embed() -> str:
    from diffpalm.config import BUNDLED
    from diffpalm.runtime.config import RuntimeConfig
    from diffpalm.runtime.device import start_runtime
    from diffpalm.stages.embedding import embed_images, ready_recogniser

    runtime = start_runtime(RuntimeConfig(None, "auto", "auto", "auto"))
    recogniser = ready_recogniser(BUNDLED, runtime).network
    images = np.random.default_rng(0).integers(256, size=(3000, *recogniser.shape), dtype=np.uint8)
    start = time.perf_counter()
    embed_images(recogniser, [images], len(images))
    return f"{len(images) / (time.perf_counter() - start):,.0f} images a second ({runtime})"


def train(identities: int, steps: int = 30) -> str:
    """The default recipe, on 20 images an identity in a mapped file of blanks."""
    from diffpalm.config import default_values, typed_config
    from diffpalm.data.lineage import Lineage
    from diffpalm.runtime.device import start_runtime
    from diffpalm.runtime.loop import Trainer
    from diffpalm.stages.classification import ClassificationTask
    from diffpalm.stages.training_data import TrainingData
    from diffpalm.train_recog import TrainRecogConfig, starting_recogniser

    config = typed_config(TrainRecogConfig, default_values("train_recog"))
    runtime, start, classes = start_runtime(config), starting_recogniser(config), np.arange(20 * identities) // 20
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        images = np.lib.format.open_memmap(folder / "images.npy", "w+", np.uint8, (len(classes), *start.network.shape))
        data = TrainingData(images, classes, False, images[:0], classes[:0], False, Lineage())
        task = ClassificationTask(start, data, config, config.batch_size, config.seed, folder)
        trainer = Trainer(task, config, steps, runtime, folder)
        trainer.run()
    return f"{task.classes:,} classes, {trainer.seconds / steps:.3f} s a step of {config.batch_size} ({runtime})"


CASES: dict[str, Callable[[], str]] = {
    "embed": embed,
    "score_6000": lambda: score(6000),
    "score_60000": lambda: score(60_000),
    "train_2000": lambda: train(2000),
    "train_60000": lambda: train(60_000),
}


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", choices=CASES, help="run only this one")
    if case := parser.parse_args().case:
        print(f"{case}: {CASES[case]()}, peak memory {peak_gigabytes():.2f} GB")
    else:
        for case in CASES:
            subprocess.run([sys.executable, __file__, case], check=True)


if __name__ == "__main__":
    main()
