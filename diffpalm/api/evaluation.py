"""Scoring a caller's own model as `evaluate` scores ours."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from diffpalm.api.settings import as_keys
from diffpalm.composer import load_config
from diffpalm.data.datasets import Palms
from diffpalm.data.pair_lists import open_pair_lists
from diffpalm.data.roi_check import open_rois
from diffpalm.errors import require, require_choice, require_range
from diffpalm.evaluation.config import EvaluateConfig
from diffpalm.evaluation.embedding import palm_batches
from diffpalm.evaluation.matchers import Cosine
from diffpalm.evaluation.protocols import open_test_sets
from diffpalm.evaluation.scoring import score_trial, summarised
from diffpalm.evaluation.trials import matcher_trials

_CHANNELS = {"grey": 1, "rgb": 3}
_ONLY_FOR_THE_COMMAND = {"out", "recogniser", "embeddings", "scores", "matcher", "save_scores", "device", "precision"}


def evaluate_model(
    model: Callable[[Tensor], Any],
    data: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    size: int = 128,
    colour: str = "grey",
    batch_size: int = 64,
    **settings: Any,
) -> dict[str, Any]:
    """What `evaluate` writes to metrics.json. `settings` are its keys, such as split and protocol.

    `model` takes float32 (B, C, size, size) from 0 to 1, and returns (B, D) as a tensor or an array.
    """
    require_choice("colour", colour, _CHANNELS)
    require_range("size", size, 8, 1024)
    require_range("batch_size", batch_size, 1)
    keys = as_keys(settings, "evaluate", _ONLY_FOR_THE_COMMAND)
    paths = os.fspath(data) if isinstance(data, str | os.PathLike) else [os.fspath(each) for each in data]
    config = load_config("evaluate", EvaluateConfig, keys, {"data": paths})
    modules = list(model.modules()) if isinstance(model, nn.Module) else []
    device = next((weight.device for module in modules for weight in module.parameters()), torch.device("cpu"))

    @torch.no_grad()
    def embed(palms: Palms) -> np.ndarray:
        batches = map(torch.from_numpy, palm_batches(palms, size, _CHANNELS[colour], config.disturb))
        return np.concatenate(
            [_embedded(model, x.to(device) / 255) for each in batches for x in each.split(batch_size)]
        )

    modes = [module.training for module in modules]
    try:
        if isinstance(model, nn.Module):
            model.eval()
        with open_pair_lists(config.pairs, config.dataset) as lists:
            trials = matcher_trials(Cosine(embed), lists or open_test_sets(config, open_rois), config)
            return summarised({trial.name: score_trial(trial, trial.pairs(), config) for trial in trials})
    finally:
        for module, training in zip(modules, modes, strict=True):
            module.training = training


def _embedded(model: Callable[[Tensor], Any], images: Tensor) -> np.ndarray:
    result = model(images)
    require(isinstance(result, Tensor | np.ndarray), f"the model must return a tensor or an array, not {type(result)}")
    values = torch.as_tensor(result).float().cpu()
    shape = f"the model must return ({len(images)}, D) for {len(images)} images, not {tuple(values.shape)}"
    require(values.ndim == 2 and len(values) == len(images), shape)
    require(values.isfinite().all() and values.any(1).all(), "the model returned NaN, infinity or a row of zeros")
    return nn.functional.normalize(values).numpy()
