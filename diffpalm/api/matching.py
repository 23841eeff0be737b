"""Embedding, comparing and searching from Python."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from diffpalm.api.images import ImageLike, as_photo, is_one_image, name_of, verify_defaults
from diffpalm.api.settings import as_keys
from diffpalm.artifacts.files import digest_files
from diffpalm.artifacts.paths import BUNDLED
from diffpalm.config import flat_values, typed_config
from diffpalm.data.images import fit_photo
from diffpalm.errors import require
from diffpalm.evaluation.config import VerifyConfig
from diffpalm.evaluation.embedding import embed_images, ready_recogniser
from diffpalm.evaluation.gallery import Enrolled, Entry, Listing, enrol_once, list_pictures, list_to_add
from diffpalm.evaluation.gallery_files import load_gallery, locked_gallery, new_gallery, save_gallery
from diffpalm.evaluation.search import calibration_of, search
from diffpalm.evaluation.thresholds import calibrated_threshold
from diffpalm.runtime.config import RuntimeConfig
from diffpalm.runtime.device import choose_runtime, own_precision


@dataclass(frozen=True)
class Comparison:
    """It is true when the palms match. `score` is None when an image cannot be used, and `rejection` then says why."""

    match: bool
    score: float | None
    threshold: float
    rejection: str | None
    decision: str
    matcher: str
    mirrored: bool  # they do not match, but the first one's mirror image does

    def __bool__(self) -> bool:
        return self.match


class PalmRecogniser:
    """Turns palms into unit vectors whose dot product is their score."""

    def __init__(self, name: str, config: RuntimeConfig) -> None:
        self._stored = ready_recogniser(name, choose_runtime(config))
        self._defaults = replace(verify_defaults(), recogniser=name)

    @own_precision()
    def embed(self, rois: ImageLike | Iterable[ImageLike]) -> Tensor:
        """Float32 (N, D) on the CPU, from ROIs of any size, in a list or stacked. One ROI gives (D,)."""
        if is_one_image(rois):
            return self.embed([cast(ImageLike, rois)])[0]
        network = self._stored.network
        channels, size, _ = network.shape
        pixels = [fit_photo(as_photo(roi), size, channels) for roi in cast(Iterable[ImageLike], rois)]
        return torch.from_numpy(embed_images(network, [np.stack(pixels)] if pixels else [], len(pixels)))

    def threshold(self, far: float | None = None, matcher: str = "cosine") -> float:
        """The stored threshold that keeps false matches within `far`. By default it is for the cosine of `embed`."""
        config = _changed(self._defaults, {"far": far, "matcher": matcher})
        return calibrated_threshold(calibration_of(self._stored, config.chosen_matcher), config.chosen_fars[0]).value

    @own_precision()
    def compare(
        self,
        first: ImageLike,
        second: ImageLike,
        threshold: float | None = None,
        kind: str = "auto",
        landmarker: str | None = None,
        check_rois: bool = True,
        matcher: str = "auto",
        far: float | None = None,
    ) -> Comparison:
        """Two ROIs or hand photos, as `verify` compares them. The other arguments are its keys."""
        config = replace(
            self._defaults, threshold=threshold, kind=kind, check_rois=check_rois, matcher=matcher, far=far
        )
        config.landmarker = landmarker or config.landmarker
        listing = Listing([as_photo(second)], [Entry("the second image", "")], is_search=False)
        (result,) = search({name_of(first): as_photo(first)}, enrol_once(self._stored, listing, config), config)
        result["rejection"] = next(iter(result["rejected"].values()), None)
        return Comparison(*(result[each.name] for each in fields(Comparison)))

    @own_precision()
    def search(self, probe: ImageLike, gallery: str | os.PathLike[str], **settings: Any) -> dict[str, Any]:
        """What `verify` prints for a gallery folder or list file, which is read anew. `settings` are its keys."""
        config = _changed(self._defaults, settings)
        enrolled = enrol_once(self._stored, list_pictures(os.fspath(gallery), "gallery", config), config)
        (result,) = search({name_of(probe): as_photo(probe)}, enrolled, config)
        return result


class Gallery:
    """Palms that are enrolled once, for many searches. It holds biometric templates.

    `path` is a file from `save` or `enrol`, or an .npz from `export`. `settings` are the keys of `verify`, such as
    recogniser, matcher and mirror.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None, **settings: Any) -> None:
        self._config = config = _changed(verify_defaults(), settings)
        runtime = choose_runtime(config.runtime)
        self._enrolled: Enrolled = (
            load_gallery(Path(path).expanduser(), config, runtime) if path else new_gallery(config, runtime)
        )
        self._versions = {digest_files([Path(path).expanduser()])} if path else set()

    def __len__(self) -> int:
        return len(self._enrolled)

    @property
    def identities(self) -> list[str]:
        return list(dict.fromkeys(entry.identity for entry in self._enrolled.entries))

    @own_precision()
    def add(self, images: ImageLike | Iterable[ImageLike], identity: str | None = None) -> dict[str, str]:
        """ROIs or photos of one `identity`, or a folder or list file that names its palms.

        It returns the reason for each image that could not be used, and raises if that is all of them.
        """
        if isinstance(images, str | os.PathLike):
            listing = list_to_add(os.fspath(images), identity, self._config)
        else:
            require(identity, "set identity= to the name of the palm that these images show")
            listed: list[Any] = [images] if is_one_image(images) else list(cast(Iterable[ImageLike], images))
            require(listed, "there are no images to add")
            entries = [Entry(f"{name_of(each)} ({number})", str(identity)) for number, each in enumerate(listed, 1)]
            pictures = [Path(each) if isinstance(each, str | os.PathLike) else as_photo(each) for each in listed]
            listing = Listing(pictures, entries, identity=str(identity))
        enrolled, rejections = self._enrolled.extended(listing, self._config)
        reasons = {name: each.reason for name, each in rejections.items()}
        require(len(reasons) < len(listing.entries), f"nothing could be enrolled: {next(iter(reasons.values()), '')}")
        self._enrolled = enrolled
        return reasons

    def remove(self, *identities: str) -> None:
        self._enrolled = self._enrolled.without(identities)

    @own_precision()
    def search(self, probe: ImageLike, **settings: Any) -> dict[str, Any]:
        """What `verify` prints. `settings` are its keys, such as far and top."""
        (result,) = search({name_of(probe): as_photo(probe)}, self._enrolled, _changed(self._config, settings))
        return result

    def save(self, path: str | os.PathLike[str]) -> None:
        """To a file that ends in .gallery, which only its owner can read. It replaces only what it read or wrote."""
        file = Path(path).expanduser()
        with locked_gallery(file):
            cause = f"{file} holds another gallery, or has changed since it was read: delete it, or choose another name"
            require(not file.exists() or digest_files([file]) in self._versions, cause)
            save_gallery(file, self._enrolled)
            self._versions.add(digest_files([file]))


def load_recogniser(
    name: str | os.PathLike[str] = BUNDLED, device: str = "auto", precision: str = "auto"
) -> PalmRecogniser:
    """`name` is "bundled", an output folder of `train_recog` or `adapt`, or a weights file."""
    return PalmRecogniser(os.fspath(name), RuntimeConfig(device, precision, "false"))


def _changed(config: VerifyConfig, settings: dict[str, Any]) -> VerifyConfig:
    return typed_config(VerifyConfig, flat_values(config) | as_keys(settings)) if settings else config
