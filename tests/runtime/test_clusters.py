import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import diffpalm
from diffpalm.data import parallel
from diffpalm.data.config import DataKeys
from diffpalm.data.datasets import Palms, open_palms
from diffpalm.data.images import read_batches
from diffpalm.errors import InputError
from diffpalm.runtime.signals import deferred_stop, terminating_as_interrupt
from diffpalm.training import decoding
from diffpalm.training.feeding import passes_of, step_batches


def test_a_second_sigterm_does_not_abort_the_checkpoint(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    with terminating_as_interrupt(), deferred_stop() as requested:
        for _ in range(2):
            signal.raise_signal(signal.SIGTERM)
        assert requested.is_set()
        signal.raise_signal(signal.SIGINT)
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)


def test_a_schedulers_variables_without_torchrun_are_named(refused, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "4")
    assert "WORLD_SIZE=4 is set without RANK" in refused("generate")


@pytest.mark.parametrize("micro_batch", [2, 3, 4, None])
def test_no_pass_has_one_image(micro_batch):
    for size in range(2, 14):
        passes = passes_of(5, 5 + size, micro_batch)
        assert [row for rows in passes for row in range(*rows)] == list(range(5, 5 + size))
        assert all(2 <= stop - start <= max(micro_batch or size, 3) for start, stop in passes)


def test_a_resumed_dataset_is_shared_out_anew(run, torchrun, generator, tmp_path):
    line = [f"generator={generator}", "ids=4", "samples=1", "out=s"]
    run("generate", *line)
    before = {path: path.read_bytes() for path in tmp_path.glob("s/images/*/*.png")}
    for identity in (2, 4):  # all of the second rank's first share
        shutil.rmtree(tmp_path / f"s/images/000000{identity}")
    assert "2 of them new" in torchrun("generate", *line)
    assert set(tmp_path.glob("s/images/*/*.png")) == set(before)


def test_decoded_images_are_kept_in_the_cache_until_a_file_changes(run, recogniser_training, palms, monkeypatch):
    shutil.copytree(palms, "rois")
    line = [*recogniser_training, "data=rois", "steps=1"]
    run(*line, "out=plain")
    run(*line, "cache=disk", "out=first")
    with monkeypatch.context() as patch:
        patch.setattr(decoding, "atomic", None)
        patch.setattr(Palms, "digest", None)
        run(*line, "cache=disk", "out=second")
    plain, second = (torch.load(f"{out}/checkpoint.pt")["task"] for out in ("plain", "second"))
    torch.testing.assert_close(second, plain, rtol=0, atol=0)
    os.utime("rois/palm1/0.png")
    run(*line, "cache=disk", "out=third")
    assert len(list(Path("disk").glob("PRIVATE-*.npy"))) == len(list(Path("disk").glob("*.digest"))) == 2


def test_processes_read_what_threads_do(run, generator, tmp_path, monkeypatch):
    run("generate", f"generator={generator}", "ids=3", "samples=2", "shard=2", "out=s")

    def read():
        palms = open_palms(DataKeys(str(tmp_path / "s")).sources("train")[0])
        return palms.synthetic, palms.digest(), np.concatenate(list(palms.batches(32, 1))).tobytes()

    expected = read()
    monkeypatch.setattr(parallel, "_REPAYS_PROCESSES", 0)
    monkeypatch.setattr(parallel, "READ_BATCH", 2)
    assert read() == expected and expected[0]
    (broken := tmp_path / "a.png").write_text("no picture")
    with pytest.raises(InputError, match=r"a\.png cannot be read as an image"):
        list(read_batches([broken], 32, 1))


@pytest.mark.parametrize("ahead", [False, True])
def test_reading_ahead_changes_no_batch(ahead):
    task = SimpleNamespace(make_batch=lambda step, rows: (step, rows.start))
    steps = itertools.islice(step_batches(task, [slice(0, 2), slice(2, 3)], 7, ahead), 2)
    assert list(steps) == [[(7, 0), (7, 2)], [(8, 0), (8, 2)]]


def test_a_notebooks_backend_and_an_ascii_console_do_no_harm(strangers, tmp_path):
    hostile = os.environ | {"MPLBACKEND": "no_such_backend", "PYTHONIOENCODING": "ascii"}
    for line in (["generate", "--help"], ["evaluate", "recogniser=bocv", f"data={strangers}"]):
        result = subprocess.run(
            [sys.executable, "-m", "diffpalm", *line], env=hostile, cwd=tmp_path, capture_output=True
        )
        assert result.returncode == 0, result.stderr


def test_compiling_without_a_compiler_is_one_line(refused, generator, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert "needs a C++ compiler" in refused("generate", f"generator={generator}", "compile=true")


def test_a_callers_autocast_changes_nothing(recogniser, strangers):
    embed, image = diffpalm.load_recogniser(recogniser, precision="float32").embed, strangers / "palm1/0.png"
    with torch.autocast("cpu", torch.bfloat16):
        inside = embed(image)
    assert torch.equal(inside, embed(image))
