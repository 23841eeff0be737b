"""The Python API. It reads the commands' YAML for its defaults, and calls the code that they call."""

import operator
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset

from diffpalm.artifacts.paths import BUNDLED
from diffpalm.composer import load_config
from diffpalm.config import flat_values, typed_config
from diffpalm.data.images import fit_photo, read_photo, upright_pixels
from diffpalm.errors import InputError, require, require_range
from diffpalm.evaluation.config import VerifyConfig
from diffpalm.evaluation.embedding import embed_images, ready_recogniser
from diffpalm.evaluation.enrolment import Gallery, Listing, enrol, list_gallery
from diffpalm.evaluation.gallery import calibration_of, choose_limits, search
from diffpalm.evaluation.thresholds import calibrated_threshold
from diffpalm.generation.config import GenerateConfig
from diffpalm.generation.synthesis import Pair, Synthesiser
from diffpalm.pixels import to_bytes
from diffpalm.runtime.config import RuntimeConfig
from diffpalm.runtime.device import choose_runtime

# A file, a Pillow image, or a (C, H, W) tensor: uint8, or floats from 0 to 1.
ImageLike = str | os.PathLike[str] | Image.Image | Tensor

_ONLY_FOR_FOLDERS = {"generator", "out", "ids", "samples", "save_creases", "max_similarity", "avoid", "recogniser"}


class PalmGenerator:
    """Synthesises palms. Identities and samples count from 1, and each is the image that `generate` writes for it."""

    def __init__(self, config: GenerateConfig) -> None:
        self._synthesiser = Synthesiser(config, choose_runtime(config.runtime))
        self._synthesiser.runtime.accelerate(self._synthesiser.network)

    def __reduce__(self) -> tuple[Any, ...]:
        return PalmGenerator, (self._synthesiser.config,)  # a DataLoader's workers load their own

    def creases(self, identities: int | Iterable[int]) -> Tensor:
        """uint8 (identities, 1, H, W), dark on white. A number n stands for identities 1 to n."""
        return torch.from_numpy(np.stack([self._synthesiser.crease_map(i) for i in self._numbers(identities)]))

    def generate(self, identities: int | Iterable[int], samples: int) -> Tensor:
        """uint8 (identities, samples, C, H, W) on the CPU. A number n stands for identities 1 to n."""
        require_range("samples", samples, 1)
        pairs = [(identity, sample) for identity in self._numbers(identities) for sample in range(1, samples + 1)]
        return self._render(pairs).unflatten(0, (-1, samples))

    def _render(self, pairs: Sequence[Pair]) -> Tensor:
        return torch.from_numpy(np.concatenate([to_bytes(images) for _, images in self._synthesiser.batches(pairs)]))

    def _numbers(self, identities: int | Iterable[int]) -> list[int]:
        listed = identities if isinstance(identities, Iterable) else range(1, identities + 1)
        numbers = list(map(operator.index, listed))
        require(numbers, "identities is empty")
        for number in (min(numbers), max(numbers)):
            require_range("an identity", number, 1, len(self._synthesiser.map_files) or 2**62)
        return numbers


class SyntheticPalms(Dataset[tuple[Any, int]]):
    """`ids` × `samples` palms, made on demand. An item is a (C, H, W) image from 0 to 1, and a label from 0."""

    def __init__(
        self, generator: PalmGenerator, ids: int, samples: int, transform: Callable[[Tensor], Any] | None = None
    ) -> None:
        generator._numbers([ids])
        require_range("samples", samples, 1)
        self.generator, self.ids, self.samples, self.transform = generator, ids, samples, transform

    def __len__(self) -> int:
        return self.ids * self.samples

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[tuple[Any, int]]:
        """A DataLoader asks for a whole batch here, which is then sampled together."""
        places = [divmod(range(len(self))[index], self.samples) for index in indices]
        images = self.generator._render([(label + 1, sample + 1) for label, sample in places]) / 255
        transformed = map(self.transform, images) if self.transform else images
        return [(image, label) for image, (label, _) in zip(transformed, places, strict=True)]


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
        self._defaults = load_config("verify", VerifyConfig, {"probe": "probe", "gallery": "gallery"})

    def embed(self, rois: Iterable[ImageLike]) -> Tensor:
        """Float32 (N, D) on the CPU, from ROIs of any size. A (N, C, H, W) tensor serves as a list of them."""
        require(not isinstance(rois, str | os.PathLike | Image.Image), "embed takes several images: put one in a list")
        network = self._stored.network
        channels, size, _ = network.shape
        pixels = [fit_photo(_as_photo(roi), size, channels) for roi in rois]
        return torch.from_numpy(embed_images(network, [np.stack(pixels)] if pixels else [], len(pixels)))

    def threshold(self, far: float | None = None, matcher: str = "cosine") -> float:
        """The stored threshold that keeps false matches within `far`. By default it is for the cosine of `embed`."""
        config = self._config({"far": far, "matcher": matcher})
        return calibrated_threshold(calibration_of(self._stored, config.chosen_matcher), config.chosen_fars[0]).value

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
        limits = choose_limits(self._stored, 1, config)
        gallery = enrol(self._stored.network, Listing([_as_photo(second)], ["the second image"], [""], False), config)
        result = search(_as_photo(first), gallery, limits, config)
        result["rejection"] = next(iter(result["rejected"].values()), None)
        return Comparison(*(result[each.name] for each in fields(Comparison)))

    def enrol(self, gallery: str | os.PathLike[str], **settings: Any) -> Gallery:
        """Read a gallery folder or list file once, for many searches. `settings` are the keys of `verify`."""
        config = self._config(settings, gallery)
        return enrol(self._stored.network, list_gallery(config), config, embed=True)

    def search(self, probe: ImageLike, gallery: str | os.PathLike[str] | Gallery, **settings: Any) -> dict[str, Any]:
        """What `verify` prints for a gallery, or for what `enrol` made of one. `settings` are its keys."""
        config = self._config(settings, None if isinstance(gallery, Gallery) else gallery)
        if not isinstance(gallery, Gallery):
            gallery = enrol(self._stored.network, list_gallery(config), config)
        require(gallery.recogniser is self._stored.network, "this gallery was enrolled by another recogniser")
        return search(_as_photo(probe), gallery, choose_limits(self._stored, len(gallery), config), config)

    def _config(self, settings: dict[str, Any], gallery: str | os.PathLike[str] | None = None) -> VerifyConfig:
        config = typed_config(VerifyConfig, flat_values(self._defaults) | settings)
        config.gallery = config.gallery if gallery is None else os.fspath(gallery)
        return config


def load_generator(name: str | os.PathLike[str] = BUNDLED, **settings: Any) -> PalmGenerator:
    """`name` and `settings` are the keys of `generate`: for example K=200, gamma=0.5, prior="joint", seed=3."""
    for key in settings.keys() & _ONLY_FOR_FOLDERS:
        raise InputError(f"{key} is a key of the generate command only")
    plain = {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in settings.items()}
    return PalmGenerator(load_config("generate", GenerateConfig, plain, {"generator": os.fspath(name)}))


def load_recogniser(
    name: str | os.PathLike[str] = BUNDLED, device: str = "auto", precision: str = "auto"
) -> PalmRecogniser:
    """`name` is "bundled", an output folder of `train_recog` or `adapt`, or a weights file."""
    return PalmRecogniser(os.fspath(name), RuntimeConfig(device, precision, "false"))


def _as_photo(image: ImageLike) -> np.ndarray:
    if isinstance(image, Image.Image):
        return upright_pixels(image)
    if isinstance(image, str | os.PathLike):
        return read_photo(Path(image))
    require(isinstance(image, Tensor), f"an image must be a path, a Pillow image or a tensor, not {type(image)}")
    require(image.ndim == 3 and len(image) in (1, 3), f"an image must be (1 or 3, H, W), got {tuple(image.shape)}")
    if image.dtype != torch.uint8:
        in_range = image.is_floating_point() and image.min() >= 0 and image.max() <= 1
        require(in_range, "an image must be uint8, or floats from 0 to 1")
        image = (255 * image.detach().float()).round().byte()
    return image.cpu().expand(3, -1, -1).permute(1, 2, 0).contiguous().numpy()
