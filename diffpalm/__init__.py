"""Synthetic palmprints with Diff-Palm, and the recognisers trained on them. docs/python.md describes these names."""

import importlib
from typing import TYPE_CHECKING, Any

from diffpalm.errors import InputError

if TYPE_CHECKING:
    from diffpalm.api.evaluation import evaluate_model as evaluate_model
    from diffpalm.api.generation import PalmGenerator as PalmGenerator
    from diffpalm.api.generation import SyntheticPalms as SyntheticPalms
    from diffpalm.api.generation import load_generator as load_generator
    from diffpalm.api.images import crop_palm as crop_palm
    from diffpalm.api.matching import Comparison as Comparison
    from diffpalm.api.matching import Gallery as Gallery
    from diffpalm.api.matching import PalmRecogniser as PalmRecogniser
    from diffpalm.api.matching import load_recogniser as load_recogniser

__version__ = "0.2.0.dev0"

_MODULES = {
    **dict.fromkeys(["PalmGenerator", "SyntheticPalms", "load_generator"], "generation"),
    **dict.fromkeys(["Comparison", "Gallery", "PalmRecogniser", "load_recogniser"], "matching"),
    "crop_palm": "images",
    "evaluate_model": "evaluation",
}
__all__ = ["InputError", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'diffpalm' has no attribute {name!r}")
    return getattr(importlib.import_module(f"diffpalm.api.{_MODULES[name]}"), name)  # only now, since it imports torch


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
