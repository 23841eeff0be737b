"""The weights that a run starts from: random ones, or those of init=.

The composer makes init's stored spec the default, so any difference from it here is one that the user asked for.
"""

from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from typing import Any

import torch

from diffpalm.artifacts.models import Stored, load_generator, load_recogniser
from diffpalm.data.datasets import Palms
from diffpalm.data.images import has_colour
from diffpalm.diffusion.config import GeneratorSpec
from diffpalm.diffusion.generator import Generator
from diffpalm.diffusion.preconditioners import build_generator
from diffpalm.errors import require
from diffpalm.recognition.config import RecogniserSpec
from diffpalm.recognition.recogniser import Recogniser
from diffpalm.training.config import DenoisingConfig


def starting_generator(
    config: DenoisingConfig, datasets: Sequence[Palms], init: str | None, seed: int
) -> Stored[Generator]:
    stored = load_generator(init, "init") if init else None
    if config.colour != "auto":
        channels = 3 if config.colour == "rgb" else 1
    elif stored:
        channels = stored.network.spec.channels
    else:
        channels = 3 if any(has_colour(palms.paths) for palms in datasets) else 1
    torch.manual_seed(seed)
    generator = build_generator(GeneratorSpec(config.model, config.size, channels, config.prediction))
    if stored is None:
        return Stored(generator)
    _require_convertible(stored.network.spec, generator.spec, init, {"model.dropout"})
    generator.load_state_dict(stored.network.state_dict())
    return replace(stored, network=generator)


def starting_recogniser(spec: RecogniserSpec, init: str | None, seed: int) -> Stored[Recogniser]:
    stored = load_recogniser(init, "init") if init else None
    if stored:
        convertible = {"views", "whiten", "quality_head", "backbone.dropout", *["align"] * bool(stored.network.aligner)}
        _require_convertible(stored.network.spec, spec, init, convertible)
    torch.manual_seed(seed)
    recogniser = Recogniser(spec)
    if stored is None:
        return Stored(recogniser)
    # A whitening fitted before fine-tuning would not suit the new weights.
    tensors = {name: x for name, x in stored.network.state_dict().items() if not name.startswith("whitening.")}
    recogniser.load_state_dict(tensors, strict=False)
    if recogniser.aligner:
        recogniser.aligner.freeze()  # real photos of a palm do not line up, as its loss assumes
    return replace(stored, network=recogniser)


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
