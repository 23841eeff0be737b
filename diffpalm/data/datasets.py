"""Palm datasets as people have them: folders, published names, list files, and our own generated sets."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from diffpalm.artifacts.files import digest_files, digest_value, read_json
from diffpalm.artifacts.output import GENERATING, MANIFEST, read_manifest
from diffpalm.artifacts.records import Kind
from diffpalm.data.checks import dataset_warnings
from diffpalm.data.config import Source
from diffpalm.data.folders import find_images, natural_order
from diffpalm.data.generated import IMAGES, foreign_images, shards_in
from diffpalm.data.images import read_batches
from diffpalm.data.lists import read_list
from diffpalm.data.naming import Label, apply_rule, detect_rule
from diffpalm.data.parallel import map_files
from diffpalm.data.shards import members
from diffpalm.errors import InputError, require
from diffpalm.runtime.config import note

MOST_HELD_OUT = 200


@dataclass(frozen=True)
class Palms:
    name: str
    naming: str
    rotate: int
    paths: list[Path]
    labels: list[Label]
    manifest: dict[str, Any] | None  # if `generate` or `personalize` made it
    foreign: frozenset[Path] = frozenset()  # and these are not its images
    root: Path = Path()

    def generated(self) -> np.ndarray:
        """True for each image that the manifest's command made. All others count as real."""
        return np.array([self.manifest is not None and path not in self.foreign for path in self.paths], bool)

    @property
    def synthetic(self) -> bool:
        """No image shows a real person."""
        return bool(self.manifest and not self.manifest.get("depicts_real_people") and self.generated().all())

    def relative_paths(self) -> list[str]:
        """For results that travel: nothing above the dataset is named."""
        paths = [os.path.abspath(path) for path in (self.root, *self.paths)]  # noqa: PTH100 (links stay as they are)
        start = (
            paths[0]
            if os.path.commonpath(paths) == paths[0]
            else os.path.commonpath(list(map(os.path.dirname, paths[1:])))
        )
        return [Path(path[len(start) :].lstrip(os.sep)).as_posix() for path in paths[1:]]

    @property
    def identities(self) -> list[str]:
        return sorted({label.identity for label in self.labels}, key=lambda name: (natural_order(name), name))

    def classes(self) -> np.ndarray:
        """Each image's index into `identities`."""
        index = {identity: number for number, identity in enumerate(self.identities)}
        return np.array([index[label.identity] for label in self.labels], dtype=np.int64)

    def only(self, identities: Sequence[str]) -> "Palms":
        wanted = set(identities)
        return self.take([row for row, label in enumerate(self.labels) if label.identity in wanted])

    def take(self, rows: Sequence[int] | np.ndarray) -> "Palms":
        return replace(self, paths=[self.paths[row] for row in rows], labels=[self.labels[row] for row in rows])

    def places(self) -> np.ndarray:
        return places_in_class(self.classes())

    def balanced(self, most: int) -> "Palms":
        """Up to `most` images: the first of every identity, then the second of each, and so on."""
        return self.take(np.lexsort((self.classes(), self.places()))[:most])

    def hold_out(self, share: float) -> tuple["Palms", "Palms"]:
        """Split off the last `share` of the identities, up to MOST_HELD_OUT."""
        identities = self.identities
        kept = max(1, len(identities) - min(round(share * len(identities)), MOST_HELD_OUT))
        return self.only(identities[:kept]), self.only(identities[kept:])

    def batches(self, size: int, channels: int, title: str | None = None) -> Iterator[np.ndarray]:
        """With a `title`, it shows its progress."""
        with tqdm(desc=title, total=len(self.paths), unit="image", disable=not title, mininterval=1) as bar:
            for batch in read_batches(self.paths, size, channels, self.rotate):
                yield batch
                bar.update(len(batch))

    def digest(self) -> str:
        files = [digest for batch in map_files(lambda path: digest_files([path]), self.paths) for digest in batch]
        return digest_value([files, self.classes().tolist(), self.rotate])

    def __str__(self) -> str:
        counts = np.bincount(self.classes())
        each = f"{counts.min()}" if counts.min() == counts.max() else f"{counts.min()} to {counts.max()}"
        sizes = f"{len(counts):,} identities, {len(self.paths):,} images, {each} per identity"
        return f"{self.name}: {sizes} (naming={self.naming})"


def places_in_class(classes: np.ndarray) -> np.ndarray:
    """For each entry, how many earlier ones have its class."""
    order, places = np.argsort(classes, kind="stable"), np.empty_like(classes)
    places[order] = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    return places


def open_datasets(sources: Sequence[Source], need_identities: bool = True) -> list[Palms]:
    """Open each source, and give datasets that share a name distinct ones."""
    datasets: list[Palms] = []
    for number, source in enumerate(sources, 1):
        palms = open_palms(source, need_identities)
        if any(palms.name == earlier.name for earlier in datasets):
            palms = replace(palms, name=f"{palms.name}-{number}")
        datasets.append(palms)
    return datasets


def open_palms(source: Source, need_identities: bool = True) -> Palms:
    root = source.path
    require(root.exists(), f"{source.key}={root} does not exist")
    name, manifest = root.resolve().name, None
    empty: list[Path] = []
    if root.is_file():
        name, naming = root.stem, "list"
        paths, labels = read_list(root, source.naming)
        manifest = listed_manifest(root, paths)
    else:
        naming = source.naming
        made_by = _our_output(root)
        if made_by and made_by[1]["command"] in GENERATING:
            root, name, manifest = made_by[0] / IMAGES, made_by[0].resolve().name, made_by[1]
            naming = "folders" if naming == "auto" else naming
        shards = shards_in(root) if manifest else []
        paths = members(shards) if shards else find_images(root, empty)
        prefix, depth = root.resolve().name, len(root.parts)
        names = ["/".join((prefix, *path.parts[depth:])) for path in paths]
        if naming == "auto":
            try:
                naming = detect_rule(names)
            except InputError:
                if need_identities or source.identities or source.split != "all":
                    raise
                naming = "single"
        labels = apply_rule(naming, names)
    palms = Palms(name, naming, source.rotate, paths, labels, manifest, root=root.parent if root.is_file() else root)
    palms = palms.only(choose_identities(palms.identities, source))
    for warning in dataset_warnings(palms.paths, palms.labels, empty):
        note(warning)
    if foreign := foreign_images(palms.paths, manifest):
        note(f"{len(foreign):,} images of {name} were not generated with it, and count as real, such as {min(foreign)}")
    return replace(palms, foreign=foreign)


def choose_identities(identities: list[str], source: Source) -> list[str]:
    """Apply `identities=`, then the open-set 1:1 split (§4.1)."""
    if source.identities:
        spans = [each for each in source.identities if isinstance(each, range)]
        named = {
            each for name in source.identities if isinstance(name, str) for each in _named(name, identities, source)
        }
        matches = [re.search(r"\d+", identity) for identity in identities]
        numbers = [int(match[0]) for match in matches if match] if all(matches) else range(1, len(identities) + 1)
        if spans and min(numbers) == 0:
            _require_counted_from_zero(spans, max(numbers), source)
        pairs = zip(identities, numbers, strict=True)
        identities = [name for name, number in pairs if name in named or any(number in span for span in spans)]
        require(identities, f"identities selects nothing in {source.path}, which has {min(numbers)}-{max(numbers)}")
    middle = len(identities) // 2
    chosen = {"all": identities, "train": identities[:middle], "test": identities[middle:]}[source.split]
    require(chosen, f"split={source.split} leaves no identity in {source.path}")
    return chosen


def _named(name: str, identities: list[str], source: Source) -> list[str]:
    """A person's name takes both hands."""
    found = [identity for identity in identities if f"{identity}/".startswith(f"{name}/")]
    require(found, f"identities names {name}, and {source.path} has only such palms as {identities[0]}")
    return found


def _require_counted_from_zero(spans: list[range], last: int, source: Source) -> None:
    """1-300 is usually meant as the first 300, and label 300 would be a test palm."""
    cause = f"{source.path} numbers its palms from 0 to {last}"
    if any(len(span) > 1 and (span.start == 1 or span[-1] == last + 1) for span in spans):
        shifted = ",".join(f"{max(span.start - 1, 0)}-{max(span[-1] - 1, 0)}" for span in spans)
        raise InputError(f"identities seems to count from 1, and {cause}: write {shifted}, or 1,2-N to skip palm 0")
    if not any(0 in span for span in spans):
        note(f"{cause}, and identities= selects by those numbers")


def _our_output(folder: Path) -> tuple[Path, dict[str, Any]] | None:
    """The folder and manifest of the command that made these images, if it was one of ours."""
    for candidate in (folder, folder.resolve().parent) if folder.resolve().name == IMAGES else (folder,):
        record = read_json(candidate / MANIFEST) if (candidate / MANIFEST).is_file() else None
        if isinstance(record, dict) and record.get("kind") == Kind.MANIFEST:
            manifest = read_manifest(candidate)
            command = manifest["command"]
            require(command in (*GENERATING, "extract_roi"), f"{folder} is the output of {command}, not a dataset")
            require(manifest["complete"], f"{folder} is unfinished: run its {command} command again")
            return candidate, manifest
    return None


def listed_manifest(path: Path, images: Sequence[Path]) -> dict[str, Any] | None:
    """Generated images keep their lineage when a list picks them out."""
    roots = {folder.resolve().parent for folder in {image.parent for image in images}}
    outputs = filter(None, (_our_output(root) for root in roots if root.name == IMAGES))
    manifests = [manifest for _, manifest in outputs if manifest["command"] in GENERATING]
    mixed = manifests and len(roots) > 1
    require(not mixed, f"{path} mixes a generated dataset with other images: give each apart, as data=[a,b]")
    return manifests[0] if manifests else None


def evenly_spaced(count: int, most: int) -> list[int]:
    """Up to `most` evenly spaced indices into range(count)."""
    return np.linspace(0, count - 1, min(count, most)).astype(int).tolist()


def joint_classes(datasets: Sequence[Palms]) -> np.ndarray:
    """Each image's class, with each dataset's identities kept apart."""
    offsets = np.cumsum([0, *(len(palms.identities) for palms in datasets)])
    return np.concatenate([palms.classes() + offset for palms, offset in zip(datasets, offsets, strict=False)])
