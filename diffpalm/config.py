"""Between flat keys and the dataclasses that type and check them. Defaults live in configs/*.yaml, never here."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import Field, field, fields, is_dataclass, make_dataclass
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from diffpalm.errors import InputError, explain, require, require_choice


def inline() -> Any:
    """A field that holds a dataclass whose keys stand beside its owner's: lr=, and not loop.lr=."""
    return field(metadata={"inline": True})


def added(before: Any) -> Any:
    """A key that some release lacked. At `before` it acts as that release did, whose folders then stay valid."""
    return field(default=before, kw_only=True, metadata={"added": True})


def flat_fields(schema: Any) -> dict[str, Field]:
    parts = (flat_fields(f.type) if "inline" in f.metadata else {f.name: f} for f in fields(schema))
    return {name: each for part in parts for name, each in part.items()}


def earlier_values(schema: Any) -> dict[str, Any]:
    return {name: each.default for name, each in flat_fields(schema).items() if "added" in each.metadata}


def flat_values(config: Any, omit_added: bool = False) -> Any:
    """The inverse of `typed_config`. `omit_added` leaves out the `added` keys that have their earlier value."""
    if not is_dataclass(config):
        return [flat_values(each, omit_added) for each in config] if isinstance(config, list) else config
    values: dict[str, Any] = {}
    for each in fields(config):
        value = flat_values(getattr(config, each.name), omit_added)
        if not (omit_added and "added" in each.metadata and value == each.default):
            values |= value if "inline" in each.metadata else {each.name: value}
    return values


def typed_config[Config](schema: type[Config], values: Any) -> Config:
    """Merging onto a dataclass rejects wrong types and unknown keys. Building each part runs its own checks."""
    keys = [(name, each.type, field(default=each.default)) for name, each in flat_fields(schema).items()]
    try:
        typed = OmegaConf.merge(OmegaConf.structured(make_dataclass(schema.__name__, keys, kw_only=True)), values)
        return _assembled(schema, vars(OmegaConf.to_object(typed)))
    except OmegaConfBaseException as error:
        raise InputError(explain(error)) from error


def _assembled(schema: Any, flat: dict[str, Any]) -> Any:
    keys = {f.name: _assembled(f.type, flat) if "inline" in f.metadata else flat[f.name] for f in fields(schema)}
    return schema(**keys)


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
            fits = type(value) is kind or (kind, type(value)) == (float, int)
            require(fits, f"{key}.{option} must be {kind.__name__}, got {value!r}")
    return functools.partial(functions[name], **arguments, **fixed)
