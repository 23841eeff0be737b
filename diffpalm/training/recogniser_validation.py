"""A recogniser's held-out scores, and the thresholds that are stored with it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from diffpalm.data.datasets import evenly_spaced, places_in_class
from diffpalm.data.pair_lists import PairList
from diffpalm.errors import require
from diffpalm.evaluation.embedding import describe_images
from diffpalm.metrics.calibration import conservative_thresholds
from diffpalm.metrics.folds import fold_accuracy
from diffpalm.metrics.pairs import Pairs, cosine_pairs
from diffpalm.metrics.verification import TAR_KEYS, verify_pairs
from diffpalm.recognition.recogniser import Recogniser
from diffpalm.training.divergence import Probe
from diffpalm.training.early_stopping import EarlyStopping
from diffpalm.training.logger import Logger
from diffpalm.training.recogniser_task import RecogniserTask
from diffpalm.training.task import Validator

_FEWEST_PROBE_IMAGES = 20  # the EER of fewer moves by more than the slack on its own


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
            metrics = verify_pairs(pairs := self._held_out_pairs(network)).metrics
            results |= {f"held_out_{key}": metrics[key] for key in ("eer", *TAR_KEYS) if metrics[key] is not None}
            thresholds = conservative_thresholds(pairs)
        calibration = {"thresholds": thresholds, "palms": self._palms, "real": self.data.held_out_real}
        return results | {"calibration": calibration}

    def probe(self, network: Recogniser) -> list[Probe]:
        classes = self.data.classes
        repeated = np.flatnonzero(np.bincount(classes) > 1)
        chosen = np.isin(classes, repeated[evenly_spaced(len(repeated), 40)]) & (places_in_class(classes) < 5)
        if len(repeated) < 2 or chosen.sum() < _FEWEST_PROBE_IMAGES:
            return []
        pairs = cosine_pairs(describe_images(network, self.data.images[chosen])[0], classes[chosen])
        return [Probe("EER on its own training palms", verify_pairs(pairs).metrics["eer"], 0.1)]

    def score(self, network: Recogniser) -> float:
        accuracies = [
            fold_accuracy(each.scores(describe_images(network, pixels)[0]), each.same, each.folds)["accuracy"]
            for each, pixels in self.benchmarks
        ]
        return float(np.mean(accuracies)) if accuracies else -verify_pairs(self._held_out_pairs(network)).metrics["eer"]

    def _held_out_pairs(self, network: Recogniser) -> Pairs:
        embeddings = describe_images(network, self.data.held_out_images)[0]
        return cosine_pairs(embeddings, self.data.held_out_classes)
