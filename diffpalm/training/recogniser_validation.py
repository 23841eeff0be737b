"""A recogniser's held-out scores, and the thresholds that are stored with it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from diffpalm.data.pair_lists import PairList
from diffpalm.errors import require
from diffpalm.evaluation.embedding import describe_images
from diffpalm.metrics.folds import fold_accuracy
from diffpalm.metrics.pairs import cosine_pairs
from diffpalm.metrics.verification import TAR_KEYS, verify_pairs
from diffpalm.recognition.recogniser import Recogniser
from diffpalm.training.early_stopping import EarlyStopping
from diffpalm.training.logger import Logger
from diffpalm.training.recogniser_task import RecogniserTask
from diffpalm.training.task import Validator


class RecogniserValidator(Validator):
    def __init__(self, task: RecogniserTask, benchmarks: Sequence[PairList], trained_on_real: bool) -> None:
        """`trained_on_real`: real palms shaped these weights directly, and not only through a generator."""
        self.task, self.data, self.trained_on_real = task, task.batches.data, trained_on_real
        channels, size, _ = task.network.shape
        self.benchmarks = [(each, np.concatenate(list(each.palms.batches(size, channels)))) for each in benchmarks]
        self._palms = len(np.unique(self.data.held_out_classes))
        self._has_pairs = 2 <= self._palms < len(self.data.held_out_classes)
        if patience := task.batches.config.patience:
            require(benchmarks or self._has_pairs, "patience= needs pairs=, validation.data= or a larger held_out")
            self.early_stopping = EarlyStopping(math.ceil(task.batches.epoch_steps), patience)

    def validate(self, network: Recogniser, logger: Logger) -> dict[str, Any]:
        results: dict[str, Any] = {"train_accuracy": float(self.task.accuracy), "trained_on_real": self.trained_on_real}
        if self.benchmarks:
            results["pairs_accuracy"] = self.score(network)
        thresholds = {}
        if self._has_pairs:
            metrics = self._held_out_metrics(network)
            results |= {f"held_out_{key}": metrics[key] for key in ("eer", *TAR_KEYS) if metrics[key] is not None}
            thresholds = {key: metrics["thresholds"][key] for key in TAR_KEYS if metrics[key] is not None}
        calibration = {"thresholds": thresholds, "palms": self._palms, "real": self.data.held_out_real}
        return results | {"calibration": calibration}

    def score(self, network: Recogniser) -> float:
        accuracies = [
            fold_accuracy(each.scores(describe_images(network, pixels)[0]), each.same, each.folds)["accuracy"]
            for each, pixels in self.benchmarks
        ]
        return float(np.mean(accuracies)) if accuracies else -self._held_out_metrics(network)["eer"]

    def _held_out_metrics(self, network: Recogniser) -> dict[str, Any]:
        embeddings = describe_images(network, self.data.held_out_images)[0]
        return verify_pairs(cosine_pairs(embeddings, self.data.held_out_classes)).metrics
