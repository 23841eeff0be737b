"""Running the registered matcher over many images."""

import functools
import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse
import torch
from tqdm import tqdm

from diffpalm.artifacts.models import load_descriptor, load_skin_mask
from diffpalm.evaluation.thresholds import measured_thresholds
from diffpalm.pixels import to_neg1_pos1
from diffpalm.registration.matcher import RegisteredMatcher, Templates
from diffpalm.runtime.cores import map_on_cores

_ROWS, _PAIRS = 64, 128  # of each piece of work


@functools.cache
def ready_matcher(device: torch.device) -> RegisteredMatcher:
    """Always in float32, so that its thresholds hold on any hardware."""
    return RegisteredMatcher(load_descriptor().network, load_skin_mask().network).to(device)


@functools.cache
def matcher_calibration() -> dict[str, Any]:
    return load_descriptor().training.get("calibration", {})


@functools.cache
def matcher_digest() -> str:
    """Of the weights alone: new thresholds leave templates as they were."""
    tensors = (*load_descriptor().network.parameters(), *load_skin_mask().network.parameters())
    return hashlib.sha256(b"".join(each.detach().numpy().tobytes() for each in tensors)).hexdigest()


def make_templates(matcher: RegisteredMatcher, batches: Iterable[np.ndarray]) -> Templates:
    """From grey uint8 batches (B, 1, SIDE, SIDE)."""
    device, size = matcher.orders.device, matcher.chunk(8)
    chunks = (to_neg1_pos1(batch, device).split(size) for batch in batches)
    return Templates.join([part for each in chunks for part in map_on_cores(matcher.describe, each, device)])


def listed_scores(matcher: RegisteredMatcher, templates: Templates, pairs: np.ndarray) -> np.ndarray:
    """Of the `pairs` (K, 2) of rows."""
    device, scores = matcher.orders.device, []
    chunks = torch.from_numpy(pairs).to(device).split(matcher.chunk(_PAIRS))
    with _progress("Registering", len(pairs)) as bar:
        for chunk in map_on_cores(functools.partial(matcher.scores, templates, templates), chunks, device):
            scores.append(chunk)
            bar.update(len(chunk))
    return torch.cat(scores).cpu().numpy()


def all_scores(matcher: RegisteredMatcher, templates: Templates, shortlist: int | None = None) -> np.ndarray:
    """(N, N), above the diagonal.

    It registers the `shortlist` pairs whose coarse descriptors agree best, and then any two images that both match a
    third. The others keep their coarse agreement, scaled to meet the scores at the end of the shortlist.
    """
    above = ~np.tri(len(templates.fine), dtype=bool)
    if shortlist is None or shortlist >= above.sum():
        scores = np.zeros(above.shape, np.float32)
        scores[above] = listed_scores(matcher, templates, np.argwhere(above))
        return scores
    agreement = _all_agreement(matcher, templates.coarse)
    gate = np.partition(agreement[above], -shortlist)[-shortlist]
    chosen = above & (agreement >= gate)
    registered = listed_scores(matcher, templates, np.argwhere(chosen))
    last = agreement[chosen].argsort()[: 1 + len(registered) // 20]
    scores = agreement * above * (max(np.median(registered[last]), 0) / max(gate, 1e-6))
    scores[chosen] = registered
    if levels := measured_thresholds(matcher_calibration()):
        matches = scipy.sparse.csr_array(scores >= levels[min(levels)], dtype=np.int32)
        linked = ((matches + matches.T) @ (matches + matches.T) > 0).toarray() & above & ~chosen
        scores[linked] = listed_scores(matcher, templates, np.argwhere(linked))
    return scores


def _all_agreement(matcher: RegisteredMatcher, coarse: torch.Tensor) -> np.ndarray:
    agreement = np.zeros((len(coarse),) * 2, np.float32)

    def fill(start: int) -> int:
        end = min(start + _ROWS, len(coarse))
        agreement[:end, start:end] = matcher.agreement(coarse[:end], coarse[start:end]).cpu().numpy()
        return sum(range(start, end))

    with _progress("Shortlisting", sum(range(len(coarse)))) as bar:
        for pairs in map_on_cores(fill, range(0, len(coarse), _ROWS), coarse.device):
            bar.update(pairs)
    return agreement


def _progress(title: str, pairs: int) -> tqdm:
    return tqdm(desc=title, total=pairs, unit="pair", unit_scale=True, mininterval=1, delay=2)
