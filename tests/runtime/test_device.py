import functools
import sys

import pytest
import torch

from diffpalm.artifacts.models import load_generator
from diffpalm.diffusion.unet import Upsample
from diffpalm.runtime import device
from diffpalm.runtime.config import RuntimeConfig
from diffpalm.runtime.device import Runtime
from diffpalm.training.generator_task import GeneratorTask


@pytest.mark.parametrize(
    ("major", "dtype"), [(6, torch.float32), (7, torch.float16), (8, torch.bfloat16), (9, torch.bfloat16)]
)
def test_a_gpu_gets_the_fastest_type_that_it_has_in_hardware(monkeypatch, major, dtype):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (major, 0))
    assert device.choose_runtime(RuntimeConfig("cuda", "auto", "auto")).dtype == dtype


@pytest.mark.parametrize("name", ["cpu", "mps"])
def test_nothing_emulates_bf16(monkeypatch, name):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: name == "mps")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert device.choose_runtime(RuntimeConfig(name, "auto", "auto")).dtype == torch.float32


def test_a_long_job_runs_without_a_compiler(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setattr(torch, "compile", None)
    network = torch.nn.Conv2d(1, 2, 1)
    device.Runtime(torch.device("cpu"), torch.float32, "auto").accelerate(network, passes=1e9, compiles_on_cpu=True)
    assert network(torch.ones(1, 1, 2, 2)).shape == (1, 2, 2, 2)


def test_float16_takes_the_steps_of_float32(run, generator_training):
    changes = []
    for precision in ("float16", "float32"):
        run(*generator_training, "steps=2", "size=16", "optimizer=sgd", f"precision={precision}", f"out={precision}")
        changes.append(load_generator(precision).network.unet.out[2].weight)  # it starts at zero
    assert 0 < (changes[0] - changes[1]).norm() < 0.02 * changes[1].norm()


def test_float16_skips_a_step_that_overflows(run, generator_training, monkeypatch, tmp_path):
    forward = GeneratorTask.forward
    monkeypatch.setattr(
        GeneratorTask, "forward", lambda self, batch, done: forward(self, batch, done) * (1e9 if done else 1)
    )
    run(*generator_training, "steps=2", "size=16", "precision=float16", "out=g")
    assert torch.load(tmp_path / "g" / "checkpoint.pt")["scaler"]["scale"] == 2**11


def test_a_sweeps_networks_share_one_compilation(monkeypatch):
    graphs, passes = [], []

    def backend(graph, inputs):
        graphs.append(graph)
        return lambda *tensors: passes.append(graph) or graph(*tensors)

    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend=backend))
    monkeypatch.setenv("CXX", sys.executable)  # this backend runs no compiler
    for _ in range(10):
        Runtime(torch.device("cpu"), torch.bfloat16, "true").accelerate(network := Upsample(2))
        network(torch.ones(1, 2, 3, 3))
    assert (len(graphs), len(passes)) == (1, 10)
