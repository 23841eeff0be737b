"""Recogniser training (§4.1), as a task for the shared loop."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from diffpalm.config import RECOGNISER_FILE
from diffpalm.data.datasets import places_in_class
from diffpalm.data.pair_lists import PairList
from diffpalm.data.pixels import to_unit
from diffpalm.errors import InputError, require
from diffpalm.metrics.folds import fold_accuracy
from diffpalm.metrics.pairs import cosine_pairs
from diffpalm.metrics.verification import TAR_KEYS, verify_pairs
from diffpalm.recognition.augmentation import augment, draws_needed
from diffpalm.recognition.config import MarginConfig
from diffpalm.recognition.margins import MarginClassifier, quality_loss, sample_classes
from diffpalm.recognition.orientation import MIRROR, orient
from diffpalm.recognition.recogniser import Recogniser
from diffpalm.runtime.early_stopping import EarlyStopping
from diffpalm.runtime.loop import Task
from diffpalm.runtime.seeding import torch_stream
from diffpalm.stages.embedding import embed_images, embed_palms
from diffpalm.stages.models import Stored, save_model
from diffpalm.stages.training_data import TrainingData, batch_indices, mates_in_class, spread

# A healthy run tells most of its training palms apart long before these are reached.
_COLLAPSE_STEPS = 200
_COLLAPSE_VISITS = 30
_WHITENING_IMAGES = 6000
_ALIGNING_STRIDE = 3  # a third of each batch also trains the aligner
_MOST_CLASSES = 2_000_000


class ClassificationTask(Task):
    compiles_well_on_cpu = False  # convolutions and batch norm are as fast without
    network: Recogniser
    accuracy: Tensor
    thresholds: Tensor

    def __init__(
        self,
        start: Stored[Recogniser],
        data: TrainingData,
        config: MarginConfig,
        batch_size: int,
        seed: int,
        folder: Path,
        benchmarks: Sequence[PairList] = (),
    ) -> None:
        super().__init__()
        self.network, self.lineage = start.network, start.lineage | data.lineage
        if self.network.whitening is not None:
            self.network.whitening.reset()  # one fitted before fine-tuning would not suit the new weights
        # Fine-tuning leaves the aligner alone: real photos of a palm do not line up, as its loss assumes.
        self.keeps_aligner = bool(start.training)
        if self.network.aligner and self.keeps_aligner:
            self.network.aligner.requires_grad_(False)
        self.data, self.config, self.batch_size, self.seed, self.folder = data, config, batch_size, seed, folder
        # Whether real palms shaped these weights directly, and not only through a generator.
        self.trained_on_real = data.real or start.training.get("trained_on_real", False)
        self.identities = int(data.classes.max()) + 1
        require(self.identities >= 2, "data= has one identity to train on, and a recogniser needs at least two")
        self.classes = self.identities * config.orientations
        require(self.classes <= _MOST_CLASSES, f"data= and orientations= make more than {_MOST_CLASSES:,} classes")
        self.mates = mates_in_class(data.classes, seed)
        self.classifier = MarginClassifier(self.classes, *self.network.part_shape, config.loss, config.logit_scale)
        self.epoch_steps, self.benchmarks = len(data.images) * config.orientations / batch_size, benchmarks
        if config.patience:
            require(benchmarks or self._can_validate, "patience= needs pairs=, validation.data= or a larger held_out")
            self.early_stopping = EarlyStopping(math.ceil(self.epoch_steps), config.patience)
        # Buffers, so that checkpoints carry them.
        self.register_buffer("accuracy", torch.zeros(()))
        self.register_buffer("thresholds", torch.full((len(TAR_KEYS),), torch.nan))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.network.aligner and self.keeps_aligner:
            self.network.aligner.eval()
        return self

    def heavy_parts(self, network: Any) -> list[Any]:
        return network.heavy_parts()

    @torch.no_grad()
    def imprint(self) -> None:
        """Start each centre at its class's mean embedding, so that fine-tuning does not begin by unlearning."""
        centres = torch.zeros_like(self.classifier.centres)
        first_few = np.flatnonzero(places_in_class(self.data.classes) < 4)
        self.network.eval()
        for start in range(0, len(first_few), 64):
            for orientation in range(self.config.orientations):
                indices = first_few[start : start + 64] + orientation * len(self.data.images)
                embeddings, _ = self._embed(self._upright(indices), indices)
                centres.index_add_(0, self._labels(indices).to(centres.device), embeddings)
        self.train()
        self.classifier.centres.copy_(F.normalize(centres, dim=-1))

    def forward(self, step: int, rows: slice, progress: float) -> Tensor:
        config, device = self.config, self.accuracy.device
        self._require_learning(step, progress)
        indices = batch_indices(len(self.data.images) * config.orientations, self.batch_size, step, self.seed)
        stream = torch_stream(self.seed, step, 1)
        draws = torch.rand(self.batch_size, draws_needed(config.augment), generator=stream)
        among = None
        if self.classes > config.sampled_classes:
            among = sample_classes(self._labels(indices), self.classes, config.sampled_classes, stream).to(device)
        images, labels = self._upright(indices[rows]), self._labels(indices[rows])
        margin = config.margin * min(1.0, progress / config.margin_warmup if config.margin_warmup else 1.0)
        embeddings, quality = self._embed(augment(images, draws[rows], config.augment), indices[rows])
        loss, accuracy, certainty = self.classifier(embeddings, labels.to(device), margin, among)
        self.accuracy.lerp_(accuracy, 0.05)
        if self.network.aligner and not self.keeps_aligner:
            orientation, image = np.divmod(indices[rows][::_ALIGNING_STRIDE], len(self.data.images))
            mates = self._upright(self.mates[image] + orientation * len(self.data.images))
            loss = loss + self.network.aligner.loss(images[::_ALIGNING_STRIDE], mates)
        return loss + quality_loss(quality, certainty) if self.network.quality else loss

    def review(self, average: Any, step: int, progress: float, writer: SummaryWriter) -> dict[str, float]:
        if progress == 1 and average.whitening is not None:
            self._fit_whitening(average)
        scores = {"train_accuracy": float(self.accuracy)}
        if self.benchmarks:
            scores["pairs_accuracy"] = self.validation_score(average)
        if not self._can_validate:
            return scores
        metrics = self._validate(average)
        thresholds = [metrics["thresholds"][key] for key in TAR_KEYS]
        self.thresholds.copy_(torch.tensor([torch.nan if value is None else value for value in thresholds]))
        return scores | {f"held_out_{key}": metrics[key] for key in ("eer", *TAR_KEYS) if metrics[key] is not None}

    def validation_score(self, average: Any) -> float:
        accuracies = [
            fold_accuracy(each.scores(embed_palms(average, each.palms)), each.same, each.folds)["accuracy"]
            for each in self.benchmarks
        ]
        return float(np.mean(accuracies)) if accuracies else -self._validate(average)["eer"]

    def keep(self, average: Any, summary: dict[str, Any]) -> None:
        thresholds = {
            key: value for key, value in zip(TAR_KEYS, self.thresholds.tolist(), strict=True) if np.isfinite(value)
        }
        calibration = {
            "thresholds": thresholds,
            "palms": len(np.unique(self.data.held_out_classes)),
            "real": self.data.held_out_real,
        }
        save_model(
            self.folder / RECOGNISER_FILE,
            Stored(
                average, self.lineage, summary | {"calibration": calibration, "trained_on_real": self.trained_on_real}
            ),
        )

    @property
    def _can_validate(self) -> bool:
        return 2 <= len(np.unique(self.data.held_out_classes)) < len(self.data.held_out_classes)

    def _validate(self, average: Any) -> dict[str, Any]:
        images = self.data.held_out_images
        return verify_pairs(
            cosine_pairs(embed_images(average, [images], len(images)), self.data.held_out_classes)
        ).metrics

    def _fit_whitening(self, average: Any) -> None:
        """On training palms only, spread over all identities and both hands."""
        order = np.argsort(self.data.classes, kind="stable")
        chosen = order[spread(len(order), _WHITENING_IMAGES)]
        pixels = self.data.images[chosen]
        if self.config.orientations > 1:
            pixels[1::2] = pixels[1::2, ..., ::-1]
        average.whitening.reset()
        embeddings = torch.from_numpy(embed_images(average, [pixels], len(pixels)))
        average.whitening.fit(embeddings, len(np.unique(self.data.classes[chosen])))

    def _labels(self, indices: np.ndarray) -> Tensor:
        """Index i is image i mod N in orientation i div N."""
        orientation, image = np.divmod(indices, len(self.data.images))
        return torch.from_numpy(self.data.classes[image] + orientation * self.identities)

    def _upright(self, indices: np.ndarray) -> Tensor:
        """Mirrored but not yet turned, because the aligner knows both hands only with the fingers up."""
        orientation, image = np.divmod(indices, len(self.data.images))
        pixels = torch.from_numpy(self.data.images[image]).to(self.accuracy.device)
        return to_unit(orient(pixels, torch.from_numpy(orientation & MIRROR)), pixels.device)

    def _embed(self, upright: Tensor, indices: np.ndarray) -> tuple[Tensor, Tensor]:
        turns = torch.from_numpy((indices // len(self.data.images)) & ~MIRROR)
        return self.network(orient(self.network.aligned(upright), turns))

    def _require_learning(self, step: int, progress: float) -> None:
        overdue = (
            progress >= 0.5 and step >= _COLLAPSE_STEPS and step * self.batch_size >= _COLLAPSE_VISITS * self.classes
        )
        if overdue and self.accuracy < 0.05 + 1 / self.classes:
            raise InputError(
                f"training has collapsed: at step {step} it names only {self.accuracy:.1%} of its own training palms. "
                "Raise margin_warmup, or lower margin, lr or augment, and check that the labels are right"
            )
