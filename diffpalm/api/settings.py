"""A caller's keyword arguments as a command's keys."""

import os
from collections.abc import Collection
from typing import Any

from diffpalm.errors import require


def as_keys(settings: dict[str, Any], command: str = "", only_there: Collection[str] = ()) -> dict[str, Any]:
    """Paths become text. The keys in `only_there` mean nothing outside `command`, and are refused."""
    for key in settings:
        require(key not in only_there, f"{key} is a key of the {command} command only")
    return {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in settings.items()}
