"""A gallery as a file, and whatever else gallery= can name."""

import json
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import numpy as np
import torch

from diffpalm.artifacts.files import locked
from diffpalm.artifacts.paths import BUNDLED, GALLERY_SUFFIX, RECOGNISER_FILE
from diffpalm.artifacts.records import Kind, digest_named
from diffpalm.artifacts.weights import load_weights, save_weights
from diffpalm.errors import InputError, require
from diffpalm.evaluation.compact import Compact, compress, expand
from diffpalm.evaluation.config import VerifyConfig
from diffpalm.evaluation.embedding import ready_recogniser
from diffpalm.evaluation.enrolment import Described
from diffpalm.evaluation.external import ExternalFile
from diffpalm.evaluation.gallery import Enrolled, Entry, enrol_once, list_pictures
from diffpalm.evaluation.registered import matcher_digest
from diffpalm.evaluation.search import choose_limits
from diffpalm.registration.matcher import Templates
from diffpalm.runtime.device import Runtime

_WARNING = "biometric templates: keep this file as you keep the photos"


def open_gallery(path: Path, config: VerifyConfig, runtime: Runtime) -> tuple[Enrolled, list[Path]]:
    """What gallery= names, and the files that it was read from."""
    if path.suffix.lower() in (GALLERY_SUFFIX, ".npz") and not path.is_dir():
        return load_gallery(path, config, runtime), [path]
    listing, recogniser = list_pictures(str(path), "gallery", config), ready_recogniser(config.recogniser, runtime)
    choose_limits(recogniser, len(listing.entries), config)  # a missing threshold is refused before the long part
    return enrol_once(recogniser, listing, config), [each for each in listing.pictures if isinstance(each, Path)]


def new_gallery(config: VerifyConfig, runtime: Runtime) -> Enrolled:
    recogniser = ready_recogniser(config.recogniser, runtime)
    return Enrolled(recogniser, config.recogniser, bool(config.mirror), cosine_only=config.matcher == "cosine")


def locked_gallery(path: Path) -> AbstractContextManager[None]:
    """Around reading a gallery and saving it again."""
    require(path.suffix.lower() == GALLERY_SUFFIX, f"{path} must end in {GALLERY_SUFFIX}")
    path.parent.mkdir(parents=True, exist_ok=True)
    return locked(path.with_name(f".{path.name}.lock"), f"gallery={path}")


def save_gallery(path: Path, gallery: Enrolled) -> None:
    name, (_, templates, embeddings) = gallery.recogniser_name, gallery.palms
    tensors = templates._asdict() if templates else {}
    if embeddings is not None:
        tensors |= {key: torch.from_numpy(part) for key, part in compress(embeddings.numpy())._asdict().items()}
    # Not in the header, which safetensors limits in size.
    tensors["entries"] = torch.frombuffer(bytearray(json.dumps(gallery.entries).encode()), dtype=torch.uint8)
    record = {
        "holds": _WARNING,
        "recogniser": name if name == BUNDLED else str(Path(name).expanduser().resolve()),
        "recogniser_digest": digest_named("recogniser", name, RECOGNISER_FILE),
        "matcher_digest": None if gallery.cosine_only else matcher_digest(),
        "mirror": gallery.mirror,
    }
    save_weights(path, Kind.GALLERY, tensors, private=True, **record)


def load_gallery(path: Path, config: VerifyConfig, runtime: Runtime) -> Enrolled:
    """A gallery file, or the .npz of `export`. With no recogniser= it takes the one that it was made with."""
    require(path.is_file(), f"{path} is not a file")
    if path.suffix.lower() == ".npz":
        return _exported(path, config, runtime)
    tensors, record = load_weights(path, Kind.GALLERY)
    names = [config.recogniser, *[record["recogniser"]] * (config.recogniser == BUNDLED)]
    name = _maker(path, record["recogniser_digest"], names, f"recogniser={record['recogniser']} as it then was")
    cause = f"{path} was enrolled by another version of the registered matcher: enrol its pictures into a new gallery"
    require(record["matcher_digest"] in (None, matcher_digest()), cause)
    recogniser, templates, embeddings = ready_recogniser(name, runtime), None, None
    if "fine" in tensors:
        templates = Templates(*(tensors[key].to(runtime.device) for key in Templates._fields))
    if "codes" in tensors:
        compact = Compact(*(tensors[key].numpy() for key in Compact._fields))
        embeddings = torch.from_numpy(expand(compact, recogniser.network.embedding_size))
    entries = [Entry(*each) for each in json.loads(tensors["entries"].numpy().tobytes())]
    palms = Described({}, templates, embeddings)
    return Enrolled(recogniser, name, record["mirror"], entries, palms, record["matcher_digest"] is None)


def _exported(path: Path, config: VerifyConfig, runtime: Runtime) -> Enrolled:
    arrays = (file := ExternalFile.read(path)).arrays
    require({"config", "labels", "paths"} <= set(arrays), f"{path} was not written by export, so its model is unknown")
    settings, embeddings = json.loads(str(arrays["config"])), file.numbers("embeddings", 2).astype(np.float32)
    name = _maker(path, settings["recogniser"], [config.recogniser], "another recogniser")
    entries = [Entry(str(image), str(label)) for image, label in zip(arrays["paths"], arrays["labels"], strict=True)]
    mirror, palms = settings.get("mirror", config.mirror), Described({}, None, torch.from_numpy(embeddings))
    return Enrolled(ready_recogniser(name, runtime), name, bool(mirror), entries, palms, cosine_only=True)


def _maker(path: Path, digest: str, names: list[str], maker: str) -> str:
    """The first of `names` that holds the weights which made this file."""
    for name in names:
        with suppress(InputError):
            if digest_named("recogniser", name, RECOGNISER_FILE) == digest:
                return name
    raise InputError(f"{path} was made with {maker}: set recogniser= to a copy of those weights, or make a new file")
