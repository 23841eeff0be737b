"""The weights that a run starts from: random ones, or those of init=."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import torch

from diffpalm.artifacts.models import Stored, load_generator, load_recogniser
from diffpalm.composer import compose
from diffpalm.data.datasets import Palms
from diffpalm.data.images import has_colour
from diffpalm.diffusion.config import GeneratorSpec
from diffpalm.diffusion.generator import Generator
from diffpalm.diffusion.preconditioners import build_generator
from diffpalm.errors import require
from diffpalm.recognition.recogniser import Recogniser
from diffpalm.training.config import DenoisingConfig, TrainRecogConfig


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
    spec = GeneratorSpec(config.model, config.size, channels, config.prediction)
    torch.manual_seed(seed)
    generator = build_generator(spec)
    if stored is None:
        return Stored(generator)
    theirs = stored.network.spec
    require(
        replace(theirs, model=replace(theirs.model, dropout=spec.model.dropout)) == spec,
        f"init={init} needs model, size, colour and prediction set as it was trained: {theirs}",
    )
    generator.load_state_dict(stored.network.state_dict())
    return replace(stored, network=generator)


def starting_recogniser(config: TrainRecogConfig) -> Stored[Recogniser]:
    torch.manual_seed(config.loop.seed)
    if not config.init:
        return Stored(Recogniser(config.spec))
    stored, defaults, asked = load_recogniser(config.init, "init"), compose("train_recog"), asdict(config.spec)
    for key, value in asdict(stored.network.spec).items():
        require(
            asked[key] in (value, defaults[key]),
            f"{key}={asked[key]} conflicts with init={config.init}, which has {value}",
        )
    if stored.network.whitening:
        stored.network.whitening.reset()  # one fitted before fine-tuning would not suit the new weights
    if stored.network.aligner:
        stored.network.aligner.freeze()  # real photos of a palm do not line up, as its loss assumes
    return stored
