"""The defaults that stored weights bring with them. They are read from the file's header, without torch."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from diffpalm.artifacts.paths import BUNDLED, GENERATOR_FILE, PICKLED, PRIOR_FILE, RECOGNISER_FILE, locate
from diffpalm.artifacts.records import Kind, migrate, peek_record, read_record
from diffpalm.config import earlier_values
from diffpalm.diffusion.config import OFFICIAL_SPEC
from diffpalm.errors import InputError
from diffpalm.recognition.config import RecogniserSpec

DENOISING_STEPS, _FULL_STEPS = 4, 100  # without a spectral preconditioner, a generator loses fine detail at few
_BUNDLED_CAMERAS = (4, 5, 1, 4, 5, 3)  # two thirds in colour, and not the second, whose real photos are purple


def stored_defaults(command: str, values: dict[str, Any], given: Collection[str]) -> dict[str, Any]:
    """What replaces the command's own defaults, given the weights that `values` names and the keys that were set."""
    if command == "generate":
        cameras = {"cameras": list(_BUNDLED_CAMERAS)} if values["generator"] == BUNDLED else {}
        return cameras | _steps(values["generator"], "sampler" in given) | _prior_defaults(str(values["crease_fit"]))
    if command == "train_diffusion":
        spec = _stored_spec(values["init"], Kind.GENERATOR, GENERATOR_FILE)
        return {key: value for key, value in spec.items() if key in values}  # channels follow from colour=auto
    spec = _stored_spec(values["init"], Kind.RECOGNISER, RECOGNISER_FILE) if command == "train_recog" else {}
    return spec and earlier_values(RecogniserSpec) | spec


def _steps(generator: Any, has_sampler: bool) -> dict[str, Any]:
    """A student's one pass would ignore the sampler that was asked for."""
    spec = _stored_spec(generator, Kind.GENERATOR, GENERATOR_FILE)
    if not spec or (spec.get("distilled") and not has_sampler):
        return {}
    return {"steps": DENOISING_STEPS if spec["model"]["spectral"] else _FULL_STEPS}


def _prior_defaults(fit: str) -> dict[str, Any]:
    """Creases that were traced on a user's palms are in the mixture alone, and any other prior would ignore them."""
    with suppress(InputError, LookupError, TypeError):
        lineage = {} if fit == BUNDLED else peek_record(locate("", fit, PRIOR_FILE))["lineage"]
        if any(lineage[key] for key in lineage.keys() & {"digests", "hashes", "generated"}):
            return {"prior": "mixture"}
    return {}


def _stored_spec(name: Any, kind: Kind, filename: str) -> dict[str, Any]:
    """Empty if there is none to read: the command then says why, when it opens the file."""
    if not name:
        return {}
    with suppress(InputError, LookupError, OSError):
        path = locate("", str(name), filename)
        if kind == Kind.GENERATOR and path.suffix.lower() in PICKLED:
            return asdict(OFFICIAL_SPEC)
        return migrate(read_record(path), kind, path)["spec"]
    return {}
