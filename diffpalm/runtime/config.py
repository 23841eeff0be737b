"""Settings of the device and of the training loop, free of torch so that commands can check them at once."""

import os
import re
from dataclasses import dataclass

from diffpalm.config import CommandConfig
from diffpalm.errors import require, require_choice, require_positive, require_range

# These change how fast a result arrives, not what it is, so a run may resume with other values.
SPEED_KEYS = frozenset({"out", "device", "precision", "compile", "save_minutes"})


def world_size() -> int:
    """How many ranks torchrun started: 1 without it."""
    return int(os.environ.get("WORLD_SIZE", 1))


def is_main_rank() -> bool:
    return os.environ.get("RANK", "0") == "0"


def require_one_process(command: str) -> None:
    require(world_size() == 1, f"{command} runs as one process: start it without torchrun")


@dataclass
class RuntimeConfig(CommandConfig):
    device: str
    precision: str
    compile: str

    def __post_init__(self) -> None:
        require(
            re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", self.device),
            f"device must be auto, cpu, cuda, cuda:N or mps; got {self.device!r}",
        )
        require_choice("precision", self.precision, ("auto", "bf16", "float16", "float32"))
        self.compile = self.compile.lower()
        require_choice("compile", self.compile, ("auto", "true", "false"))
        super().__post_init__()


@dataclass
class LoopConfig(RuntimeConfig):
    seed: int
    minutes: float | None
    batch_size: int
    micro_batch: int | None
    optimizer: str
    lr: float
    weight_decay: float
    warmup: float
    cooldown: float
    lr_drops: list[float]
    clip: float | None
    ema: float
    save_minutes: float

    def __post_init__(self) -> None:
        require_range("seed", self.seed, 0, 2**63 - 1)
        require_range("batch_size", self.batch_size, 1, 65_536)
        require_choice("optimizer", self.optimizer, ("adamw", "muon", "sgd"))
        for key in ("minutes", "micro_batch", "lr", "clip"):
            if getattr(self, key) is not None:
                require_positive(key, getattr(self, key))
        for key in ("weight_decay", "warmup", "cooldown", "ema"):
            require_range(key, getattr(self, key), 0, 1)
        for drop in self.lr_drops:
            require_range("lr_drops", drop, 0, 1)
        require_range("save_minutes", self.save_minutes, 0)
        super().__post_init__()
