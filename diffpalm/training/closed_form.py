"""The parts of a recogniser that are fitted without gradients: class centres before training, whitening after it."""

import itertools

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from diffpalm.data.datasets import evenly_spaced, places_in_class
from diffpalm.evaluation.embedding import describe_images
from diffpalm.pixels import to_neg1_pos1
from diffpalm.recognition.orientation import MIRROR, orient, orient_each
from diffpalm.recognition.recogniser import Recogniser
from diffpalm.training.recogniser_batches import RecogniserBatches

_WHITENING_IMAGES = 6000


@torch.no_grad()
def imprint_centres(centres: Tensor, network: Recogniser, batches: RecogniserBatches) -> None:
    """Start each centre at its class's mean embedding, so that fine-tuning does not begin by unlearning."""
    first_few, orientations = np.flatnonzero(places_in_class(batches.data.classes) < 4), batches.config.orientations
    centres.zero_()
    for images, mirror in itertools.product(
        np.split(first_few, range(64, len(first_few), 64)), (0, MIRROR)[:orientations]
    ):
        pixels = orient(batches.pixels(images), mirror)
        aligned = network.eval().aligned(to_neg1_pos1(pixels, centres.device))
        for rotation in range(0, orientations, 2):
            labels = batches.labels(images, rotation | mirror).to(centres.device)
            centres.index_add_(0, labels, network(orient(aligned, rotation))[0])
    centres.copy_(F.normalize(centres, dim=-1))


def fit_whitening(network: Recogniser, batches: RecogniserBatches) -> None:
    """On training palms only, spread over all identities and both hands."""
    if network.whitening:
        classes, hands = batches.data.classes, min(2, batches.config.orientations)
        chosen = np.argsort(classes, kind="stable")[evenly_spaced(len(classes), _WHITENING_IMAGES)]
        pixels = orient_each(batches.pixels(chosen), torch.arange(len(chosen)) % hands, hands).numpy()
        network.whitening.reset()
        network.whitening.fit(torch.from_numpy(describe_images(network, pixels)[0]), len(np.unique(classes[chosen])))
