"""What `adapt` fits to a lab's palms.

A whitening's directions are sums of those palms' embeddings, so another photo of one can be told from them. They go
into a private file, and the weights beside it stay as fit for sharing as they were.
"""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from diffpalm.artifacts.files import digest_files
from diffpalm.artifacts.models import Stored, load_recogniser, save_model
from diffpalm.artifacts.paths import ADAPTATION_FILE, RECOGNISER_FILE, locate
from diffpalm.artifacts.records import ADAPTED, Kind
from diffpalm.artifacts.templates import write_private
from diffpalm.artifacts.weights import load_weights, save_weights
from diffpalm.errors import require
from diffpalm.recognition.adaptation import add_whitening
from diffpalm.recognition.recogniser import Recogniser
from diffpalm.recognition.whitening import Whitening


def save_adapted(folder: Path, base: Stored[Recogniser], whitening: Whitening, calibration: dict[str, Any]) -> None:
    tensors = whitening.state_dict()
    save_weights(folder / ADAPTATION_FILE, Kind.ADAPTATION, tensors, private=True, calibration=calibration)
    write_private(folder, base.lineage.templates)
    training = base.training | {ADAPTED: digest_files([folder / ADAPTATION_FILE])}
    save_model(folder / RECOGNISER_FILE, replace(base, training=training))


def load_adapted(name: str, key: str = "recogniser") -> Stored[Recogniser]:
    """`load_recogniser`, with its adaptation if it has one."""
    stored = load_recogniser(name, key)
    if ADAPTED not in stored.training:
        return stored
    path = locate(key, name, RECOGNISER_FILE).with_name(ADAPTATION_FILE)
    found = os.access(path, os.R_OK) and digest_files([path]) == stored.training[ADAPTED]
    require(found, f"{key}={name} was adapted, and {path} is missing, unreadable or another run's: run adapt again")
    tensors, record = load_weights(path, Kind.ADAPTATION)
    whitening = Whitening(*tensors["directions"].shape)
    whitening.load_state_dict(tensors)
    add_whitening(stored.network, whitening)
    return replace(stored, training=stored.training | {"calibration": record["calibration"]})
