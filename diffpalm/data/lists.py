"""Text files that list images."""

import os
import re
from pathlib import Path

from diffpalm.artifacts.files import read_small
from diffpalm.data.naming import Label
from diffpalm.errors import InputError, require

MISSING_LABELS = {
    "",
    "nan",
    "NaN",
    "NA",
    "N/A",
    "#N/A",
    "<NA>",
    "None",
    "null",
    "NULL",
}  # as pandas, R and Excel write them


def list_lines(path: Path) -> list[tuple[int, str]]:
    """The numbered lines that are neither blank nor comments, without the empty cells that spreadsheets add."""
    try:
        lines = read_small(path).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is neither a folder nor a list file in UTF-8") from None
    trimmed = (line.strip().strip(",; \t") for line in lines)
    return [(number, line) for number, line in enumerate(trimmed, 1) if line and line[0] != "#"]


def listed_image(name: str, folder: Path, place: str) -> Path:
    """Relative to `folder`, or else to the working folder."""
    relative = Path(name.replace("\\", "/"))
    for image in (folder / relative, relative):
        if os.path.isfile(image):  # noqa: PTH113 (Path.is_file raises on an overlong name)
            return image
    raise InputError(f"{place}: {name} does not exist")


def read_list(path: Path) -> tuple[list[Path], list[Label]]:
    """Lines of "<image> <label>"."""
    listed: dict[Path, Label] = {}
    for number, line in list_lines(path):
        place = f"{path}, line {number}"
        match = re.fullmatch(r'"?(.*?[^\s",;])"?[\s,;]+"?([^\s",;]+)"?', line)
        if not match:
            raise InputError(f"{place}: expected an image path and a label")
        require(match[2] not in MISSING_LABELS, f"{place}: the label is {match[2]}, which marks a missing value")
        image = listed_image(match[1], path.parent, place)
        require(image not in listed, f"{place}: {match[1]} is listed twice")
        listed[image] = Label(re.sub(r"^0*(\d+)(\.0+)?$", r"\1", match[2]))  # 7, 007 and 7.0 are one label
    require(listed, f"{path} lists no images")
    return list(listed), list(listed.values())
