"""Fitting a recogniser's whitening and thresholds to one camera's unlabelled ROIs."""

import itertools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import torch
import torch.nn.functional as F

from diffpalm.artifacts.adaptations import save_adapted
from diffpalm.artifacts.models import load_recogniser
from diffpalm.data.datasets import Palms, evenly_spaced
from diffpalm.data.provenance import lineage_of
from diffpalm.errors import require
from diffpalm.evaluation.config import AdaptConfig
from diffpalm.evaluation.embedding import embed_palms
from diffpalm.evaluation.registered import listed_scores, make_templates, matcher_calibration, ready_matcher
from diffpalm.evaluation.thresholds import measured_thresholds
from diffpalm.metrics.calibration import matrix_thresholds
from diffpalm.recognition.whitening import Whitening
from diffpalm.registration.descriptor import SIDE
from diffpalm.runtime.device import start_runtime

_NEIGHBOURS = 12  # by cosine, which each image is registered with
_FOLDS = 6
_FEWEST_PALMS = 30  # the mean of fewer is more their own than the camera's


def adapt_recogniser(palms: Palms, config: AdaptConfig, folder: Path) -> dict[str, Any]:
    runtime, base = start_runtime(config.runtime), load_recogniser(config.recogniser)
    used = palms.take(evenly_spaced(len(palms.paths), config.most_images))
    embeddings = torch.from_numpy(embed_palms(base.network.to(runtime.device), used))
    classes = _group_by_palm(used, embeddings, runtime.device)
    count = int(classes.max()) + 1
    require(count >= _FEWEST_PALMS, f"{palms.name} seems to hold {count} palms, and adapt needs {_FEWEST_PALMS}")
    thresholds = matrix_thresholds(held_out_scores(embeddings, classes, config.directions), classes)
    calibration = {"thresholds": thresholds, "palms": count, "real": not palms.synthetic}
    # Images that were passed over show the same palms, so `evaluate` must refuse them too.
    base = replace(base, lineage=base.lineage | lineage_of([palms]))
    save_adapted(folder, base, _fitted(embeddings, classes, config.directions), calibration)
    return {"images": len(used.paths), "calibration": calibration}


def _group_by_palm(palms: Palms, embeddings: torch.Tensor, device: torch.device) -> np.ndarray:
    """Each image's class. The link is strict: two strangers in one class would hide a false accept."""
    count, matcher = len(embeddings), ready_matcher(device)
    centred = F.normalize(embeddings - embeddings.mean(0))
    nearest = (centred @ centred.T).topk(min(_NEIGHBOURS + 1, count)).indices.numpy()
    pairs = np.unique(
        np.sort(np.stack(np.broadcast_arrays(np.arange(count)[:, None], nearest), -1)).reshape(-1, 2), axis=0
    )
    pairs = pairs[pairs[:, 0] < pairs[:, 1]]
    scores = listed_scores(matcher, make_templates(matcher, palms.batches(SIDE, 1, f"Describing {palms.name}")), pairs)
    links = pairs[scores >= max(measured_thresholds(matcher_calibration()).values())]
    graph = scipy.sparse.coo_array((np.ones(len(links)), tuple(links.T)), shape=(count, count))
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]


def _fitted(embeddings: torch.Tensor, classes: np.ndarray, directions: int) -> Whitening:
    whitening = Whitening(embeddings.shape[1], directions)
    whitening.fit(embeddings, len(np.unique(classes)))
    return whitening


def held_out_scores(embeddings: torch.Tensor, classes: np.ndarray, directions: int) -> np.ndarray:
    """(N, N) cosines, each under a whitening that saw neither palm: it parts its own palms better than new ones."""
    folds, scores = classes % _FOLDS, np.zeros((len(classes),) * 2, np.float32)
    for left_out in itertools.combinations(range(_FOLDS), 2):
        held = np.isin(folds, left_out)
        whitening = _fitted(embeddings[torch.from_numpy(~held)], classes[~held], directions)
        unit = F.normalize(whitening(embeddings[torch.from_numpy(held)]))
        scores[np.ix_(held, held)] = (unit @ unit.T).numpy()
    return scores
