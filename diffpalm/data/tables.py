"""Text files of rows and columns, as spreadsheets and scripts write them."""

import csv
import os
import re
from pathlib import Path
from typing import NamedTuple

from diffpalm.artifacts.files import read_small
from diffpalm.data.folders import EXTENSIONS
from diffpalm.errors import InputError

# As pandas, R and Excel write them.
MISSING_LABELS = {"", "nan", "NaN", "NA", "N/A", "#N/A", "<NA>", "None", "null", "NULL"}
# Whether a pair shows one palm.
FLAGS = dict.fromkeys(("1", "1.0", "+1", "true", "genuine", "same", "target"), True) | dict.fromkeys(
    ("0", "0.0", "-1", "-1.0", "false", "impostor", "imposter", "different", "diff", "nontarget"), False
)
_IMAGE_END = rf"(?:{'|'.join(map(re.escape, EXTENSIONS))})"
# Between spaces, a path may hold spaces of its own. It starts at the first word that is not a bare number.
_SPACED_CELL = re.compile(rf'"([^"]*)"|((?![-+\d.]+\s)\S.{{0,500}}?{_IMAGE_END}(?!\S)|\S+)', re.IGNORECASE)


class Row(NamedTuple):
    place: str  # for messages
    cells: list[str]


def is_image(cell: str) -> bool:
    return bool(re.search(f"{_IMAGE_END}$", cell, re.IGNORECASE))


def read_rows(path: Path) -> list[Row]:
    """Without blank lines, comments, and the empty cells that spreadsheets add at the end of a row."""
    try:
        text = read_small(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is neither a folder nor text in UTF-8: save it as UTF-8") from None
    lines = {n: line for n, line in enumerate(text.splitlines(), 1) if line.strip(",;| \t")[:1] not in ("", "#")}
    # A first line may be a lone count.
    body = list(lines.values())[len(lines) > 1 :]
    separator = next((mark for mark in "\t;,|" if all(mark in line.rstrip() for line in body)), None)
    if separator is None and body and all(_is_name_then_path(line, path.parent) for line in body[:20]):
        separator = " "
    rows = []
    for number, line in lines.items():
        place = f"{path}, line {number}"
        cells = [cell.strip() for cell in _cells(line, separator, place)]
        while cells and not cells[-1]:
            cells.pop()
        rows.append(Row(place, cells))
    while rows and all(len(row.cells) > 1 and not row.cells[0] for row in rows):
        rows = [Row(place, cells[1:]) for place, cells in rows]
    return [row for row in rows if row.cells]


def _is_name_then_path(line: str, folder: Path) -> bool:
    """Only the files tell "ann left/1.png" from a path that has a space in it."""
    first, *_, last = [*line.split(), line.split()[-1]]
    return first != last and not is_image(first) and os.path.isfile(folder / last)  # noqa: PTH113 (overlong names)


def _cells(line: str, separator: str | None, place: str) -> list[str]:
    if separator is None:
        return [quoted or bare for quoted, bare in _SPACED_CELL.findall(line)]
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"{place} cannot be read: {error}") from error
