import importlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from diffpalm import cli

SMALL_GENERATOR = ["size=32", "model.widths=[32,32]", "batch_size=4", "held_out=0.2", "precision=float32"]
SMALL_RECOGNISER = ["size=64", "backbone.widths=[8,16,32,32]", "parts=2", "batch_size=16", "precision=float32"]


@pytest.fixture(scope="session")
def shared():
    if not os.environ.get("DIFFPALM_SHARED"):
        pytest.skip("DIFFPALM_SHARED does not name the folder of real palms and reference vectors")
    return Path(os.environ["DIFFPALM_SHARED"]).resolve()


def run_command(command, *arguments):
    """Run a command as `python -m` would, but in this process."""
    module = importlib.import_module(f"diffpalm.{command}")
    schema = getattr(module, command.title().replace("_", "") + "Config")
    cli.run(command, schema, module.main, [str(argument) for argument in arguments])


@pytest.fixture(scope="session")
def run_in_module():
    """For fixtures that outlive a test. Give it absolute paths."""
    return run_command


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return run_command


@pytest.fixture
def refused(run, capsys):
    """Run a command that must fail, and return its one line of error."""

    def attempt(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            run(*arguments)
        assert stop.value.code == 2
        (line,) = (
            line
            for line in capsys.readouterr().err.splitlines()
            if line.strip() and "|" not in line and not line.startswith("note: ")
        )
        assert line.startswith("error: ")
        return line

    return attempt


@pytest.fixture
def torchrun(tmp_path):
    def launch(command, *arguments):
        launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        line = [*launcher, "--nproc-per-node=2", "-m", f"diffpalm.{command}", "device=cpu", *map(str, arguments)]
        result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return launch


def write_palms(folder, identities, samples, seed):
    """Stand-ins for palms: each identity is a smooth random texture, and each sample a noisy view of it."""
    rng = np.random.default_rng(seed)
    for identity in range(1, identities + 1):
        texture = gaussian_filter(rng.normal(size=(66, 66)), 1.5)
        (folder / f"palm{identity}").mkdir(parents=True)
        for sample in range(samples):
            x, y = rng.integers(3, size=2)
            pixels = 128 + 160 * texture[y : y + 64, x : x + 64] + rng.normal(0, 4, (64, 64))
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"palm{identity}" / f"{sample}.png")
    return folder


@pytest.fixture(scope="session")
def palms(tmp_path_factory):
    return write_palms(tmp_path_factory.mktemp("data") / "palms", identities=10, samples=4, seed=0)


@pytest.fixture(scope="session")
def strangers(tmp_path_factory):
    return write_palms(tmp_path_factory.mktemp("data") / "strangers", identities=12, samples=5, seed=1)


@pytest.fixture(scope="session")
def many_palms(tmp_path_factory):
    return write_palms(tmp_path_factory.mktemp("data") / "many", identities=60, samples=5, seed=2)


@pytest.fixture(scope="session")
def generator_training(palms):
    return ["train_diffusion", f"data={palms}", *SMALL_GENERATOR]


@pytest.fixture(scope="session")
def generator(tmp_path_factory, generator_training):
    folder = tmp_path_factory.mktemp("generator")
    run_command(*generator_training, "steps=6", f"out={folder}")
    return folder


@pytest.fixture(scope="session")
def recogniser_training():
    return ["train_recog", *SMALL_RECOGNISER]


@pytest.fixture(scope="session")
def recogniser(tmp_path_factory, recogniser_training, palms):
    folder = tmp_path_factory.mktemp("recogniser")
    run_command(*recogniser_training, f"data={palms}", "steps=60", "held_out=0.2", f"out={folder}")
    return folder


@pytest.fixture(scope="session")
def landmarker():
    if not os.environ.get("DIFFPALM_LANDMARKER"):
        pytest.skip("DIFFPALM_LANDMARKER does not name a hand_landmarker.task")
    return Path(os.environ["DIFFPALM_LANDMARKER"])


@pytest.fixture(scope="session")
def hands(shared, landmarker):
    return shared / "data" / "hands"
