"""The one training loop: DDP, accumulation, weight averaging, checkpoints and exact resume."""

import math
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from threading import Event, current_thread, main_thread
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from diffpalm.errors import InputError, require
from diffpalm.runtime.config import LoopConfig
from diffpalm.runtime.device import Runtime
from diffpalm.runtime.early_stopping import EarlyStopping
from diffpalm.runtime.files import atomic, check_stamp, stamped
from diffpalm.runtime.optimisers import WeightAverage, build_optimisers, learning_rate
from diffpalm.runtime.output import LOGS
from diffpalm.runtime.seeding import derive_seed
from diffpalm.runtime.weights import load_pickled

CHECKPOINT = "checkpoint.pt"


class Task(nn.Module):
    """What to train. A batch must be a function of the step alone: that is what makes resuming exact."""

    network: nn.Module  # the part that is averaged and kept
    compiles_well_on_cpu = True
    early_stopping: EarlyStopping | None = None

    def forward(self, step: int, rows: slice, progress: float) -> Tensor:
        """The mean loss on these rows of this step's global batch."""
        raise NotImplementedError

    def heavy_parts(self, network: nn.Module) -> list[nn.Module]:
        """The modules that may run in low precision, compiled."""
        return [network]

    def review(self, average: nn.Module, step: int, progress: float, writer: SummaryWriter) -> dict[str, float]:
        """Score the averaged network on held-out data. Runs on rank 0, before each checkpoint."""
        raise NotImplementedError

    def validation_score(self, average: nn.Module) -> float:
        """What early stopping watches; higher is better. Runs on rank 0, after each epoch."""
        raise NotImplementedError

    def keep(self, average: nn.Module, summary: dict[str, Any]) -> None:
        """Store the averaged network. Runs on rank 0, after each checkpoint."""
        raise NotImplementedError


class Trainer:
    def __init__(self, task: Task, config: LoopConfig, steps: int, runtime: Runtime, folder: Path) -> None:
        require(config.batch_size >= runtime.world, f"batch_size must be at least the {runtime.world} ranks")
        self.task, self.config, self.steps, self.runtime, self.folder = task, config, steps, runtime, folder
        self.step, self.seconds, self.converged = 0, 0.0, False
        self.scores: dict[str, float] = {}

        task.to(runtime.device).train()
        self.average = WeightAverage(task.network, config.ema)
        for averaged, trained in zip(
            task.heavy_parts(self.average.network), task.heavy_parts(task.network), strict=True
        ):
            runtime.accelerate(averaged)
            runtime.accelerate(trained, self._expected_passes())
        self.optimisers = build_optimisers(task, config, runtime.dtype)
        self.scaler = runtime.loss_scaler()
        if (folder / CHECKPOINT).exists():
            self._resume()
        self.parallel = DistributedDataParallel(task) if runtime.world > 1 else task

    @property
    def progress(self) -> float:
        minutes = self.config.minutes
        return 1.0 if self.converged else min(self.seconds / 60 / minutes if minutes else self.step / self.steps, 1.0)

    def run(self) -> dict[str, Any]:
        """Train to the end of the budget, and return the final step, time and held-out scores."""
        runtime = self.runtime
        # On a resume, TensorBoard drops what a killed run logged after its last checkpoint.
        writer = SummaryWriter(self.folder / LOGS, purge_step=self.step + 1) if runtime.is_main else None
        total = None if self.config.minutes else self.steps
        bar = tqdm(
            desc="Training", total=total, initial=self.step, unit="step", disable=not runtime.is_main, mininterval=1
        )
        saved_at, started = self.seconds, time.monotonic() - self.seconds
        with writer or nullcontext(), bar, _deferred_stop() as stop_requested:
            while self.progress < 1:
                loss = self._gradients()
                norm = nn.utils.clip_grad_norm_(self.task.parameters(), self.config.clip or math.inf)
                clock = time.monotonic() - started if runtime.is_main else 0.0
                mean_loss, total_norm, seconds, stopping = runtime.total(loss, norm, clock, stop_requested.is_set())
                overflowed = self.scaler.get_scale() > 1 and not math.isfinite(total_norm)  # the scale will fall
                self._require_finite(mean_loss, 0 if overflowed else total_norm)
                rate = self._update(skip=overflowed)
                self.step, self.seconds = self.step + 1, seconds
                bar.set_postfix({"done": f"{self.progress:.0%}", "loss": mean_loss, **self.scores}, refresh=False)
                bar.update()
                if writer:
                    writer.add_scalar("train/loss", mean_loss, self.step)
                    writer.add_scalar("train/lr", rate, self.step)
                if (early := self.task.early_stopping) and (self.step % early.epoch_steps == 0 or self.progress == 1):
                    self.converged = runtime.on_main(self._has_converged)
                if stopping or self.progress == 1 or seconds - saved_at >= 60 * self.config.save_minutes:
                    self.scores = runtime.on_main(lambda: self._save(writer))
                    saved_at = seconds
                if stopping and self.progress < 1:
                    raise KeyboardInterrupt
        # A run killed between its last checkpoint and its weights still ends with them.
        runtime.on_main(lambda: self.task.keep(self.average.network, self._summary()))
        return self._summary()

    @torch.no_grad()
    def _has_converged(self) -> bool:
        assert self.task.early_stopping
        average = self.average.network
        return self.task.early_stopping.observe(self.task.validation_score(average), average, last=self.progress == 1)

    def _expected_passes(self) -> float:
        """The job's size in forward passes. A training step costs about three."""
        if self.runtime.device.type == "cpu" and not self.task.compiles_well_on_cpu:
            return 0
        if self.config.minutes:
            return math.inf if self.config.minutes >= 10 else 0
        return 3 * self.steps * self.config.batch_size

    def _gradients(self) -> Tensor:
        """Accumulate this rank's share of the global batch, and return its share of the loss."""
        config, runtime = self.config, self.runtime
        first, last = (config.batch_size * rank // runtime.world for rank in (runtime.rank, runtime.rank + 1))
        torch.manual_seed(derive_seed(config.seed, self.step, runtime.rank))  # for dropout
        total = torch.zeros((), device=runtime.device)
        chunk = config.micro_batch or last - first
        for start in range(first, last, chunk):
            stop = min(start + chunk, last)
            with self.parallel.no_sync() if runtime.world > 1 and stop < last else nullcontext():  # type: ignore[operator]
                loss = self.parallel(self.step, slice(start, stop), self.progress) * (stop - start) / config.batch_size
                self.scaler.scale(loss * runtime.world).backward()  # DDP averages over ranks
            total += loss.detach()
        for optimiser in self.optimisers:
            self.scaler.unscale_(optimiser)
        return total

    def _update(self, skip: bool) -> float:
        rate = learning_rate(self.config, self.progress)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate
            if not skip:
                optimiser.step()
            optimiser.zero_grad()
        self.scaler.update()
        self.average.update(self.task.network, self.step)
        return rate

    def _require_finite(self, *values: float) -> None:
        if not all(map(math.isfinite, values)):
            kept = f"{self.folder / CHECKPOINT} is the last good state" if (self.folder / CHECKPOINT).exists() else None
            raise InputError(
                f"the loss is not finite at step {self.step + 1}: lower lr ({kept or 'nothing was saved'})"
            )

    def _summary(self) -> dict[str, Any]:
        return {"steps": self.step, "minutes": round(self.seconds / 60, 2), "progress": self.progress, **self.scores}

    def _save(self, writer: Any) -> dict[str, float]:
        with torch.no_grad():
            self.scores = self.task.review(self.average.network, self.step, self.progress, writer)
            self._require_finite(*self.scores.values(), float(nn.utils.get_total_norm(self.task.parameters())))
        for name, score in self.scores.items():
            writer.add_scalar(f"review/{name}", score, self.step)
        state = stamped(
            "checkpoint",
            step=self.step,
            seconds=self.seconds,
            scores=self.scores,
            scaler=self.scaler.state_dict(),
            converged=self.converged,
            early_stopping=self.task.early_stopping and vars(self.task.early_stopping),
            task=self.task.state_dict(),
            average=self.average.network.state_dict(),
            optimisers=[optimiser.state_dict() for optimiser in self.optimisers],
        )
        with atomic(self.folder / CHECKPOINT) as partial, partial.open("wb") as file:
            torch.save(state, file)
        self.task.keep(self.average.network, self._summary())
        return self.scores

    def _resume(self) -> None:
        path = self.folder / CHECKPOINT
        state = check_stamp(load_pickled(path, "checkpoint"), "checkpoint", path)
        self.step, self.seconds, self.scores = state["step"], state["seconds"], state["scores"]
        if self.task.early_stopping:
            self.converged, self.task.early_stopping = state["converged"], EarlyStopping(**state["early_stopping"])
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        self.task.load_state_dict(state["task"])
        self.average.network.load_state_dict(state["average"])
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self.runtime.say(f"Resuming from step {self.step}")


@contextmanager
def _deferred_stop() -> Iterator[Event]:
    """Turn the first Ctrl-C or SIGTERM into a request, so that the step ends and is saved. A second acts at once."""
    requested = Event()
    numbers = (signal.SIGINT, signal.SIGTERM) if current_thread() is main_thread() else ()

    def handle(number: int, frame: object) -> None:
        requested.set()
        signal.signal(number, previous[number])

    previous: dict[int, Any] = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
