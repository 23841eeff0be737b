"""A folder of photos to a folder of ROIs, with the reasons for rejections and a sheet to check by eye."""

import os
import textwrap
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from tqdm import tqdm

from diffpalm.artifacts.files import atomic, write_csv
from diffpalm.artifacts.paths import CONTACT_SHEET
from diffpalm.cropping.cropper import Cropped
from diffpalm.data.images import read_photo, write_png
from diffpalm.data.sheets import contact_sheet
from diffpalm.errors import InputError
from diffpalm.roi.geometry import Frame

REJECTED = "rejected.csv"
_TILE, _COLUMNS = 192, 4
_SHOWN, _SHOWN_REJECTED = 32, 16


def crop_photos(
    root: Path, targets: dict[Path, Path], crop: Callable[[np.ndarray], Cropped], mirror: bool, folder: Path
) -> dict[str, int]:
    """Write each photo's ROI to its target below `folder`, unless it is there. Return the counts."""
    shown = set(list(targets)[:: -(-len(targets) // _SHOWN)])

    def process(path: Path) -> tuple[str | None, list[np.ndarray]]:
        target = folder / targets[path]
        kept = target.exists()  # it may have been corrected by hand, so it is never written again
        if kept and path not in shown:
            return None, []
        try:
            cropped = crop(read_photo(path)).unless_a_back()
        except InputError as error:
            return None if kept else str(error).removeprefix(f"{path} "), []
        if kept:
            return None, _tiles(cropped, read_photo(target).transpose(2, 0, 1))
        if (roi := cropped.roi(mirror)) is not None:
            target.parent.mkdir(parents=True, exist_ok=True)
            write_png(target, roi)
        return cropped.crop.rejection, _tiles(cropped, roi) if path in shown or roi is None else []

    rejected, tiles = [], []
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 16))
    try:
        outcomes = tqdm(pool.map(process, targets), "Cropping", len(targets), unit="photo", mininterval=1)
        for path, (reason, pair) in zip(targets, outcomes, strict=True):
            if reason:
                rejected.append((path.relative_to(root).as_posix(), reason))
            if path in shown or len(rejected) <= _SHOWN_REJECTED:
                tiles += pair
    finally:
        pool.shutdown(cancel_futures=True)  # or Ctrl-C would wait for every photo

    write_csv(folder / REJECTED, [("photo", "reason"), *rejected])
    if tiles:
        sheet = contact_sheet([tiles[start : start + 2 * _COLUMNS] for start in range(0, len(tiles), 2 * _COLUMNS)])
        with atomic(folder / CONTACT_SHEET) as partial:
            Image.fromarray(sheet.transpose(1, 2, 0)).save(partial, "JPEG", quality=90)
    return {"photos": len(targets), "rejected": len(rejected)}


def _tiles(cropped: Cropped, roi: np.ndarray | None) -> list[np.ndarray]:
    """The photo with its box, whose finger side is thick; then the ROI, or the reason that there is none."""
    height, width = cropped.photo.shape[:2]
    view = Frame.around(complex(width, height) / 2, max(height, width), _TILE)
    thumbnail, note = view.cut(cropped.photo), np.full((_TILE, _TILE, 3), 235, np.uint8)
    if cropped.crop.frame:
        corners = (cropped.crop.frame.corners() - view.origin) / view.step
        points = np.stack([corners.real, corners.imag], axis=1).round().astype(np.int32)
        colour = (255, 0, 0) if roi is None else (0, 255, 0)
        cv2.polylines(thumbnail, [points], True, colour, 1, cv2.LINE_AA)
        cv2.polylines(thumbnail, [points[:2]], False, colour, 3, cv2.LINE_AA)
    for line, text in enumerate(textwrap.wrap(cropped.crop.rejection or "", 20)):
        cv2.putText(note, text, (8, 80 + 20 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (200, 0, 0), 1, cv2.LINE_AA)
    second = note if roi is None else cv2.resize(np.ascontiguousarray(roi.transpose(1, 2, 0)), (_TILE, _TILE))
    return [thumbnail.transpose(2, 0, 1), second.transpose(2, 0, 1)]
