"""The command line: flags, overrides, sweeps, and errors as one line. Nothing here imports torch."""

import difflib
import functools
import io
import itertools
import os
import re
import sys
import typing
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from diffpalm.composer import command_groups, compose
from diffpalm.config import flat_fields, typed_config
from diffpalm.errors import InputError, explain, require
from diffpalm.runtime.signals import terminating_as_interrupt
from diffpalm.usage import usage

_SWITCHES = {"-m": "sweep", "--multirun": "sweep", "--resolve": "resolve"}


def run[Config](
    command: str, schema: type[Config], main: Callable[[Config], object], argv: Sequence[str] | None = None
) -> None:
    """Run `main` once for each job on the command line. Bad input exits with status 2."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    _suit_any_console()
    if {"-h", "--help"} & set(arguments):
        print(usage(command, sys.modules[main.__module__].__doc__ or ""))
        return
    with _one_line_errors(), terminating_as_interrupt():
        types = {name: each.type for name, each in flat_fields(schema).items()}
        flags = {"compile", *(key for key, kind in types.items() if kind is bool)}
        values, switches = split_arguments(arguments, flags, getattr(schema, "POSITIONAL", ()))
        printing = values.pop("cfg", None)
        types |= dict.fromkeys([*command_groups(command), "config", "config_dir"], str)
        overrides = [_override(key, value, types, "sweep" in switches) for key, value in values.items()]
        jobs = _jobs(command, schema, OverridesParser.create().parse_overrides(overrides))
        for job in jobs if printing else ():
            print(OmegaConf.to_yaml(job, resolve="resolve" in switches))
        for config in [] if printing else [typed_config(schema, job) for job in jobs]:
            main(config)


def _suit_any_console() -> None:
    os.environ.pop("MPLBACKEND", None)  # a notebook's may not be installed here, and we only draw to files
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


@contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError, HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        print(f"error: {explain(error)}", file=sys.stderr)
        raise SystemExit(2) from None
    except (MemoryError, RuntimeError) as error:
        # torch's own errors cannot be named without importing it, and some have no class of their own.
        if "MemoryError" in type(error).__name__ or "can't allocate memory" in str(error):
            print("error: out of memory: lower batch_size, or set micro_batch when training", file=sys.stderr)
        elif "gloo/transport" in str(error):
            print("error: another rank has stopped: run the same command to carry on", file=sys.stderr)
        else:
            raise
        raise SystemExit(2) from None
    except KeyboardInterrupt:
        print("Stopped. Run the same command to carry on.", file=sys.stderr)
        raise SystemExit(130) from None


def split_arguments(
    arguments: Sequence[str], flags: set[str], positional: Sequence[str]
) -> tuple[dict[str, str], list[str]]:
    """Keys with their values, however they were written, and the switches that are no key's."""
    values, options = {}, []
    rest = list(arguments)
    while rest:
        argument = rest.pop(0)
        key, equals, value = argument.partition("=")
        if argument in _SWITCHES:
            options.append(_SWITCHES[argument])
            continue
        if not key.startswith("--") and (not equals or (positional and Path(argument).exists())):
            unfilled = [name for name in positional if name not in values]
            require(unfilled, f"{argument!r} is neither key=value nor --key value")
            values[unfilled[0]] = _quoted(argument.replace("${", "\\${"))
            continue
        name = key.removeprefix("--").replace("-", "_")
        if not equals and name in flags:
            value = rest.pop(0) if rest and set(rest[0].lower().split(",")) <= {"true", "false", "auto"} else "true"
        elif not equals:
            require(rest and not rest[0].startswith("--"), f"{key} needs a value")
            value = rest.pop(0)
        values[name] = value
    return values, options


def _jobs(command: str, schema: type, overrides: list[Override]) -> list[dict[str, Any]]:
    """The composed settings for each combination of the swept values."""
    swept = {each.get_key_element(): each for each in overrides if each.is_sweep_override()}
    fixed, jobs = [each for each in overrides if not each.is_sweep_override()], []
    for values in itertools.product(*(each.sweep_string_iterator() for each in swept.values())):
        texts = [f"{key}={value}" for key, value in zip(swept, values, strict=True)]
        jobs.append(job := _composed(command, schema, [*fixed, *OverridesParser.create().parse_overrides(texts)]))
        if swept and "out" not in swept and job.get("out") and "${" not in job["out"]:  # each job needs its own folder
            job["out"] = str(Path(job["out"], re.sub(r"[^\w.=,-]+", "_", ",".join(texts).replace("'", ""))))
    return jobs


def _composed(command: str, schema: type, overrides: list[Override]) -> dict[str, Any]:
    """Dotted keys go over the files that plain keys choose. One that is not in them needs a +."""
    plain = {each.key_or_group: each.value() for each in overrides if "." not in each.key_or_group}
    layers, known = [plain], compose(command, plain, schema=schema)
    for each in overrides:
        *parents, key = each.key_or_group.split(".")
        if parents:
            exists = OmegaConf.select(OmegaConf.create(known), each.key_or_group, default=...) is not ...
            require(exists or each.is_add() or each.is_force_add(), f"unknown key {each.key_or_group}: see --help")
            layers.append(functools.reduce(lambda inner, name: {name: inner}, parents[::-1], {key: each.value()}))
    return compose(command, *layers, schema=schema) if layers[1:] else known


def _override(key: str, value: str, types: dict[str, Any], sweeping: bool) -> str:
    """One key in Hydra's override grammar."""
    head, _, inner = key.lstrip("+").partition(".")
    if head not in types:
        close = difflib.get_close_matches(head.lower(), names := {name.lower(): name for name in types}, n=1)
        raise InputError(f"unknown key {key}: " + (f"did you mean {names[close[0]]}?" if close else "see --help"))
    kind = types[head]
    if inner:
        kind = typing.get_type_hints(kind).get(inner) if is_dataclass(kind) else None
    if kind not in (str, str | None, Any):
        several = "," in value and not value.startswith(("[", "{"))
        require(sweeping or not several, f"{key}={value} has several values: add -m")
    elif kind is Any and re.fullmatch(r"\[.*\]", value) and not Path(value).exists():
        value = f"[{_quoted_items(value[1:-1])}]"
    elif value != "null" and not value.startswith(("'", '"')):  # text, which the grammar would take apart
        value = _quoted_items(value) if sweeping else _quoted(value)
    return f"{key}={value}"


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _quoted_items(text: str) -> str:
    items = (item.strip() for item in re.findall(r"""\s*'[^']*'|\s*"[^"]*"|[^,]+""", text))
    return ",".join(item if item == "null" or item.startswith(("'", '"')) else _quoted(item) for item in items)
