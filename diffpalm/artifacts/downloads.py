"""Models that are fetched from their maker on first use."""

import os
import shutil
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path

import filelock

from diffpalm.artifacts.files import atomic
from diffpalm.errors import InputError, first_line, require


def cached_download(url: str, key: str, looks_right: Callable[[Path], bool]) -> Path:
    """The cached copy of `url`. `key` is the setting that names a copy of the user's own."""
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "diffpalm" / Path(url).name
    if path.exists():
        return path
    remedy = f"set {key}= to a copy, or make one with scripts/make_landmarker.py"
    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path.parent.with_suffix(".lock")):  # several ranks may ask at once
        try:
            with atomic(path) as partial:
                with urllib.request.urlopen(url, timeout=20) as response, partial.open("wb") as file:
                    shutil.copyfileobj(response, file)
                whole = looks_right(partial) and not getattr(response, "length", 0)
                require(whole, f"{url} sent something else: {remedy}")
        except (OSError, HTTPException) as error:
            raise InputError(f"{url} cannot be fetched ({first_line(error)}): {remedy}") from error
    return path
