"""Recogniser training (§4.1): the margin loss, with the quality head's and the aligner's beside it."""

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


class RecogniserTask(Task):
    network: Recogniser
    accuracy: Tensor

    def __init__(self, network: Recogniser, batches: RecogniserBatches) -> None:
        super().__init__()
        self.network, self.batches, config = network, batches, batches.config
        self.classifier = MarginClassifier(batches.classes, *network.part_shape, config.loss, config.logit_scale)
        self.register_buffer("accuracy", torch.zeros(()))  # a buffer, so that checkpoints carry it

    def make_batch(self, step: int, rows: slice) -> RecogniserBatch:
        return self.batches(step, rows)

    def forward(self, batch: RecogniserBatch, progress: float) -> Tensor:
        network, config, device = self.network, self.batches.config, self.accuracy.device
        require_learning(self.accuracy, batch.step, progress, self.batches.loop.batch_size, self.batches.classes)
        pixels, rotations, labels = batch.examples
        images = network.aligned(augment(to_neg1_pos1(pixels, device), batch.draws, config.augment))
        embeddings, quality = network(orient_each(images, rotations))
        margin = config.margin * min(1.0, progress / config.margin_warmup if config.margin_warmup else 1.0)
        among = None if batch.sampled_classes is None else send(batch.sampled_classes, device)
        loss, accuracy, certainty = self.classifier(embeddings, send(labels, device), margin, among)
        self.accuracy.lerp_(accuracy, 0.05)
        if network.aligner and not network.aligner.frozen:
            loss = loss + network.aligner.loss(*(to_neg1_pos1(each, device) for each in batch.aligner_pairs))
        return loss + quality_loss(quality, certainty) if network.quality else loss

    def tables(self) -> list[str]:
        return ["classifier.centres"] * (self.batches.classes > self.batches.config.sampled_classes)

    def rows_used(self, batch: RecogniserBatch) -> Tensor | None:
        return batch.sampled_classes

    def finalise(self, network: Recogniser) -> None:
        fit_whitening(network, self.batches)
