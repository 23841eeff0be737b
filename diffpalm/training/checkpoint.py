"""All that a run needs to resume exactly."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from diffpalm.artifacts.files import atomic
from diffpalm.artifacts.records import Kind, migrate, stamped
from diffpalm.artifacts.weights import load_pickled
from diffpalm.training.early_stopping import EarlyStopping


@dataclass
class TrainingState:
    task: nn.Module
    average: nn.Module
    optimisers: list[torch.optim.Optimizer]
    scaler: torch.amp.GradScaler
    early_stopping: EarlyStopping | None
    step: int = 0
    seconds: float = 0.0
    converged: bool = False

    def save(self, path: Path) -> None:
        record = stamped(Kind.CHECKPOINT, step=self.step, seconds=self.seconds, converged=self.converged)
        record |= {name: getattr(self, name).state_dict() for name in ("task", "average", "scaler")}
        record["optimisers"] = [optimiser.state_dict() for optimiser in self.optimisers]
        record["early_stopping"] = self.early_stopping and vars(self.early_stopping)
        with atomic(path) as partial, partial.open("wb") as file:
            torch.save(record, file)

    def load(self, path: Path) -> None:
        record = migrate(load_pickled(path, Kind.CHECKPOINT), Kind.CHECKPOINT, path)
        self.step, self.seconds, self.converged = record["step"], record["seconds"], record["converged"]
        for name in filter(record.get, ("task", "average", "scaler")):  # the scaler has state only in float16
            getattr(self, name).load_state_dict(record[name])
        for optimiser, saved in zip(self.optimisers, record["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        if self.early_stopping:
            vars(self.early_stopping).update(record["early_stopping"])
