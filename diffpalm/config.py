"""What every command's settings have in common. Defaults live in configs/*.yaml, never here."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import yaml
from omegaconf import OmegaConf

from diffpalm.errors import require, require_choice

CONFIGS = Path(__file__).resolve().parent / "configs"
ASSETS = Path(__file__).resolve().parent / "assets"
BUNDLED = "bundled"
PRIOR_FILE = "prior.json"
DEFORMATIONS_FILE = "deformations.json"
GENERATOR_FILE = "generator.safetensors"
PALM_CHECK_FILE = "palm_check.safetensors"
RECOGNISER_FILE = "recogniser.safetensors"


@dataclass
class CommandConfig:
    POSITIONAL: ClassVar[tuple[str, ...]] = ()  # the keys that bare arguments fill

    out: str | None

    def __post_init__(self) -> None:
        """Subclasses check their own keys, then call this."""


def locate(key: str, value: str, filename: str) -> Path:
    """The file that a key such as generator= names: the bundled one, the one in an output folder, or itself."""
    path = ASSETS if value == BUNDLED else Path(value).expanduser()
    path = path / filename if path.is_dir() else path
    require(path.is_file(), f"{key}={value}: {path} does not exist")
    return path


def typed_config[Config](schema: type[Config], values: Any) -> Config:
    """Merging onto the dataclass rejects wrong types and unknown keys. Building it runs its own checks."""
    return OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(schema), values))  # type: ignore[return-value]


def default_values(command: str, *layers: Mapping[str, Any]) -> Any:
    """A command's YAML, read without Hydra, with each of `layers` put over it as a config= file would be."""
    values: Any = OmegaConf.load(CONFIGS / f"{command}.yaml")
    groups = {group: choice for entry in values.pop("defaults") if entry != "_self_" for group, choice in entry.items()}
    recipes = {path.parent.name: path for path in CONFIGS.glob(f"*/{command}.yaml")}
    pending = [{group: choice for group, choice in groups.items() if choice}, *map(dict, layers)]
    while pending:
        layer = pending.pop(0)
        if "config" in layer:
            pending[:0] = [_load_choice("config", layer.pop("config"), recipes), layer]
            continue
        for group in [key for key in groups if isinstance(layer.get(key), str)]:
            chosen = _load_choice(
                group, layer.pop(group), {path.stem: path for path in (CONFIGS / group).glob("*.yaml")}
            )
            values.update(chosen if group == "dataset" else {group: chosen})
        values = OmegaConf.merge(values, layer)
    return values


def _load_choice(key: str, choice: str, files: Mapping[str, Path]) -> dict[str, Any]:
    require_choice(key, choice, sorted(files))
    return yaml.safe_load(files[choice].read_bytes())


def configured[Result](
    key: str, functions: Mapping[str, Callable[..., Result]], options: Mapping[str, Any], **fixed: Any
) -> Callable[..., Result]:
    """The function that a YAML file names, with the file's other keys bound to it."""
    arguments = dict(options)
    name = arguments.pop("name", None)
    require_choice(f"{key}.name", name, functions)
    parameters = inspect.signature(functions[name]).parameters
    for option, value in arguments.items():
        require(option in parameters, f"{key}.{option} is not a setting of {name}")
        kind = parameters[option].annotation
        if kind in (int, float, bool, str):
            require(
                type(value) is kind or (kind, type(value)) == (float, int),
                f"{key}.{option} must be {kind.__name__}, got {value!r}",
            )
    return functools.partial(functions[name], **arguments, **fixed)
