"""The one training loop: DDP, accumulation, EMA, and when to validate and save."""

import functools
import itertools
import math
import time
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from diffpalm.artifacts.lineage import Lineage
from diffpalm.artifacts.models import Stored, save_model
from diffpalm.artifacts.paths import CHECKPOINT
from diffpalm.errors import InputError, require
from diffpalm.runtime.config import say
from diffpalm.runtime.device import Runtime
from diffpalm.runtime.graphs import GraphedGradients
from diffpalm.runtime.seeding import derive_seed
from diffpalm.runtime.signals import deferred_stop
from diffpalm.training.checkpoint import TrainingState
from diffpalm.training.config import LoopConfig
from diffpalm.training.divergence import FEWEST_STEPS, require_no_worse
from diffpalm.training.early_stopping import EarlyStopping
from diffpalm.training.ema import EMA
from diffpalm.training.feeding import passes_of, step_batches
from diffpalm.training.logger import Logger
from diffpalm.training.optimisers import build_optimisers, learning_rate
from diffpalm.training.ranks import ShardedCentres, distribute
from diffpalm.training.task import Task, Validator

_LOG_STEPS = 25  # on a GPU, which the host waits for only when it logs


class Trainer:
    def __init__(self, task: Task, validator: Validator, config: LoopConfig, steps: int, runtime: Runtime) -> None:
        require(config.batch_size >= runtime.world, f"batch_size must be at least the {runtime.world} ranks")
        self.task, self.validator, self.config, self.steps, self.runtime = task, validator, config, steps, runtime
        task.to(runtime.device).train()
        torch.backends.cudnn.benchmark = True  # the shapes of a step never change
        self.ema = EMA(task.network, config.ema)
        # A training step costs about three forward passes.
        passes = (math.inf if config.minutes >= 10 else 0) if config.minutes else 3 * steps * config.batch_size
        for averaged, trained in zip(self.ema.network.heavy_parts(), task.network.heavy_parts(), strict=True):
            replace(runtime, compile="false").accelerate(averaged)  # it runs too seldom to repay compiling
            runtime.accelerate(trained, passes, task.compiles_on_cpu)
        optimisers = build_optimisers(task, config, runtime.dtype)
        self.state = TrainingState(task, self.ema.network, optimisers, runtime.loss_scaler(), validator.early_stopping)
        first, last = (config.batch_size * rank // runtime.world for rank in (runtime.rank, runtime.rank + 1))
        self._passes = list(itertools.starmap(slice, passes_of(first, last, config.micro_batch)))
        self._replays = task.replays and runtime.replays and not config.micro_batch
        self._graph: GraphedGradients | None = None
        self._shards: ShardedCentres | None = None

    @property
    def progress(self) -> float:
        minutes, state = self.config.minutes, self.state
        spent = state.seconds / 60 / minutes if minutes else state.step / self.steps
        return 1.0 if state.converged else min(spent, 1.0)

    def run(self, weights: Path, lineage: Lineage) -> dict[str, Any]:
        """Train to the end of the budget, beside `weights`. Return the final step, time and held-out scores."""
        config, runtime, state = self.config, self.runtime, self.state
        self._checkpoint = weights.with_name(CHECKPOINT)
        self._start = runtime.on_main(lambda: self.validator.probe(self.ema.network))
        if self._checkpoint.exists():
            state.load(self._checkpoint)
            say(f"Resuming from step {state.step}")
        if runtime.world > 1 and (classifier := self.task.sampling_classifier()):
            self._shards = ShardedCentres(classifier, state.optimisers, runtime)
        model = distribute(self.task, self._shards) if runtime.world > 1 else self.task
        logger = Logger(weights.parent, state.step, None if config.minutes else self.steps)
        save = functools.partial(self._save_on_main, weights, lineage, logger)
        saved_at, started, unlogged = state.seconds, None, []
        log_steps = 1 if runtime.device.type == "cpu" else _LOG_STEPS
        feed = step_batches(self.task, self._passes, state.step, self.task.reads_ahead and runtime.device.type != "cpu")
        with closing(logger), closing(feed), deferred_stop() as stop_requested:
            while self.progress < 1:
                self.task.check(state.step, self.progress)
                batches = next(feed)
                loss = self._replayed_gradients(*batches) if self._replays else self._gradients(model, batches)
                started = started or time.monotonic() - state.seconds  # compiling is not taken out of minutes=
                norm = self._clip()
                overflowed = state.scaler.get_scale() > 1 and not norm.isfinite()  # float16's scale will fall
                unlogged.append(torch.stack([loss, torch.zeros_like(norm) if overflowed else norm]))
                rate = self._update(skip=overflowed)
                clock = time.monotonic() - started if runtime.is_main else 0.0
                seconds, stopping = runtime.total(clock, stop_requested.is_set())
                state.step, state.seconds = state.step + 1, seconds
                saving = stopping or seconds - saved_at >= 60 * config.save_minutes
                early = state.early_stopping
                validating = early and (state.step % early.epoch_steps == 0 or self.progress == 1)
                if saving or validating or self.progress == 1 or len(unlogged) == log_steps:
                    logger.training(state.step, self.progress, self._mean_loss(unlogged), rate)
                    unlogged.clear()
                if early and validating:
                    state.converged = runtime.on_main(functools.partial(self._has_converged, early))
                if self.progress < 1 and saving:
                    save()
                    saved_at = seconds
                    if stopping:
                        raise KeyboardInterrupt
            return save()

    def _mean_loss(self, steps: list[Tensor]) -> float:
        """Of the last steps, each with its loss and its gradient's norm, which must be finite."""
        totals = self.runtime.total(*torch.stack(steps).flatten().tolist())
        for step, values in enumerate(itertools.batched(totals, 2), self.state.step - len(steps) + 1):
            self._require_finite(step, *values)
        return sum(totals[::2]) / len(steps)

    @torch.no_grad()
    def _has_converged(self, early: EarlyStopping) -> bool:
        return early.observe(self.validator.score(self.ema.network), self.ema.network, last=self.progress == 1)

    def _replayed_gradients(self, batch: Sequence[Tensor]) -> Tensor:
        task, inputs = self.task, [*batch, torch.tensor(self.progress)]
        if self._graph is None:
            self._graph = GraphedGradients(
                lambda x: task(x[:-1], x[-1]), task.parameters(), inputs, self.runtime.device
            )
        torch.manual_seed(derive_seed(self.config.seed, self.state.step, 0))
        return self._graph(inputs)

    def _gradients(self, model: Any, batches: Sequence[Any]) -> Tensor:
        """Accumulate this rank's share of the global batch, and return its share of the loss."""
        config, runtime, state = self.config, self.runtime, self.state
        total = torch.zeros((), device=runtime.device)
        if self._shards:
            self._shards.gather(batches[0].sampled_classes)
        for rows, batch in zip(self._passes, batches, strict=True):
            torch.manual_seed(derive_seed(config.seed, state.step, rows.start))  # for dropout and pixel noise
            with model.no_sync() if runtime.world > 1 and rows != self._passes[-1] else nullcontext():
                loss = model(batch, torch.tensor(self.progress)) * (rows.stop - rows.start) / config.batch_size
                state.scaler.scale(loss * runtime.world).backward()  # DDP averages over ranks
            total += loss.detach()
        for optimiser in state.optimisers:
            state.scaler.unscale_(optimiser)
        return total

    def _clip(self) -> Tensor:
        """Return the gradient's norm."""
        gathered = [self._shards.average_gradient(self.state.scaler.get_scale())] if self._shards else []
        norm = nn.utils.clip_grad_norm_([*self.task.parameters(), *gathered], self.config.clip or math.inf)
        if self._shards:
            self._shards.scatter_gradient()
        return norm

    def _update(self, skip: bool) -> float:
        rate = learning_rate(self.config, self.progress)
        for optimiser in self.state.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate
            if not skip:
                optimiser.step()
            optimiser.zero_grad()
        self.state.scaler.update()
        self.ema.update(self.task.network, self.state.step)
        return rate

    def _require_finite(self, step: int, *values: float) -> None:
        if not all(map(math.isfinite, values)):
            kept = f"{self._checkpoint} is the last good state" if self._checkpoint.exists() else "nothing was saved"
            raise InputError(f"the loss is not finite at step {step}: lower lr ({kept})")

    def _save_on_main(self, weights: Path, lineage: Lineage, logger: Logger) -> dict[str, Any]:
        with self._shards.whole() if self._shards else nullcontext():
            return self.runtime.on_main(lambda: self._save(weights, lineage, logger))

    @torch.no_grad()
    def _save(self, weights: Path, lineage: Lineage, logger: Logger) -> dict[str, Any]:
        if self.progress == 1:
            self.task.finalise(self.ema.network)
        results = self.validator.validate(self.ema.network, logger)
        logger.validation(scores := {key: value for key, value in results.items() if isinstance(value, float)})
        size = float(nn.utils.get_total_norm(self.task.parameters()))
        self._require_finite(self.state.step, size, *scores.values())
        self.state.save(self._checkpoint)
        summary = {"steps": self.state.step, "minutes": round(self.state.seconds / 60, 2), "progress": self.progress}
        if self.progress == 1 and self.state.step >= FEWEST_STEPS:
            try:
                require_no_worse(self._start, self.validator.probe(self.ema.network))
            except InputError:
                weights.unlink(missing_ok=True)  # those of an earlier checkpoint
                raise
        save_model(weights, Stored(self.ema.network, lineage, summary | results))
        return summary | scores
