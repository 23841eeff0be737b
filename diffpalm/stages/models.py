"""Generators and recognisers in files, with the record of what they were trained on."""

import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from diffpalm.config import ASSETS, GENERATOR_FILE, PALM_CHECK_FILE, RECOGNISER_FILE, locate, typed_config
from diffpalm.data.lineage import Lineage
from diffpalm.diffusion import official
from diffpalm.diffusion.config import GeneratorSpec
from diffpalm.diffusion.generator import Generator
from diffpalm.errors import InputError, first_line, require
from diffpalm.recognition.config import RecogniserSpec
from diffpalm.recognition.palm_check import PalmCheck, PalmCheckSpec
from diffpalm.recognition.recogniser import Recogniser
from diffpalm.runtime.weights import load_pickled, load_weights, save_weights


@dataclass
class Stored[Network: nn.Module]:
    network: Network
    lineage: Lineage
    training: dict[str, Any]


def save_model(path: Path, stored: Stored[Any], half: bool = False) -> None:
    """`half` stores the weight matrices in float16, which halves the file."""
    network = stored.network
    matrices = {name for name, weight in network.named_parameters() if half and weight.ndim > 1}
    tensors = {name: tensor.half() if name in matrices else tensor for name, tensor in network.state_dict().items()}
    kind = type(network).__name__.lower()
    save_weights(
        path, kind, tensors, spec=asdict(network.spec), lineage=stored.lineage.to_record(), training=stored.training
    )


def load_generator(name: str, key: str = "generator") -> Stored[Generator]:
    """`name` is bundled, an output folder of train_diffusion, its weights file, or the authors' .pt file."""
    path = locate(key, name, GENERATOR_FILE)
    if path.suffix.lower() in (".pt", ".pth"):
        released = load_pickled(path, "generator")
        plain = isinstance(released, Mapping) and all(isinstance(value, Tensor) for value in released.values())
        require(plain, f"{path} is not a generator: use {GENERATOR_FILE}, or the authors' plain state dict")
        return Stored(_filled(_built(Generator, official.SPEC), official.rename_tensors(released), path), Lineage(), {})
    return _load(path, Generator, GeneratorSpec)


def load_recogniser(name: str, key: str = "recogniser") -> Stored[Recogniser]:
    """`name` is bundled, an output folder of train_recog, or its weights file."""
    return _load(locate(key, name, RECOGNISER_FILE), Recogniser, RecogniserSpec)


def load_palm_check() -> PalmCheck:
    return _load(ASSETS / PALM_CHECK_FILE, PalmCheck, PalmCheckSpec).network


def _load[Network: nn.Module](path: Path, kind: type[Network], spec: type) -> Stored[Network]:
    tensors, record = load_weights(path, kind.__name__.lower())
    try:
        network, lineage = _built(kind, typed_config(spec, record["spec"])), Lineage.from_record(record["lineage"])
        training = dict(record["training"])
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} describes a network that cannot be built: {first_line(error)}") from error
    if training.get("progress", 1) < 1:
        print(f"note: {path} is from a run that is only {training['progress']:.0%} done", file=sys.stderr)
    return Stored(_filled(network, tensors, path), lineage, training)


def _built[Network: nn.Module](kind: type[Network], spec: Any) -> Network:
    with torch.random.fork_rng(devices=[]):  # its random start is overwritten, and must not move the caller's stream
        return kind(spec)


def _filled[Network: nn.Module](network: Network, tensors: Mapping[str, Tensor], path: Path) -> Network:
    kind = type(network).__name__.lower()
    expected, found = ({name: t.shape for name, t in each.items()} for each in (network.state_dict(), tensors))
    odd = next((name for name in expected | found if expected.get(name) != found.get(name)), None)
    require(odd is None, f"{path} is not a {kind}: its tensor {odd} is missing, extra or of the wrong shape")
    require(all(torch.isfinite(tensor).all() for tensor in tensors.values()), f"{path} has weights that are not finite")
    network.load_state_dict(tensors)
    return network.eval()
