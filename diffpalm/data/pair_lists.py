"""Benchmarks that list their pairs: LFW's pairs.txt, and insightface's .bin."""

import itertools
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
from diffpalm.data.lists import listed_images
from diffpalm.data.naming import Label
from diffpalm.data.packed_pairs import read_packed
from diffpalm.data.tables import FLAGS, Row, is_image, read_rows
from diffpalm.errors import require

_FOLDS = 10
_FORMS = '"name n m", "name n other m", or two image paths and 1 or 0'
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
        path.stem, "pairs", source.rotate, list(distinct), labels, manifest, foreign_images(list(distinct), manifest)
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
    rows = read_rows(path)
    first = rows[0].cells if rows else []
    counts = first if len(first) < 3 and all(map(str.isdecimal, first)) else []
    if counts or (len(rows) > 1 and not any(cell.isdecimal() or is_image(cell) for cell in first)):
        rows = rows[1:]
    if len(counts) == 2:
        promised = 2 * int(counts[0]) * int(counts[1])
        require(len(rows) == promised, f"{path} has {len(rows):,} pairs, and its first line promises {promised:,}")
    images: list[Path] = []
    same: list[bool] = []
    for has_paths, run in itertools.groupby(rows, lambda row: any(map(is_image, row.cells))):
        their_images, theirs = (_path_pairs if has_paths else _numbered_pairs)(list(run), folder)
        images, same = images + their_images, same + theirs
    if len(counts) == 2 and int(counts[0]) > 1:
        return images, same, int(counts[0])
    # It names no folds, and may list all genuine pairs first. So each kind is spread evenly over the list.
    kinds = np.array(same, int)
    order = np.argsort((places_in_class(kinds) + 0.5) / np.bincount(kinds)[kinds], kind="stable")
    return [images[2 * row + side] for row in order for side in (0, 1)], [same[row] for row in order], _FOLDS


def _path_pairs(rows: list[Row], folder: Path) -> tuple[list[Path], list[bool]]:
    """Two paths and a flag in any order; or, as in CALFW, two lines of a path and a number that is 0 for impostors."""
    if all(len(cells) == 2 and cells[1].isdecimal() for _, cells in rows):
        require(len(rows) % 2 == 0, f"{rows[-1].place} has no second line to make a pair with")
        for first, second in itertools.batched(rows, 2):
            require(first.cells[1] == second.cells[1], f"{second.place}: a pair's two lines must have one number")
        names = [(place, cells[0]) for place, cells in rows]
        return listed_images(names, folder), [int(cells[1]) > 0 for _, cells in rows[::2]]
    for place, cells in rows:
        require(sum(map(is_image, cells)) == 2 < len(cells) == len(rows[0].cells), f"{place}: expected {_FORMS}")
    # A column of fold or row numbers holds others too.
    columns = [[FLAGS.get(cell.lower()) for cell in each] for each in zip(*(row.cells for row in rows), strict=True)]
    flags = [column for column in columns if None not in column]
    flags = [column for column in flags if len(set(column)) > 1] or flags[:1]
    require(len(flags) == 1, f"{rows[0].place}: expected one column that marks genuine pairs by 1 and impostors by 0")
    names = [(place, cell) for place, cells in rows for cell in cells if is_image(cell)]
    return listed_images(names, folder), list(map(bool, flags[0]))


def _numbered_pairs(rows: list[Row], folder: Path) -> tuple[list[Path], list[bool]]:
    """LFW's lines."""
    numbered: dict[str, Path] = {}
    images = []
    for place, cells in rows:
        fields = [*cells[:2], cells[0], cells[2]] if len(cells) == 3 else cells
        require(len(fields) == 4 and all(map(str.isdecimal, fields[1::2])), f"{place}: expected {_FORMS}")
        numbered = numbered or {image.stem: image for image in find_images(folder)}
        for stem in (f"{name}_{index.zfill(4)}" for name, index in (fields[:2], fields[2:])):
            require(stem in numbered, f"{place}: {folder} has no image named {stem}")
            images.append(numbered[stem])
    return images, [len(cells) == 3 for _, cells in rows]
