"""Benchmarks that list their pairs: LFW's pairs.txt, and insightface's .bin."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from diffpalm.artifacts.files import digest_value
from diffpalm.data.config import DataKeys, Source, pair_files
from diffpalm.data.datasets import Palms, listed_manifest, places_in_class
from diffpalm.data.folders import find_images
from diffpalm.data.generated import foreign_images
from diffpalm.data.lists import list_lines, listed_image
from diffpalm.data.naming import Label
from diffpalm.data.packed_pairs import read_packed
from diffpalm.errors import require

_FOLDS = 10
Listed = tuple[list[Path], list[bool], int]  # two images for each flag, and the number of folds


@dataclass(frozen=True)
class PairList:
    palms: Palms  # each distinct image once
    rows: np.ndarray  # (pairs, 2), into palms.paths
    same: np.ndarray
    folds: int

    def scores(self, embeddings: np.ndarray) -> np.ndarray:
        return np.einsum("pd,pd->p", *embeddings[self.rows.T])

    def digest(self) -> str:
        return digest_value([self.palms.name, self.palms.digest(), self.rows.tolist(), self.same.tolist(), self.folds])

    def __str__(self) -> str:
        return f"{self.palms.name}: {len(self.same):,} pairs in {self.folds} folds, {self.same.sum():,} of them genuine"


@contextmanager
def open_pair_lists(pairs: Any, keys: DataKeys, name: str = "data") -> Iterator[list[PairList]]:
    """`keys.data` holds the images that a text file names; without it, they lie beside the file."""
    paths = pair_files(pairs, keys.sources("test"))
    place = DataKeys(keys.data or ".", rotate=keys.rotate, check_rois=keys.check_rois) if paths else DataKeys(".")
    (source,) = place.sources("test", name)
    with tempfile.TemporaryDirectory() as scratch:
        yield [_open(path, source.path if keys.data else path.parent, source, Path(scratch)) for path in paths]


def _open(path: Path, folder: Path, source: Source, scratch: Path) -> PairList:
    packed = path.suffix.lower() == ".bin"
    images, same, folds = _unpack(path, scratch) if packed else _read_text(path, folder)
    require(2 <= folds <= len(same), f"{path} has {len(same):,} pairs, which cannot fill {folds} folds")
    require(0 < sum(same) < len(same), f"{path} needs both genuine and impostor pairs")
    distinct = {image: row for row, image in enumerate(dict.fromkeys(images))}
    labels = [Label(str(row)) for row in distinct.values()]
    manifest = listed_manifest(path, images)
    palms = Palms(
        path.stem, "pairs", source.rotate, list(distinct), labels, manifest, foreign_images(distinct, manifest)
    )
    if source.check_rois and not packed:  # those hold faces
        from diffpalm.data.roi_check import require_rois  # it needs torch, and scoring a file of results does not

        require_rois(palms, source.key)
    return PairList(palms, np.array([distinct[image] for image in images]).reshape(-1, 2), np.array(same), folds)


def _unpack(path: Path, scratch: Path) -> Listed:
    encoded, same = read_packed(path)
    files: dict[bytes, Path] = {}
    for number, data in enumerate(encoded, 1):
        if data not in files:
            files[data] = scratch / f"image {number} of {path.name}"
            files[data].write_bytes(data)
    return [files[data] for data in encoded], same, _FOLDS


def _read_text(path: Path, folder: Path) -> Listed:
    lines = [(number, _fields(line)) for number, line in list_lines(path)]
    header = lines.pop(0)[1] if lines and len(lines[0][1]) < 3 and all(map(str.isdecimal, lines[0][1])) else []
    if len(header) == 2:
        promised = 2 * int(header[0]) * int(header[1])
        require(len(lines) == promised, f"{path} has {len(lines):,} pairs, and its first line promises {promised:,}")
    numbered: dict[str, Path] = {}
    images, same = [], []
    for number, fields in lines:
        place = f"{path}, line {number}"
        if len(fields) == 3 and not fields[1].isdecimal() and fields[2] in ("0", "1"):
            images += [listed_image(name, folder, place) for name in fields[:2]]
            same.append(fields[2] == "1")
            continue
        same.append(len(fields) == 3)
        fields = [*fields[:2], fields[0], fields[2]] if len(fields) == 3 else fields
        fits = len(fields) == 4 and all(map(str.isdecimal, fields[1::2]))
        require(fits, f'{place}: expected "name n m", "name n other m", or two image paths and 1 or 0')
        numbered = numbered or {image.stem: image for image in find_images(folder)}
        for stem in (f"{name}_{index.zfill(4)}" for name, index in (fields[:2], fields[2:])):
            require(stem in numbered, f"{place}: {folder} has no image named {stem}")
            images.append(numbered[stem])
    if len(header) == 2:
        return images, same, int(header[0])
    # It names no folds, and may list all genuine pairs first. So each kind is spread evenly over the list.
    kinds = np.array(same, int)
    order = np.argsort((places_in_class(kinds) + 0.5) / np.bincount(kinds)[kinds], kind="stable")
    return [images[2 * row + side] for row in order for side in (0, 1)], [same[row] for row in order], _FOLDS


def _fields(line: str) -> list[str]:
    return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|([^\s,;]+)', line)]
