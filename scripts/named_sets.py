"""Datasets on a script's command line."""

from collections.abc import Iterable

from diffpalm.data.config import DataKeys
from diffpalm.data.datasets import Palms, open_palms


def open_named(text: str) -> Palms:
    """FOLDER, FOLDER:IDENTITIES or FOLDER:IDENTITIES:ROTATE."""
    path, identities, rotate = [*text.split(":"), "", ""][:3]
    (source,) = DataKeys(path, identities=identities or None, rotate=rotate or 0).sources("train")
    return open_palms(source, need_identities=False)


def open_cameras(texts: Iterable[str]) -> dict[str, Palms]:
    """Each is NAME= and then the same."""
    return {name: open_named(rest) for name, rest in (text.split("=", 1) for text in texts)}
