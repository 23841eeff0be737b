"""Real processes that are killed, starved of disk, or spread over two launchers."""

import json
import os
import resource
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
import torch
from safetensors.torch import load_file

from diffpalm.training.generator_task import GeneratorTask


@contextmanager
def started(folder, *lines):
    options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, *line], **options) for line in lines]
    try:
        yield processes
    finally:
        for process in processes:
            process.terminate()
            process.communicate(timeout=60)


def wait_for(folder, pattern):
    deadline = time.monotonic() + 120
    while not any(folder.glob(pattern)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def two_launchers(command, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nnodes=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    return [
        [*launcher, f"--node-rank={node}", "-m", f"diffpalm.{command}", "device=cpu", *arguments] for node in (0, 1)
    ]


def images(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("images/*/*")}


@pytest.fixture
def generate(generator):
    return ["generate", f"generator={generator}", "ids=60", "samples=2", "batch_size=1", "precision=float32"]


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -9), (signal.SIGTERM, 130)])
def test_a_killed_dataset_ends_as_an_unbroken_one(run, generate, tmp_path, number, status):
    with started(tmp_path, ["-m", "diffpalm.generate", *generate[1:], "out=broken"]) as (process,):
        wait_for(tmp_path, "broken/images/0000002/0001.png")
        process.send_signal(number)
        assert process.wait(60) == status
    assert len(images(tmp_path / "broken")) < 120
    for out in ("broken", "whole"):
        run(*generate, f"out={out}")
    assert images(tmp_path / "broken") == images(tmp_path / "whole")


def test_a_full_disk_is_named_and_costs_nothing(run, refused, generator_training, generator, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        message = refused(*generator_training, "steps=6", "out=g")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert message == "error: g/checkpoint.pt: File too large"
    run(*generator_training, "steps=6", "out=g")
    assert (tmp_path / "g" / "generator.safetensors").read_bytes()[-9999:] == (
        generator / "generator.safetensors"
    ).read_bytes()[-9999:]


def test_two_launchers_make_one_dataset(generate, tmp_path):
    with started(tmp_path, *two_launchers(*generate, "ids=5", "out=s")) as launchers:
        assert [launcher.wait(120) for launcher in launchers] == [0, 0]
    assert len(images(tmp_path / "s")) == 10
    assert json.loads((tmp_path / "s" / "manifest.json").read_text())["complete"]


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the rank through /proc")
def test_a_dead_rank_ends_the_other_launchers_job(generator_training, tmp_path):
    lines = two_launchers(*generator_training, "steps=1000000", "save_minutes=0.005", "compile=false", "out=g")
    with started(tmp_path, *lines) as (survivor, victim):
        wait_for(tmp_path, "g/checkpoint.pt")
        with open(f"/proc/{victim.pid}/task/{victim.pid}/children") as children:  # noqa: PTH123
            os.kill(int(children.read().split()[0]), signal.SIGKILL)
        assert "error: another rank has stopped" in survivor.communicate(timeout=60)[1]
        assert survivor.returncode
    assert torch.load(tmp_path / "g" / "checkpoint.pt")["step"] > 0


def test_training_carries_on_with_another_number_of_ranks(run, torchrun, generator_training, tmp_path, monkeypatch):
    command, make_batch = [*generator_training, "steps=6", "optimizer=sgd", "lr=0.1"], GeneratorTask.make_batch
    run(*command, "out=whole")

    def stop_at_two(self, step, *rest):
        if step == 2:
            signal.raise_signal(signal.SIGINT)
        return make_batch(self, step, *rest)

    monkeypatch.setattr(GeneratorTask, "make_batch", stop_at_two)
    with pytest.raises(SystemExit, match="130"):
        run(*command, "out=broken")
    assert "Resuming from step 3" in torchrun(*command, "out=broken")
    broken, whole = (load_file(tmp_path / out / "generator.safetensors") for out in ("broken", "whole"))
    torch.testing.assert_close(broken, whole, atol=1e-5, rtol=0)
