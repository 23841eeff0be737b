"""Weights that describe themselves: safetensors, with a versioned JSON record in the metadata."""

import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from diffpalm.artifacts.files import atomic
from diffpalm.artifacts.records import Kind, migrate, stamped
from diffpalm.errors import InputError, first_line

_RECORD = "diffpalm"


def save_weights(path: Path, kind: Kind, tensors: Mapping[str, Tensor], **record: Any) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic(path) as partial:
        partial.write_bytes(safetensors.torch.save(plain, {_RECORD: json.dumps(stamped(kind, **record))}))


def load_weights(path: Path, kind: Kind) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as file:
            record = json.loads((file.metadata() or {}).get(_RECORD, "null"))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except (SafetensorError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is not a diffpalm {kind}, or is damaged: {first_line(error)}") from error
    return tensors, migrate(record, kind, path)


def load_pickled(path: Path, kind: str) -> Any:
    """A torch.save file, read without running any code in it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.load(path, map_location="cpu", weights_only=True)
    except OSError:
        raise
    except Exception as error:  # the unpickler raises almost anything on a foreign file
        raise InputError(f"{path} is not a {kind}, or is damaged: it cannot be read as plain tensors") from error
