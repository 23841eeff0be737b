"""What is checked before an experiment's first stage, and not hours later."""

import re
from pathlib import Path
from typing import Any

from diffpalm.artifacts.models import load_generator, load_recogniser
from diffpalm.artifacts.paths import PRIOR_FILE, locate
from diffpalm.artifacts.priors import read_fit
from diffpalm.creases.priors import uses_traced_palms
from diffpalm.data.copies import without_copies
from diffpalm.data.datasets import Palms
from diffpalm.data.provenance import own_lineage, require_unseen
from diffpalm.data.roi_check import open_rois
from diffpalm.errors import InputError, require
from diffpalm.evaluation.config import UNTRAINED
from diffpalm.experiments.arms import PLANNED, PipelineConfig, run_arm
from diffpalm.generation.config import GenerateConfig


def open_palms_of(config: PipelineConfig) -> tuple[Palms | None, list[Palms]]:
    """The training palms, if any arm trains, and each set of test palms."""
    training = _open_half(config, "train") if any(not arm.recogniser for arm in config.rows) else None
    tests = [_open_half(config, "test"), *open_rois(config.further_tests.sources("test", "test_data"))]
    if training:
        require(not {*training.identities} & {*tests[0].identities}, "train_identities and test_identities share palms")
    for testing in tests:
        if training:
            require_unseen(own_lineage(training), testing, "the training palms", "remove the copies")
        _require_unseen_by_ready_made(config, testing)
    return training, list(map(without_copies, tests))


def _open_half(config: PipelineConfig, which: str) -> Palms:
    keys = config.half(which)
    try:
        return open_rois(keys.sources(which))[0]
    except InputError as error:
        named = f"{which}_identities={keys.identities}"
        raise InputError(re.sub("^identities(.*)", rf"{named}\1; split=auto takes halves", str(error))) from error


def _require_unseen_by_ready_made(config: PipelineConfig, testing: Palms) -> None:
    generators, priors = set(), set()

    def note(name: str, settings: Any) -> Path:
        if isinstance(settings, GenerateConfig):
            generators.add(settings.generator)
            priors.add(settings.crease_fit if uses_traced_palms(settings.prior) else PLANNED)
        return Path(PLANNED)

    for arm in config.rows:
        run_arm(config, arm, 0, note)
        if arm.recogniser and arm.recogniser not in UNTRAINED:
            lineage = load_recogniser(arm.recogniser).lineage
            require_unseen(lineage, testing, f"recogniser={arm.recogniser}", "choose other test palms")
    remedy = "choose other test_identities, or set generator=train"
    for name in generators - {PLANNED}:
        require_unseen(load_generator(name).lineage, testing, f"generator={name}", remedy)
    for name in priors - {PLANNED}:
        require_unseen(read_fit(locate("crease_fit", name, PRIOR_FILE))[1], testing, f"crease_fit={name}", remedy)
