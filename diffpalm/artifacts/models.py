"""Networks in files, with the record of what they were trained on."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from diffpalm.artifacts.lineage import Lineage
from diffpalm.artifacts.paths import (
    ASSETS,
    DESCRIPTOR_FILE,
    GENERATOR_FILE,
    PALM_CHECK_FILE,
    PICKLED,
    RECOGNISER_FILE,
    SKIN_MASK_FILE,
    locate,
)
from diffpalm.artifacts.records import Kind
from diffpalm.artifacts.templates import read_private
from diffpalm.artifacts.weights import load_pickled, load_weights, save_weights
from diffpalm.config import typed_config
from diffpalm.diffusion import official
from diffpalm.diffusion.config import OFFICIAL_SPEC, GeneratorSpec
from diffpalm.diffusion.generator import Generator
from diffpalm.diffusion.student import build_generator
from diffpalm.errors import InputError, first_line, require
from diffpalm.network import Network
from diffpalm.recognition.config import RecogniserSpec
from diffpalm.recognition.palm_check import PalmCheck, PalmCheckSpec
from diffpalm.recognition.recogniser import Recogniser
from diffpalm.registration.descriptor import Descriptor, DescriptorSpec
from diffpalm.registration.skin import SkinMask, SkinMaskSpec
from diffpalm.runtime.config import note

_NETWORKS: dict[Kind, tuple[type, Callable[[Any], Network]]] = {
    Kind.GENERATOR: (GeneratorSpec, build_generator),
    Kind.RECOGNISER: (RecogniserSpec, Recogniser),
    Kind.PALM_CHECK: (PalmCheckSpec, PalmCheck),
    Kind.DESCRIPTOR: (DescriptorSpec, Descriptor),
    Kind.SKIN_MASK: (SkinMaskSpec, SkinMask),
}


@dataclass
class Stored[Model: Network]:
    network: Model
    lineage: Lineage = field(default_factory=Lineage)
    training: dict[str, Any] = field(default_factory=dict)


def save_model(path: Path, stored: Stored[Any], half: bool = False) -> None:
    """`half` stores the weight matrices in float16, which halves the file."""
    network = stored.network
    matrices = {name for name, weight in network.named_parameters() if half and weight.ndim > 1}
    tensors = {name: tensor.half() if name in matrices else tensor for name, tensor in network.state_dict().items()}
    kind = next(kind for kind, (spec, _) in _NETWORKS.items() if isinstance(network.spec, spec))
    lineage = stored.lineage.to_record()
    save_weights(path, kind, tensors, spec=asdict(network.spec), lineage=lineage, training=stored.training)


def load_generator(name: str, key: str = "generator") -> Stored[Generator]:
    """`name` is bundled, an output folder of train_diffusion, its weights file, or the authors' .pt file."""
    path = locate(key, name, GENERATOR_FILE)
    if path.suffix.lower() not in PICKLED:
        return _load(path, Kind.GENERATOR)
    released = load_pickled(path, Kind.GENERATOR)
    plain = isinstance(released, Mapping) and all(isinstance(value, Tensor) for value in released.values())
    require(plain, f"{path} is not a generator: use {GENERATOR_FILE}, or the authors' plain state dict")
    return Stored(_built(Kind.GENERATOR, asdict(OFFICIAL_SPEC), official.rename_tensors(released), path))


def load_recogniser(name: str, key: str = "recogniser") -> Stored[Recogniser]:
    """`name` is bundled, an output folder of train_recog, or its weights file."""
    stored = _load(path := locate(key, name, RECOGNISER_FILE), Kind.RECOGNISER)
    return replace(stored, lineage=replace(stored.lineage, templates=read_private(path.parent)))


@functools.cache
def load_palm_check() -> PalmCheck:
    return _load(ASSETS / PALM_CHECK_FILE, Kind.PALM_CHECK).network


def load_descriptor(path: Path = ASSETS / DESCRIPTOR_FILE) -> Stored[Descriptor]:
    return _load(path, Kind.DESCRIPTOR)


def load_skin_mask(path: Path = ASSETS / SKIN_MASK_FILE) -> Stored[SkinMask]:
    return _load(path, Kind.SKIN_MASK)


def _load(path: Path, kind: Kind) -> Stored[Any]:
    tensors, record = load_weights(path, kind)
    try:
        spec, lineage, training = record["spec"], Lineage.from_record(record["lineage"]), dict(record["training"])
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} has a damaged record: {first_line(error)}") from error
    if training.get("progress", 1) < 1:
        note(f"{path} is from a run that is only {training['progress']:.0%} done")
    return Stored(_built(kind, spec, tensors, path), lineage, training)


def _built(kind: Kind, spec: Any, tensors: Mapping[str, Tensor], path: Path) -> Any:
    schema, build = _NETWORKS[kind]
    try:
        with torch.random.fork_rng(devices=[]):  # its random start must not move the caller's stream
            network = build(typed_config(schema, spec))
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} describes a network that cannot be built: {first_line(error)}") from error
    expected, found = ({name: t.shape for name, t in each.items()} for each in (network.state_dict(), tensors))
    odd = next((name for name in expected | found if expected.get(name) != found.get(name)), None)
    require(odd is None, f"{path} is not a {kind}: its tensor {odd} is missing, extra or of the wrong shape")
    require(all(torch.isfinite(tensor).all() for tensor in tensors.values()), f"{path} has weights that are not finite")
    network.load_state_dict(tensors)
    return network.eval()
