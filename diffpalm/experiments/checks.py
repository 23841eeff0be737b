"""What is checked before an experiment's first stage, and not hours later."""

import re
from pathlib import Path
from typing import Any

from diffpalm.artifacts.models import load_generator
from diffpalm.artifacts.paths import PRIOR_FILE, locate
from diffpalm.artifacts.priors import read_fit
from diffpalm.creases.priors import uses_traced_palms
from diffpalm.data.config import DataKeys
from diffpalm.data.copies import without_copies
from diffpalm.data.datasets import Palms
from diffpalm.data.provenance import own_lineage, require_unseen
from diffpalm.data.roi_check import open_rois
from diffpalm.errors import InputError, require
from diffpalm.experiments.arms import PLANNED, PipelineConfig, run_arm
from diffpalm.generation.config import GenerateConfig


def open_halves(config: PipelineConfig) -> tuple[Palms, Palms]:
    """The training and the test palms."""
    training, testing = (_open_half(config, key) for key in ("train_identities", "test_identities"))
    require(not {*training.identities} & {*testing.identities}, "train_identities and test_identities share palms")
    require_unseen(own_lineage(training), testing, "train_identities", "remove the copies")
    _require_unseen_by_ready_made(config, testing)
    return training, without_copies(testing)


def _open_half(config: PipelineConfig, key: str) -> Palms:

    chosen = getattr(config, key)
    try:
        keys = DataKeys(config.data, config.naming, chosen, "all", config.rotate, config.check_rois)
        return open_rois(keys.sources("train"))[0]
    except InputError as error:
        raise InputError(re.sub("^identities", f"{key}={chosen}", str(error))) from error


def _require_unseen_by_ready_made(config: PipelineConfig, testing: Palms) -> None:
    generators, priors = set(), set()

    def note(name: str, settings: Any) -> Path:
        if isinstance(settings, GenerateConfig):
            generators.add(settings.generator)
            priors.add(settings.crease_fit if uses_traced_palms(settings.prior) else PLANNED)
        return Path(PLANNED)

    for arm in config.arms:
        run_arm(config, arm, 0, note)
    remedy = "choose other test_identities, or set generator=train"
    for name in generators - {PLANNED}:
        require_unseen(load_generator(name).lineage, testing, f"generator={name}", remedy)
    for name in priors - {PLANNED}:
        require_unseen(read_fit(locate("crease_fit", name, PRIOR_FILE))[1], testing, f"crease_fit={name}", remedy)
