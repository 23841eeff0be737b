"""Time default generation beside the authors' settings, and say which factor gives how much.

The baseline is the `official` preset in float32, eager, with 1000 steps. It is extrapolated from a few
steps, at the best of several batch sizes.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import torch

from diffpalm.config import ASSETS, PRIOR_FILE, default_values, typed_config
from diffpalm.creases.extraction import crease_energy, strongest
from diffpalm.creases.priors import crease_sampler
from diffpalm.data.priors import read_fit
from diffpalm.diffusion import official
from diffpalm.diffusion.config import Sharing, T
from diffpalm.diffusion.generator import Generator
from diffpalm.diffusion.noise import SharedNoise
from diffpalm.diffusion.samplers import build_sampler
from diffpalm.generate import GenerateConfig
from diffpalm.runtime.device import start_runtime
from diffpalm.stages.models import load_generator
from diffpalm.stages.synthesis import best_batch_size

CONFIG = typed_config(GenerateConfig, default_values("generate"))


def seconds(work: Callable[[], object], repeats: int = 2) -> float:
    """The best of `repeats`, after a run that warms up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def step_seconds(generator: Generator, batch: int, steps: int) -> float:
    """For one image and one step, the sampler's own work included."""
    device = next(generator.parameters()).device
    creases = torch.ones(batch, 1, *generator.shape[1:], device=device)
    noise = SharedNoise(Sharing(CONFIG.K), 0, [1] * batch, range(batch), generator.shape, device)
    sampler = build_sampler(CONFIG.sampler, steps)
    return seconds(lambda: sampler(generator, creases, noise).cpu()) / batch / steps


def command_seconds(ids: int, samples: int) -> float:
    """For one image, from the start of the process to files on disk."""
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        line = [sys.executable, "-m", "diffpalm.generate", f"ids={ids}", f"samples={samples}", f"out={out}"]
        subprocess.run(line, check=True, capture_output=True)
        return (time.perf_counter() - start) / ids / samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", type=int, default=0, metavar="IDS", help="also time IDS × 20 images")
    large = parser.parse_args().large
    runtime = start_runtime(CONFIG)
    print(f"{runtime}, {torch.get_num_threads()} threads, torch {torch.__version__}")

    batches = (1, 2, 4) if runtime.device.type == "cpu" else (20, 64)
    theirs = Generator(official.SPEC).to(runtime.device).eval()
    ours = load_generator(CONFIG.generator).network.to(runtime.device)
    baseline_step = min(step_seconds(theirs, batch, 3) for batch in batches)
    plain_step = min(step_seconds(ours, 4 * batch, CONFIG.steps) for batch in batches)
    runtime.accelerate(ours.unet)
    fast_step = step_seconds(ours, best_batch_size(ours.spec, runtime.device), CONFIG.steps)

    rows = {
        f"Baseline: official, float32, {T} steps": baseline_step * T,
        f"Steps: {CONFIG.steps}": baseline_step * CONFIG.steps,
        "Network: the bundled one": plain_step * CONFIG.steps,
        f"Kernels: {runtime}, channels last": fast_step * CONFIG.steps,
        f"Command, {CONFIG.ids} × {CONFIG.samples}, start to files": command_seconds(CONFIG.ids, CONFIG.samples),
    }
    if large:
        rows[f"Command, {large} × 20, start to files"] = command_seconds(large, 20)
    print("| | ms an image | Factor | Against the baseline |\n|---|---|---|---|")
    times = list(rows.values())
    for (name, each), before in zip(rows.items(), [times[0], *times], strict=False):
        print(f"| {name} | {1000 * each:,.1f} | {before / each:.2f}× | {times[0] / each:,.0f}× |")

    draw = crease_sampler(CONFIG.prior, read_fit(ASSETS / PRIOR_FILE)[0], CONFIG.gamma, 0)
    print(f"Drawing a crease map: {seconds(lambda: [draw(i, 128) for i in range(1000)]):.2f} ms")
    images = torch.rand(50, 1, 1, 128, 128, device=runtime.device)
    print(f"PCEM: {20 * seconds(lambda: [strongest(crease_energy(x)).cpu() for x in images]):.2f} ms an image")


if __name__ == "__main__":
    main()
