"""Synthetic palmprints with Diff-Palm, and the recognisers trained on them. docs/python.md describes these names."""

from typing import TYPE_CHECKING, Any

from diffpalm.errors import InputError

if TYPE_CHECKING:
    from diffpalm.api import (
        Comparison,
        Gallery,
        PalmGenerator,
        PalmRecogniser,
        SyntheticPalms,
        load_generator,
        load_recogniser,
    )

__version__ = "0.2.0.dev0"
__all__ = [
    "Comparison",
    "Gallery",
    "InputError",
    "PalmGenerator",
    "PalmRecogniser",
    "SyntheticPalms",
    "load_generator",
    "load_recogniser",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'diffpalm' has no attribute {name!r}")
    from diffpalm import api  # only now, since it imports torch

    return getattr(api, name)
