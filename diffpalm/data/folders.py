"""Finding the images in a folder."""

import os
import re
from pathlib import Path

from diffpalm.artifacts.output import GENERATING, MANIFEST
from diffpalm.artifacts.paths import CONTACT_SHEET
from diffpalm.artifacts.records import peek_record
from diffpalm.errors import require

MAX_IMAGES = 20_000_000
EXTENSIONS = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".avif"}
EXTENSIONS |= {".heic", ".heif"}  # Pillow cannot read these, and a named error beats skipping them unseen


def natural_order(text: str) -> list[str | int]:
    """A sort key that puts palm2 before palm10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", text))]


def find_images(folder: Path, empty: list[Path] | None = None) -> list[Path]:
    """Every image below `folder`, in natural order. Folders that hold none are added to `empty`.

    Hidden files are left out, and so are our own pictures: plots, sample grids and contact sheets.
    """
    require(folder.is_dir(), f"{folder} is not a folder" if folder.exists() else f"{folder} does not exist")
    found = []
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        visited.add(real := os.path.realpath(parent))
        made_by = peek_record(Path(parent, MANIFEST)).get("command") if MANIFEST in names else None
        require(
            made_by not in GENERATING, f"{folder} holds the generated dataset {parent}: give each apart, as data=[a,b]"
        )
        if made_by == "extract_roi":
            names = [name for name in names if name != CONTACT_SHEET]
        elif made_by:
            folders.clear()
            continue
        shown = (name for name in folders if not name.startswith((".", "__MACOSX")))
        folders[:] = sorted((n for n in shown if os.path.realpath(f"{real}/{n}") not in visited), key=natural_order)
        paths = (Path(parent, name) for name in sorted(names, key=natural_order) if not name.startswith("."))
        found += (images := [path for path in paths if path.suffix.lower() in EXTENSIONS])
        require(len(found) <= MAX_IMAGES, f"{folder} holds more than the limit of {MAX_IMAGES:,} images")
        if empty is not None and not images and not folders:
            empty.append(Path(parent))
    require(found, f"{folder} holds no images")
    return found


def was_mirrored(image: Path) -> bool | None:
    """The mirror= that extract_roi cut this ROI with. None if it does not lie in that command's output."""
    for folder in image.absolute().parents:
        if (folder / MANIFEST).is_file() and (record := peek_record(folder / MANIFEST)).get("command") == "extract_roi":
            return bool(record["settings"]["mirror"])
    return None


def _raise(error: OSError) -> None:
    raise error
