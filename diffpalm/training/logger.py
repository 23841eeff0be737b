"""A run's progress bar and TensorBoard log. Only rank 0 writes."""

from pathlib import Path

import numpy as np
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from diffpalm.artifacts.output import LOGS
from diffpalm.runtime.config import is_main_rank


class Logger:
    def __init__(self, folder: Path, step: int, steps: int | None) -> None:
        self.step = step
        # On a resume, TensorBoard drops what a killed run logged after its last checkpoint.
        self._writer = SummaryWriter(folder / LOGS, purge_step=step + 1) if is_main_rank() else None
        self._bar = tqdm(None, "Training", steps, initial=step, unit="step", disable=not self._writer, mininterval=1)
        self._scores: dict[str, float] = {}

    def training(self, step: int, progress: float, loss: float, lr: float) -> None:
        self._bar.set_postfix({"done": f"{progress:.0%}", "loss": loss, **self._scores}, refresh=False)
        self._bar.update(step - self.step)
        self.step = step
        self._scalars("train", {"loss": loss, "lr": lr})

    def validation(self, scores: dict[str, float]) -> None:
        self._scores = scores
        self._scalars("validation", scores)

    def image(self, title: str, pixels: np.ndarray) -> None:
        if self._writer:
            self._writer.add_image(title, pixels, self.step)

    def close(self) -> None:
        self._bar.close()
        if self._writer:
            self._writer.close()

    def _scalars(self, section: str, values: dict[str, float]) -> None:
        for name, value in values.items() if self._writer else ():
            self._writer.add_scalar(f"{section}/{name}", value, self.step)  # type: ignore[union-attr]
