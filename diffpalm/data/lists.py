"""Text files that list images, with or without their labels."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from diffpalm.data.naming import COLUMN, Label, apply_rule, detect_rule, grouping, session_of
from diffpalm.data.tables import MISSING_LABELS, Row, is_image, read_rows
from diffpalm.errors import InputError, require

# Headers, from the surest name of a palm to the least.
_LABEL_HEADERS = ("label", "palm", "identity", "class", "target", "subject", "person", "user", "pid", "id")


def listed_images(names: Sequence[tuple[str, str]], folder: Path) -> list[Path]:
    """From (place, path) pairs. Paths are relative to `folder`, or else to the working folder.

    Those of another machine lose as few of the folders that they all share as it takes to find the first of them.
    """
    parts = [Path(name.replace("\\", "/")).parts for _, name in names]
    shared = len(os.path.commonprefix([each[:-1] for each in parts]))  # noqa: RUF071 (of tuples)

    def find(path: Sequence[str]) -> Path | None:
        # Path.is_file raises on an overlong name.
        return next(filter(os.path.isfile, (folder.joinpath(*path), Path(*path))), None)

    dropped = next((count for count in range(shared + 1) if find(parts[0][count:])), 0)
    images = []
    for (place, name), path in zip(names, parts, strict=True):
        if (image := find(path[dropped:])) is None:
            raise InputError(f"{place}: {name} does not exist, here or below {folder}: put the list beside its images")
        images.append(image)
    return images


def read_list(path: Path, naming: str = "auto") -> tuple[list[Path], list[Label]]:
    rows = read_rows(path)
    has_header = len(rows) > 1 and not any(map(is_image, rows[0].cells)) and any(map(is_image, rows[1].cells))
    header = [cell.lower() for cell in rows.pop(0).cells] if has_header else []
    require(rows, f"{path} lists no images")
    column = next((index for index, cell in enumerate(rows[0].cells) if is_image(cell)), 0)
    names = [(row.place, _cell(row, column)) for row in rows]
    images, seen = listed_images(names, path.parent), set()
    for (place, name), image in zip(names, images, strict=True):
        require(image not in seen, f"{place}: {name} is listed twice")
        seen.add(image)

    paths = [f"{path.stem}/{Path(name.replace('\\', '/')).as_posix()}" for _, name in names]
    by_rule = naming != "auto" and not naming.startswith(COLUMN)
    columns = _label_columns(path, rows, header, column, naming, by_rule)
    if not columns:
        try:
            return images, apply_rule(naming if by_rule else detect_rule(paths), paths)
        except InputError as error:
            raise InputError(f"{rows[0].place} has no label, and {error}") from error
    when = next((index for index, name in enumerate(header) if name.startswith("session")), None)
    labels = [
        Label(
            "_".join(_label(row, index) for index in columns), session_of(name) if when is None else _label(row, when)
        )
        for row, name in zip(rows, paths, strict=True)
    ]
    if not by_rule:
        return images, labels
    ruled = apply_rule(naming, paths)
    require(grouping(ruled) == grouping(labels), f"{path}'s labels and naming={naming} disagree: leave naming out")
    return images, [
        Label(ours.identity, ours.session or theirs.session) for ours, theirs in zip(ruled, labels, strict=True)
    ]


def _label_columns(
    path: Path, rows: list[Row], header: list[str], images: int, naming: str, by_rule: bool
) -> list[int]:
    """Those that name the palm together. None if the paths must."""
    width = max(len(row.cells) for row in rows)
    if naming.startswith(COLUMN):
        known = {str(index + 1): index for index in range(width)} | {name: index for index, name in enumerate(header)}
        asked = naming.removeprefix(COLUMN).lower().split("+")
        require(known.keys() >= set(asked), f"naming={naming}: the columns of {path} are {', '.join(known)}")
        return [known[name] for name in asked]
    others = [index for index in range(width) if index != images]
    words = {index: re.findall("[a-z]+", header[index]) for index in others if index < len(header)}
    sides = [index for index, found in words.items() if {"hand", "side"} & set(found) and "id" not in found]
    if len(others) > 1:
        # Row numbers, and columns that never change, name no palm.
        others = [i for i in others if 1 < len({_cell(row, i) for row in rows}) < len(rows)] or others
    for wanted in _LABEL_HEADERS:
        named = [index for index in others if wanted in words.get(index, ()) and index not in sides]
        if len(named) == 1:
            return named + sides
    if len(others) > 1 and by_rule:
        return []
    choices = " or ".join(f"naming={COLUMN}{index + 1}" for index in others)
    require(len(others) < 2, f"{path} has several columns that could name the palm: set {choices}, or join some by +")
    return others


def _cell(row: Row, column: int) -> str:
    require(column < len(row.cells), f"{row.place}: expected an image path and a label, in {column + 1} columns")
    return row.cells[column]


def _label(row: Row, column: int) -> str:
    text = _cell(row, column)
    require(text not in MISSING_LABELS, f"{row.place}: the label is {text or 'empty'}, which marks a missing value")
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", text)  # 7, 007 and 7.0 are one label
