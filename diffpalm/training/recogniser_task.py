"""Recogniser training (§4.1): the margin loss, with the quality head's and the aligner's beside it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from diffpalm.pixels import send, to_neg1_pos1
from diffpalm.recognition.augmentation import augment
from diffpalm.recognition.margins import MarginClassifier, quality_loss
from diffpalm.recognition.orientation import orient_each
from diffpalm.recognition.recogniser import Recogniser
from diffpalm.training.closed_form import fit_whitening
from diffpalm.training.divergence import require_learning
from diffpalm.training.recogniser_batches import RecogniserBatch, RecogniserBatches
from diffpalm.training.task import Task

_ALIGNING_STRIDE = 3  # a third of each batch also trains the aligner


class RecogniserTask(Task):
    network: Recogniser
    accuracy: Tensor
    reads_ahead = True

    def __init__(self, network: Recogniser, batches: RecogniserBatches) -> None:
        super().__init__()
        self.network, self.batches, config = network, batches, batches.config
        self.classifier = MarginClassifier(batches.classes, *network.part_shape, config.loss, config.logit_scale)
        self.register_buffer("accuracy", torch.zeros(()))  # a buffer, so that checkpoints carry it
        self.replays = not config.augment.rand_ops  # RandAugment runs other kernels for each batch

    def make_batch(self, step: int, rows: slice) -> RecogniserBatch:
        return self.batches(step, rows)

    def check(self, step: int, progress: float) -> None:
        require_learning(self.accuracy, step, progress, self.batches.loop.batch_size, self.batches.classes)

    def forward(self, batch: Sequence[Tensor], progress: Tensor) -> Tensor:
        network, config, given = self.network, self.batches.config, RecogniserBatch(*batch)
        pixels, orientations, labels, among = (
            send(each, self.accuracy.device)
            for each in (given.pixels, given.orientations, given.labels, given.sampled_classes)
        )
        # The aligner knows only palms with the fingers up, so they are mirrored before it, and rotated after.
        mirrors, hands = orientations % 2, min(2, config.orientations)
        upright = to_neg1_pos1(orient_each(pixels, mirrors, hands))
        images = augment(network.aligned(upright), given.draws, config.augment)  # or aligning would undo the moves
        if config.orientations > 2:
            images = orient_each(images, orientations - mirrors, config.orientations)
        embeddings, quality = network(images)
        margin = (
            config.margin * (progress / config.margin_warmup).clamp_max(1) if config.margin_warmup else config.margin
        )
        loss, accuracy, certainty = self.classifier(embeddings, labels, margin, among if len(among) else None)
        self.accuracy.lerp_(accuracy, 0.05)
        if network.aligner and not network.aligner.frozen:
            some = upright[::_ALIGNING_STRIDE]  # their own mates: another sample would lie elsewhere
            loss = loss + network.aligner.loss(some, some)
        return loss + quality_loss(quality, certainty) if network.quality else loss

    def sampling_classifier(self) -> MarginClassifier | None:
        return self.classifier if self.batches.compared < self.batches.classes else None

    def finalise(self, network: Recogniser) -> None:
        fit_whitening(network, self.batches)
