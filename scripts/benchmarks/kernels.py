"""The cases that run inside one process: our code beside a baseline, once both are warm."""

import contextlib
import copy
import functools
import io
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from benchmarks import baselines
from benchmarks.commands import command, gigabytes
from torch.utils.data import DataLoader
from torch.utils.flop_counter import FlopCounterMode

import diffpalm
from diffpalm.artifacts.lineage import Lineage
from diffpalm.artifacts.models import load_generator
from diffpalm.composer import load_config
from diffpalm.diffusion.config import OFFICIAL_SPEC, T
from diffpalm.diffusion.generator import Generator
from diffpalm.diffusion.noise import SharedNoise
from diffpalm.diffusion.samplers import build_sampler
from diffpalm.diffusion.student import build_generator
from diffpalm.evaluation.gallery import Entry
from diffpalm.evaluation.registered import ready_matcher
from diffpalm.generation.config import GenerateConfig
from diffpalm.generation.synthesis import Synthesiser
from diffpalm.metrics.pairs import cosine_pairs, matrix_pairs
from diffpalm.metrics.verification import verify_pairs
from diffpalm.runtime.device import Runtime, choose_runtime, start_runtime
from diffpalm.training.config import LoopConfig, TrainDiffusionConfig, TrainRecogConfig
from diffpalm.training.data import TrainingData
from diffpalm.training.generator_task import GeneratorTask
from diffpalm.training.initialisation import starting_recogniser
from diffpalm.training.loop import Trainer
from diffpalm.training.recogniser_batches import RecogniserBatches
from diffpalm.training.recogniser_task import RecogniserTask
from diffpalm.training.task import Task, Validator

GENERATE = load_config("generate", GenerateConfig)
RUNTIME = choose_runtime(GENERATE.runtime)
COMPILED = replace(RUNTIME, compile="true")
ON_CPU = RUNTIME.device.type == "cpu"


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The best of `repeats`. The first is never the best if it had to warm up."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def step_seconds(generator: Generator, batches: tuple[int, ...]) -> float:
    """For one image and one step, the sampler's own work included, at the best of these batch sizes."""

    def at(batch: int) -> float:
        creases = torch.ones(batch, 1, *generator.shape[1:], device=RUNTIME.device)
        noise = SharedNoise(GENERATE.sharing, 0, [1] * batch, range(batch), generator.shape, RUNTIME.device)
        return seconds(lambda: build_sampler(GENERATE.sampler, 3)(generator, creases, noise).cpu()) / batch / 3

    return min(map(at, batches))


def flop_rate(work: Callable[[], object], images: int) -> Callable[[float], str]:
    """From seconds an image to the share of this machine's best matrix product."""
    with FlopCounterMode(display=False) as counter:
        work()
    square = torch.randn(*[2048 if ON_CPU else 8192] * 2, device=RUNTIME.device, dtype=RUNTIME.dtype)
    peak = 2 * len(square) ** 3 / seconds(lambda: (square @ square)[0, 0].item(), 5)
    flops = counter.get_total_flops() / images
    return lambda each: f"{flops / each / 1e9:,.0f} GFLOP/s, {flops / each / peak:.0%} of {peak / 1e9:,.0f}"


def synthesis_row(runtime: Runtime) -> tuple[str, float]:
    """Seconds an image, with its creases and capture but no files."""
    synthesiser = Synthesiser(GENERATE, runtime)
    runtime.accelerate(synthesiser.network)
    pairs = [divmod(number + 20, 20) for number in range(8 * synthesiser.batch_size)]

    def render() -> None:
        for _, images in synthesiser.batches(pairs):
            images.cpu()

    each = seconds(render) / len(pairs)
    return "Compiled" if runtime is COMPILED else f"{runtime} ({flop_rate(render, len(pairs))(each)})", each


def generation(work: Path) -> None:
    batches = (1, 2, 4) if ON_CPU else (20, 64)
    authors = baselines.with_plain_upsampling(build_generator(OFFICIAL_SPEC))
    baseline = step_seconds(authors.to(RUNTIME.device).eval(), batches) * T
    start_runtime(GENERATE.runtime)
    rows = {"Baseline": baseline} | dict(map(synthesis_row, (replace(RUNTIME, dtype=torch.float32), RUNTIME, COMPILED)))
    for ids, samples in [(GENERATE.ids, GENERATE.samples), (100 if ON_CPU else 6000, 20)]:
        line = f"generate ids={ids} samples={samples}"
        rows[line] = command(work, line).seconds / ids / samples
    for title, each in rows.items():
        row(title, f"{1000 * each:,.2f} ms", f"{baseline / each:,.0f}×")


@torch.no_grad()
def official(work: Path) -> None:
    generator = build_generator(OFFICIAL_SPEC).to(RUNTIME.device).eval()
    for weight in generator.parameters():  # its branches start at zero, and would agree in any precision
        weight += 0.01 * torch.randn_like(weight)
    inputs = (
        torch.randn(2 if ON_CPU else 64, 4, 128, 128, device=RUNTIME.device),
        torch.tensor([300], device=RUNTIME.device),
    )
    authors = baselines.with_plain_upsampling(copy.deepcopy(generator))
    expected = authors.unet(*inputs)
    rate = flop_rate(lambda: generator.unet(*inputs), len(expected))
    baseline = seconds(lambda: authors.unet(*inputs).cpu(), 5) / len(expected)
    row("float32, eager", f"{1000 * baseline:.1f} ms")
    start_runtime(GENERATE.runtime)
    for title, runtime in (("Eager", RUNTIME), ("Compiled", COMPILED)):
        vars(generator.unet).pop("forward", None)
        runtime.accelerate(generator.unet)
        each = seconds(lambda: generator.unet(*inputs).cpu(), 8) / len(expected)
        error = (generator.unet(*inputs) - expected).norm() / expected.norm()
        row(f"{title}, {runtime}", f"{1000 * each:.1f} ms", f"{baseline / each:.2f}×", rate(each), f"{error:.1%} off")


def training_step(task: Task, config: LoopConfig, skipped: int, steps: int, runtime: Runtime) -> float:
    """Mean seconds, once the first `skipped` steps have warmed it up."""
    starts: list[float] = []

    def note_start(step: int, progress: float) -> None:
        if not ON_CPU and step in (skipped, skipped + steps):
            torch.accelerator.synchronize()
        starts.append(time.perf_counter())

    task.check = note_start
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        Trainer(task, Validator(), config, skipped + steps + 1, runtime).run(Path(folder, "weights"), Lineage())
    return (starts[-1] - starts[skipped]) / steps


def stored_images(work: Path, count: int, classes: np.ndarray) -> TrainingData:
    from diffpalm.data.folders import find_images
    from diffpalm.data.images import read_batches

    images = np.concatenate(list(read_batches(find_images(work / f"n{count}"), 128, 1)))
    return TrainingData(images, classes, False, images[:0], classes[:0], False, Lineage(), [count])


def train_diffusion(work: Path) -> None:
    config, steps = (
        load_config("train_diffusion", TrainDiffusionConfig, {"data": "."}),
        8 if ON_CPU else 100,
    )
    generator = baselines.with_plain_upsampling(load_generator("bundled_grey").network).to(RUNTIME.device).train()
    baseline = baselines.diffusion_rate(generator, work / "n2000", config.loop.batch_size, steps)
    row("Baseline", f"{baseline:,.1f} images a second")
    start_runtime(config.runtime)
    data = stored_images(work, 200, np.arange(200))
    for title, runtime in (("Eager", RUNTIME), ("Compiled", COMPILED)):
        task = GeneratorTask(load_generator("bundled_grey").network, data, config.denoising, config.loop)
        rate = config.loop.batch_size / training_step(task, config.loop, 13, steps, runtime)  # past the first epoch
        row(title, f"{rate:,.1f} images a second", f"{rate / baseline:.2f}×")


def recognition_step(data: TrainingData, **settings: object) -> float:
    config = load_config("train_recog", TrainRecogConfig, settings)
    task = RecogniserTask(
        starting_recogniser(config.spec, None, 0).network, RecogniserBatches(data, config.classification, config.loop)
    )
    return training_step(task, config.loop, 4, 20 if ON_CPU else 300, start_runtime(config.runtime))


def train_recog(work: Path) -> None:
    config = load_config("train_recog", TrainRecogConfig, {"align": 0})
    recogniser = starting_recogniser(config.spec, None, 0).network.to(RUNTIME.device)
    baseline = baselines.recognition_rate(recogniser, work / "n2000", config.loop.batch_size, 10 if ON_CPU else 100)
    row("Baseline, which trains no aligner", f"{baseline:,.0f} images a second")
    data = stored_images(work, 2000, np.arange(2000) // 10)
    for title, settings in (("align=0", {"align": 0}), ("The default recipe", {})):
        rate = config.loop.batch_size / recognition_step(data, **settings)
        row(title, f"{rate:,.0f} images a second", f"{rate / baseline:.2f}×")


def classes(work: Path) -> None:
    for identities in (6000, 60_000):
        labels = np.arange(20 * identities) // 20
        blanks = np.broadcast_to(np.uint8(0), (len(labels), 1, 128, 128))
        step = recognition_step(TrainingData(blanks, labels, False, blanks[:0], labels[:0], False, Lineage()))
        row(f"{identities:,} identities in each orientation", f"{step:.2f} s a step")


def scoring(work: Path) -> None:
    from sklearn.metrics import roc_curve

    rng, labels = np.random.default_rng(0), np.arange(6000) // 20
    unit = rng.standard_normal((300, 3456), np.float32)[labels] + 2.5 * rng.standard_normal((6000, 3456), np.float32)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    matrix, upper = unit @ unit.T, np.triu(np.ones((6000, 6000), bool), 1)
    same, scores = (labels[:, None] == labels)[upper], matrix[upper]
    baseline = seconds(lambda: roc_curve(same, scores), 2)
    row("roc_curve on 18 million scores", f"{baseline:.2f} s")
    for title, work_on in {
        "Ours, from the scores": lambda: verify_pairs(matrix_pairs(matrix, labels)),
        "Ours, from 3,456-d embeddings, with intervals": lambda: verify_pairs(cosine_pairs(unit, labels), 200),
    }.items():
        row(title, f"{(ours := seconds(work_on)):.2f} s", f"{baseline / ours:.1f}×")


def api(work: Path) -> None:
    generator, recogniser, paths = diffpalm.load_generator(), diffpalm.load_recogniser(), sorted(work.glob("n2000/*/*"))
    cases: dict[str, tuple[int, Callable[[int], object]]] = {
        "generate": (16, lambda n: generator.generate(n // 4, 4)),
        "SyntheticPalms": (16, lambda n: list(DataLoader(diffpalm.SyntheticPalms(generator, n // 4, 4), 16))),
        "embed": (200, lambda n: recogniser.embed(paths[:n])),
        "compare": (10, lambda n: [recogniser.compare(*paths[i : i + 2], check_rois=False) for i in range(n)]),
    }
    for title, (count, call) in cases.items():
        call(count)
        row(title, *(f"{n:,} in {seconds(lambda: call(n), 1):.2f} s" for n in (count, 10 * count)))  # noqa: B023


def matching(work: Path) -> None:
    """The gallery is 200 palms' templates many times over, which cost what any others do."""
    recogniser, probe = diffpalm.load_recogniser(device="cpu", precision="float32"), work / "n200/0/0.png"
    gallery, matcher = diffpalm.Gallery(), ready_matcher(torch.device("cpu"))
    enrolling = seconds(lambda: diffpalm.Gallery().add(work / "n200"), 1)
    gallery.add(work / "n200")
    small = gallery._enrolled
    row("Enrolling an image", f"{1e3 * enrolling / len(small):.1f} ms")
    first, second = (small.palms.templates.take(slice(start, start + 1)) for start in (0, 1))
    row("One pair of templates", f"{1e3 * seconds(lambda: matcher(first, second), 50):.1f} ms")
    row("compare on two ROI files", f"{1e3 * seconds(lambda: recogniser.compare(probe, probe), 10):.1f} ms")
    entries = [Entry(str(number), str(number)) for number in range(100_000)]
    large = replace(small, entries=entries, palms=small.palms.take([number % len(small) for number in range(100_000)]))
    gallery._enrolled = large
    for title, threshold in (("that matches", -1), ("that does not, and then its mirror", 1)):
        search = functools.partial(gallery.search, probe, matcher="registered", threshold=threshold)
        row(f"A probe against {len(large):,} {title}", f"{seconds(search, 5):.2f} s")


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
    peak = gigabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    print(f"Peak memory {peak:.1f} GB; {RUNTIME}, {torch.get_num_threads()} threads, torch {torch.__version__}")
