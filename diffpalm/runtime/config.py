"""Settings of the device, free of torch so that commands can check them at once."""

import os
import re
import sys
from dataclasses import dataclass

from diffpalm.errors import require, require_choice

_OF_A_RANK = ("RANK", "LOCAL_RANK", "MASTER_ADDR", "MASTER_PORT")


def world_size() -> int:
    """How many ranks torchrun started: 1 without it."""
    size = os.environ.get("WORLD_SIZE") or "1"
    lacking = [name for name in _OF_A_RANK if size != "1" and not os.environ.get(name)]
    remedy = "start the command with torchrun, or unset WORLD_SIZE"
    require(size.isdecimal() and not lacking, f"WORLD_SIZE={size} is set without {', '.join(lacking)}: {remedy}")
    return int(size)


def is_main_rank() -> bool:
    return world_size() == 1 or os.environ["RANK"] == "0"


def say(*lines: object) -> None:
    """Print once, however many ranks there are."""
    if lines and is_main_rank():
        print(*lines, sep="\n", flush=True)


def note(text: str) -> None:
    if is_main_rank():
        print(f"note: {text}", file=sys.stderr)


def require_one_process(command: str) -> None:
    require(world_size() == 1, f"{command} runs as one process: start it without torchrun")


@dataclass
class RuntimeConfig:
    device: str
    precision: str
    compile: str

    def __post_init__(self) -> None:
        known = re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", self.device)
        require(known, f"device must be auto, cpu, cuda, cuda:N or mps; got {self.device!r}")
        require_choice("precision", self.precision, ("auto", "bf16", "float16", "float32"))
        self.compile = self.compile.lower()
        require_choice("compile", self.compile, ("auto", "true", "false"))
