"""Optional dependencies."""

import importlib
from typing import Any

from diffpalm.errors import InputError, first_line


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        remedy = f"in the diffpalm folder, run pip install '.[{extra}]'"
        raise InputError(f"{module} cannot be imported ({first_line(error)}): {remedy}") from error
