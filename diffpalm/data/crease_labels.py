"""Labelled principal lines, from one JSON file or a folder of LabelMe files."""

from pathlib import Path
from typing import Any

import numpy as np

from diffpalm.artifacts.files import read_json
from diffpalm.creases.fitting import LINES
from diffpalm.creases.gaussian import TERMS
from diffpalm.errors import InputError, require

FEWEST_PALMS = 5


def read_labels(path: Path) -> list[list[np.ndarray]]:
    """Each palm's life, head and heart lines: points in [0, 1], y downwards, thumb on the left."""
    require(path.exists(), f"labels={path} does not exist")
    if path.is_dir():
        files = sorted(path.rglob("*.[jJ][sS][oO][nN]"))
        visible = (file for file in files if not any(part.startswith(".") for part in file.relative_to(path).parts))
        palms = [_checked(_labelme_lines(file), str(file)) for file in visible]
    else:
        record = read_json(path)
        require(isinstance(record, dict) and isinstance(record.get("palms"), list), f'{path} has no "palms" list')
        palms = [_checked(lines, f"{path}, palm {number}") for number, lines in enumerate(record["palms"], 1)]
    require(len(palms) >= FEWEST_PALMS, f"labels={path} holds {len(palms)} palms, and a fit needs {FEWEST_PALMS}")
    return palms


def _labelme_lines(path: Path) -> list[np.ndarray]:
    record = read_json(path)
    try:
        size = np.array([record["imageWidth"], record["imageHeight"]], float)
        shapes = (each for each in record["shapes"] if each.get("shape_type") not in ("point", "rectangle", "circle"))
        lines = [(str(each["label"]).lower(), np.array(each["points"], float).reshape(-1, 2) / size) for each in shapes]
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f"{path} is not a LabelMe file with shapes, imageWidth and imageHeight") from None
    named = [[points for label, points in lines if name in label] for name in LINES]
    if all(len(found) == 1 for found in named):
        return [found[0] for found in named]
    # With other names, the lines lie in this order from the wrist up.
    return sorted((points for _, points in lines), key=lambda points: -points[:, 1].mean())


def _checked(palm: Any, where: str) -> list[np.ndarray]:
    try:
        lines = [np.array(line, float).reshape(len(line), 2) for line in palm]
    except (TypeError, ValueError):
        raise InputError(f"{where}: each line must be a list of [x, y] numbers") from None
    require(len(lines) == len(LINES), f"{where}: expected the life, head and heart lines, found {len(lines)} lines")
    for name, line in zip(LINES, lines, strict=True):
        require((np.abs(line - 0.5) < 0.75).all(), f"{where}: the {name} line lies outside the image (0 to 1)")
        require(len(np.unique(line[:, 0])) >= TERMS, f"{where}: the {name} line needs {TERMS} points with distinct x")
    # The lines run down and away from the thumb. If they run the other way, this is the other hand.
    if sum(np.cov(line.T)[0, 1] for line in lines) < 0:
        return [line * (-1, 1) + (1, 0) for line in lines]
    return lines
