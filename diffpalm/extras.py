"""Optional dependencies."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from diffpalm.errors import InputError, first_line


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        remedy = f"in the diffpalm folder, run pip install '.[{extra}]'"
        raise InputError(f"{module} cannot be imported ({first_line(error)}): {remedy}") from error


@contextmanager
def loading(what: str) -> Iterator[None]:
    """Around the loading of a public model. The hub's clients raise many kinds of error, from HTTP to validation."""
    try:
        yield
    except Exception as error:
        raise InputError(f"{what} cannot be loaded: {first_line(error)}") from error
