"""Where and how networks run: device, precision, compilation, and the ranks of a torchrun job."""

import atexit
import ctypes
import functools
import os
import platform
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import nn

from diffpalm.errors import InputError, require
from diffpalm.runtime.cards import why_unusable
from diffpalm.runtime.config import RuntimeConfig, note, say, world_size

_MOST_COMPILATIONS = 256  # of one forward: a sweep over shapes needs one for each, and torch stops at eight


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype
    compile: str
    rank: int = 0
    world: int = 1

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    @property
    def replays(self) -> bool:
        """Whether training steps may run as a CUDA graph, which holds no collective and no loss scaling."""
        return (
            self.device.type == "cuda" and self.world == 1 and self.dtype != torch.float16 and self.compile != "false"
        )

    def __str__(self) -> str:
        ranks = f", {self.world} ranks" if self.world > 1 else ""
        return f"{self.device.type}, {str(self.dtype).removeprefix('torch.')}{ranks}"

    def accelerate(self, network: nn.Module, passes: float = 0, compiles_on_cpu: bool = False) -> None:
        """Make `network` run in our precision and layout, in place, compiled if `passes` images will repay that.

        On a CPU, compiling gains nothing for most networks, so one that does gain says so.
        Copy a network before this, not after: the new forward stays bound to the original.
        """
        network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        forward = network.forward
        if self.compile == "true" or (self.compile == "auto" and self._repays_compiling(passes, compiles_on_cpu)):
            require(_has_compiler(), "compile=true needs a C++ compiler: install g++, or set compile=false")
            if self.compile == "auto":
                say("Compiling the network, which can take a minute or two. compile=false skips it.")
            torch._dynamo.config.suppress_errors = self.compile == "auto"  # a broken toolchain then runs eagerly
            torch._dynamo.config.recompile_limit = _MOST_COMPILATIONS
            forward = torch.compile(forward, dynamic=False)
        if self.dtype != torch.float32:  # outside the compiled code, which every network of a kind then shares
            forward = torch.autocast(self.device.type, self.dtype)(forward)
        network.forward = forward  # type: ignore[method-assign]

    def loss_scaler(self) -> torch.amp.GradScaler:
        """Small gradients vanish in float16 unless the loss is scaled up. In other types it does nothing."""
        return torch.amp.GradScaler(self.device.type, 2.0**12, enabled=self.dtype == torch.float16)

    def _repays_compiling(self, passes: float, on_cpu: bool) -> bool:
        threshold = {"cpu": 40_000 if on_cpu else None, "cuda": 2_000_000}.get(self.device.type)
        return bool(threshold and passes / self.world >= threshold and _has_compiler())

    def total(self, *values: float) -> list[float]:
        """Each value summed over the ranks. Every rank waits here for the others, and none for its device."""
        sums = torch.tensor(values, dtype=torch.float64)
        if self.world > 1:
            dist.all_reduce(sums, group=_hosts())
        return sums.tolist()

    def gather[Value](self, value: Value) -> list[Value] | None:
        """Every rank's value, on rank 0."""
        values = [value] * self.world if self.is_main else None
        dist.gather_object(value, values, group=_hosts(), group_dst=0)
        return values

    def on_main[Result](self, work: Callable[[], Result]) -> Result:
        """Run `work` on rank 0 alone. Every rank gets its result, or its error."""
        if self.world == 1:
            return work()
        outcome: list[Any] = [None]
        if self.is_main:
            try:
                outcome[0] = work()
            except (InputError, OSError) as error:
                outcome[0] = error
        dist.broadcast_object_list(outcome, group=_hosts())
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return outcome[0]


def choose_runtime(config: RuntimeConfig) -> Runtime:
    """One process, with nothing global touched."""
    device = _choose_device(config.device)
    named = {"bf16": torch.bfloat16, "float16": torch.float16, "float32": torch.float32}
    return Runtime(device, named.get(config.precision) or _fastest_dtype(device), config.compile)


def start_runtime(config: RuntimeConfig) -> Runtime:
    """For a command, which owns its process and may be one rank of several."""
    runtime = choose_runtime(config)
    _keep_freed_memory()
    if runtime.device.type == "cuda":
        torch.cuda.set_device(runtime.device)
        torch.backends.cudnn.allow_tf32 = False  # or float32 would keep ten bits from Ampere on
    if world_size() == 1:
        return runtime
    if not dist.is_initialized():  # a sweep runs several jobs in one process
        dist.init_process_group("nccl" if runtime.device.type == "cuda" else "gloo")
        atexit.register(dist.destroy_process_group)
        _hosts()
    return replace(runtime, rank=dist.get_rank(), world=dist.get_world_size())


@functools.cache
def _hosts() -> Any:
    """Where ranks wait for one that decodes, screens or lags. A dead rank closes its socket, so this needs no limit."""
    return dist.new_group(backend="gloo", timeout=timedelta(days=20))


@contextmanager
def own_precision() -> Iterator[None]:
    """Around what a caller's code runs: neither its autocast nor TF32 may change our numbers."""
    with ExitStack() as stack:
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        convolutions = torch.backends.cudnn.conv  # type: ignore[attr-defined]
        stack.callback(setattr, convolutions, "fp32_precision", convolutions.fp32_precision)
        convolutions.fp32_precision = "ieee"
        yield


def _has_compiler() -> bool:
    return bool(
        shutil.which(os.environ.get("CXX") or {"Linux": "g++", "Darwin": "clang++"}.get(platform.system(), "cl"))
    )


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, and every step then pays page faults to get them again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        for option in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(option, 2**30)


def _choose_device(name: str) -> torch.device:
    alone = world_size() == 1
    require(alone or name in ("auto", "cpu", "cuda"), f"device={name} cannot serve several ranks: use cpu or cuda")
    if name.startswith(("auto", "cuda")):
        fault = why_unusable()
        require(name == "auto" or not fault, f"device={name}: {fault}")
        if fault:
            note(f"running on the CPU: {fault}")
            name = "cpu"
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if alone and torch.backends.mps.is_available() else "cpu"
    device = torch.device(f"cuda:{0 if alone else os.environ['LOCAL_RANK']}" if name == "cuda" else name)
    if device.type == "cuda":
        count = torch.cuda.device_count()
        require(device.index < count, f"device={device} is not available: this machine has {count} CUDA devices")
    require(device.type != "mps" or torch.backends.mps.is_available(), "device=mps is not available on this machine")
    return device


def _fastest_dtype(device: torch.device) -> torch.dtype:
    """An emulated type is slower than float32, so only hardware support counts."""
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return torch.bfloat16 if major >= 8 else torch.float16 if major == 7 else torch.float32
    return torch.bfloat16 if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else torch.float32
