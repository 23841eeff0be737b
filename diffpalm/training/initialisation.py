"""The weights that a run starts from: random ones, or those of init=.

The composer makes init's stored spec the default, so any difference from it here is one that the user asked for.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from typing import Any

import torch

from diffpalm.artifacts.models import Stored, load_generator, load_recogniser
from diffpalm.data.datasets import Palms
from diffpalm.data.images import has_colour
from diffpalm.data.provenance import seen_by
from diffpalm.diffusion.cameras import CameraPrecond
from diffpalm.diffusion.config import GeneratorSpec
from diffpalm.diffusion.generator import Generator
from diffpalm.diffusion.student import DistilledGenerator, build_generator
from diffpalm.errors import require
from diffpalm.recognition.config import RecogniserSpec
from diffpalm.recognition.recogniser import Recogniser
from diffpalm.recognition.timm_trunk import TimmTrunk
from diffpalm.training.config import DenoisingConfig

_ALIGNER_KEYS = ("align_turn", "aligner_width")


def starting_generator(
    config: DenoisingConfig, datasets: Sequence[Palms], init: str | None, seed: int
) -> Stored[Generator]:
    stored = load_generator(init, "init") if init else None
    theirs = stored.network.spec if stored else None
    is_colour = config.colour == "rgb" or (
        config.colour == "auto" and ((theirs and theirs.channels == 3) or any(has_colour(p.paths) for p in datasets))
    )
    standardise = config.standardise
    if standardise is None:
        standardise = config.model.spectral and bool(is_colour or (theirs and theirs.cameras))
    shape = config.size, 3 if is_colour else 1
    spec = GeneratorSpec(
        config.model, *shape, config.prediction, stretch=config.stretch, cameras=len(datasets) * standardise
    )
    torch.manual_seed(seed)
    generator = build_generator(spec)
    if stored is None:
        return Stored(generator)
    convertible = {"model.dropout", "size", "stretch", "cameras", "distilled"}
    convertible |= {*["colour"] * bool(is_colour and spec.model.spectral)}
    _require_convertible(theirs, spec, init, convertible)
    _carry_over(stored.network, generator)
    return replace(stored, network=generator)


def _carry_over(source: Generator, target: Generator) -> None:
    """The weights alone: the new data's statistics are measured afresh, and a student is left behind."""
    tensors = source.unet.state_dict()
    if source.spec.channels < target.spec.channels:
        # Grey becomes the first colour axis of the DCT, (1, 1, 1) / √3, and the other two start at zero.
        pixels, creases = tensors["down.0.0.weight"].chunk(2, dim=1)
        tensors["down.0.0.weight"] = torch.cat([*[pixels / math.sqrt(3)] * 3, creases], dim=1)
        tensors |= {name: torch.cat([tensors[name] / math.sqrt(3)] * 3) for name in ("out.2.weight", "out.2.bias")}
    target.unet.load_state_dict(tensors)
    if isinstance(source, CameraPrecond) and isinstance(target, CameraPrecond):
        as_many = source.spec.cameras == target.spec.cameras
        target.embeddings.data.copy_(source.embeddings if as_many else source.embeddings.mean(0))


def starting_student(name: str, seed: int) -> Stored[DistilledGenerator]:
    stored = load_generator(name)
    spec = replace(stored.network.spec, distilled=True)
    torch.manual_seed(seed)
    return Stored(DistilledGenerator.from_teacher(stored.network, spec), stored.lineage)


def are_its_cameras(generator: Stored[Any], datasets: Sequence[Palms]) -> bool:
    as_many = len(datasets) == generator.network.spec.cameras
    return as_many and all(seen_by(generator.lineage, palms).any() for palms in datasets)


def starting_recogniser(
    spec: RecogniserSpec, init: str | None, seed: int, aligner: str | None = None
) -> Stored[Recogniser]:
    """`aligner` names the recogniser that lends one, in place of init's."""
    stored = load_recogniser(init, "init") if init else None
    lender = load_recogniser(aligner, "aligner") if aligner else stored
    lent = lender and lender.network.aligner
    require(lent or not aligner, f"aligner={aligner} has no aligner")
    if stored:
        convertible = {"views", "whiten", "quality_head", "backbone.dropout", *["align"] * bool(lent)}
        convertible |= set(_ALIGNER_KEYS) if aligner or not spec.align else set()
        _require_convertible(stored.network.spec, spec, init, convertible)
    if lender:
        spec = replace(spec, **{key: getattr(lender.network.spec, key) for key in _ALIGNER_KEYS})
    torch.manual_seed(seed)
    start = replace(stored, network=Recogniser(spec)) if stored else Stored(Recogniser(spec))
    recogniser = start.network
    if isinstance(recogniser.trunk, TimmTrunk):
        recogniser.trunk.prepare_training(fresh=stored is None)
    if stored:
        # A whitening fitted before fine-tuning would not suit the new weights.
        tensors = stored.network.state_dict().items()
        kept = {name: x for name, x in tensors if not name.startswith(("whitening.", "aligner."))}
        recogniser.load_state_dict(kept, strict=False)
    if lender and lent and recogniser.aligner:
        recogniser.aligner.load_state_dict(lent.state_dict())
        recogniser.aligner.freeze()  # it would learn a few palms by heart
        if aligner:
            start.lineage |= lender.lineage
            real = any(each.training.get("trained_on_real") for each in (start, lender))
            start.training = start.training | {"trained_on_real": real}
    return start


def _require_convertible(stored: Any, asked: Any, init: str | None, convertible: Collection[str]) -> None:
    theirs, ours = _dotted(stored), _dotted(asked)
    for key in ours | theirs:
        conflict = f"{key}={ours.get(key)} conflicts with init={init}, which has {theirs.get(key)}: leave it out"
        require(key in convertible or ours.get(key) == theirs.get(key), conflict)


def _dotted(spec: Any) -> dict[str, Any]:
    """By the keys that users set."""
    values = asdict(spec)
    if "channels" in values:
        values["colour"] = "rgb" if values.pop("channels") == 3 else "grey"
    inner = {
        f"{key}.{name}": x for key, group in values.items() if isinstance(group, dict) for name, x in group.items()
    }
    return inner | {key: value for key, value in values.items() if not isinstance(value, dict)}
