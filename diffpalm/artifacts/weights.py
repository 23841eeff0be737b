"""Weights that describe themselves: safetensors, with a versioned JSON record in the metadata."""

import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from diffpalm.artifacts.files import atomic
from diffpalm.artifacts.records import RECORD_KEY, Kind, migrate, read_record, stamped
from diffpalm.errors import InputError


def save_weights(path: Path, kind: Kind, tensors: Mapping[str, Tensor], private: bool = False, **record: Any) -> None:
    """Only its owner can read a `private` file."""
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic(path) as partial:
        partial.touch(0o600 if private else 0o666)
        partial.write_bytes(safetensors.torch.save(plain, {RECORD_KEY: json.dumps(stamped(kind, **record))}))


def load_weights(path: Path, kind: Kind) -> tuple[dict[str, Tensor], dict[str, Any]]:
    record = migrate(read_record(path), kind, path)
    return safetensors.torch.load_file(path), record


def load_pickled(path: Path, kind: str) -> Any:
    """A torch.save file, read without running any code in it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.load(path, map_location="cpu", weights_only=True)
    except OSError:
        raise
    except Exception as error:  # the unpickler raises almost anything on a foreign file
        raise InputError(f"{path} is not a {kind}, or is damaged: it cannot be read as plain tensors") from error
