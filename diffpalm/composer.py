"""The one config composer, for commands, `pipeline` and the API: a command's YAML, with layers of settings over it.

A layer may set a key, choose a group's file by name, or read another layer from `config`. `config_dir` names a
folder with more group files.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from diffpalm.artifacts.files import require_size
from diffpalm.artifacts.output import CONFIG, MANIFEST
from diffpalm.artifacts.specs import stored_defaults
from diffpalm.config import earlier_values, typed_config
from diffpalm.errors import require, require_choice

CONFIGS = Path(__file__).resolve().parent / "configs"
_MOST_BYTES = 1_000_000

type Layer = Mapping[str, Any]


def load_config[Config](command: str, schema: type[Config], *layers: Layer) -> Config:
    return typed_config(schema, compose(command, *layers, schema=schema))


def compose(command: str, *layers: Layer, schema: Any = None) -> dict[str, Any]:
    """Later layers win, and all win over the defaults that stored weights bring. Interpolations are left unresolved."""
    parts = [part for layer in layers for part in _with_config_file(command, layer, schema)]
    values = _layered(command, parts)
    stored = stored_defaults(command, values, {key for part in parts for key in part})
    return _layered(command, [stored, *parts]) if stored else values


def _layered(command: str, given: Sequence[Layer]) -> dict[str, Any]:
    layers = list(map(dict, given))
    folders = [CONFIGS, *(Path(layer["config_dir"]).expanduser() for layer in layers if layer.get("config_dir"))]
    values, groups = _inherited(CONFIGS / f"{command}.yaml", choices("shared")), command_groups(command)
    chosen = {key for layer in layers for key, value in layer.items() if isinstance(value, str)}
    for layer in ({group: name for group, name in groups.items() if name and group not in chosen}, *layers):
        for group in filter(layer.__contains__, groups):
            values = _choose(group, layer, values, choices(group, folders))
        values = _merged(values, {key: value for key, value in layer.items() if key != "config_dir" or key in values})
    return values


def command_groups(command: str) -> dict[str, str | None]:
    """The keys that choose a YAML file, each with its default."""
    entries = read_yaml(CONFIGS / f"{command}.yaml")["defaults"]
    return {group: name for entry in entries if isinstance(entry, dict) for group, name in entry.items()}


def choices(group: str, folders: Sequence[Path] = (CONFIGS,)) -> dict[str, Path]:
    return {path.stem: path for folder in folders for path in sorted((folder / group).glob("*.yaml"))}


def read_yaml(path: Path) -> dict[str, Any]:
    require_size(path, path.stat().st_size, _MOST_BYTES)
    with path.open("rb") as file:
        values: Any = OmegaConf.to_container(OmegaConf.load(file))
    require(isinstance(values, dict), f"{path} must hold keys and values")
    return values


def _with_config_file(command: str, layer: Layer, schema: Any) -> list[Layer]:
    if "config" not in layer:
        return [layer]
    recipe = CONFIGS / (name := str(layer["config"])) / f"{command}.yaml"
    path = recipe if name.isidentifier() and recipe.is_file() else Path(name).expanduser()
    require(path.is_file(), f"config={name} does not exist")
    # An output folder's config lacks the keys that were added since, and means what they replaced.
    earlier = earlier_values(schema) if schema and path.name == CONFIG and path.with_name(MANIFEST).exists() else {}
    return [earlier | read_yaml(path), {key: value for key, value in layer.items() if key != "config"}]


def _choose(group: str, layer: dict[str, Any], values: dict[str, Any], files: dict[str, Path]) -> dict[str, Any]:
    """`values`, with this group started from the file that `layer` chooses.

    It takes a file's name out of `layer`, and leaves keys there.
    """
    if isinstance(choice := layer[group], Mapping):
        if "name" not in choice or choice["name"] == values.get(group, {}).get("name"):
            return values
        # Another function takes other keys, so they start from a file that names it.
        named = [_inherited(files[stem], files) for stem in sorted(files, key=lambda stem: stem != choice["name"])]
        return values | {group: next((each for each in named if each.get("name") == choice["name"]), {})}
    if group == "backbone" and str(choice).startswith("timm/"):
        return values | {group: _inherited(files["timm"], files) | {"model": layer.pop(group)}}
    require_choice(group, layer.pop(group), list(files))
    chosen = _inherited(files[choice], files)
    return _merged(values, chosen) if b"@package _global_" in files[choice].read_bytes() else values | {group: chosen}


def _inherited(path: Path, files: dict[str, Path]) -> dict[str, Any]:
    """A file over those of `files` that its `defaults` list names."""
    values = read_yaml(path)
    for base in reversed(values.pop("defaults", [])):
        if isinstance(base, str) and base != "_self_":
            require_choice(f"{path}: defaults", Path(base).name, [name for name in files if files[name] != path])
            values = _merged(_inherited(files[Path(base).name], files), values)
    return values


def _merged(below: Any, above: Any) -> Any:
    if isinstance(below, Mapping) and isinstance(above, Mapping):
        return {**below, **{key: _merged(below.get(key), value) for key, value in above.items()}}
    return above
