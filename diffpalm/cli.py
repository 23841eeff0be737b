"""The command line: flags, Hydra overrides, help, and errors as one line. Nothing here imports torch."""

import dataclasses
import difflib
import itertools
import os
import re
import signal
import sys
import tempfile
import typing
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from diffpalm.config import CONFIGS, CommandConfig, typed_config
from diffpalm.errors import InputError, explain, require, require_choice
from diffpalm.runtime.files import require_size

_MOST_CONFIG_BYTES = 1_000_000
_HYDRA_SWITCHES = {"-m", "--multirun", "--resolve"}
_HYDRA_OPTIONS = {"--cfg", "--config-dir"}
_USAGE = """Set a key as key=value, as --key value, or in a YAML file named by config=FILE.
-m key=a,b runs once for each value. --cfg job prints the settings and stops."""


def run[Config: CommandConfig](
    command: str, schema: type[Config], main: Callable[[Config], object], argv: Sequence[str] | None = None
) -> None:
    """Run `main` once for each job on the command line. Bad input exits with status 2."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if {"-h", "--help"} & set(arguments):
        print(_help(command, main))
        return
    with _one_line_errors(), _terminating_as_interrupt():
        _launch(command, schema, main, arguments)


@contextmanager
def _terminating_as_interrupt() -> Iterator[None]:
    """A scheduler's SIGTERM then cleans up as Ctrl-C does."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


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


def _launch[Config: CommandConfig](
    command: str, schema: type[Config], main: Callable[[Config], object], arguments: list[str]
) -> None:
    types = {field.name: field.type for field in dataclasses.fields(schema)}
    switches = {"compile", *(key for key, kind in types.items() if kind is bool)}
    values, options = split_arguments(arguments, switches, schema.POSITIONAL)
    sweeping = bool({"-m", "--multirun"} & set(options))
    groups = _groups(
        command, [Path(folder) for option, folder in itertools.pairwise(options) if option == "--config-dir"]
    )
    if "config" in values:
        values = _load_overlay(command, values.pop("config"), groups, values) | values
    overrides = [_override(key, value, types, groups, sweeping) for key, value in values.items()]
    swept = {
        each.key_or_group for each in OverridesParser.create().parse_overrides(overrides) if each.is_sweep_override()
    }

    @_one_line_errors()  # here too, or Hydra would add a line of its own
    def job(composed: DictConfig) -> None:
        config = typed_config(schema, composed)
        raw_out = typing.cast(dict, OmegaConf.to_container(composed))["out"]
        if swept and "out" not in swept and raw_out and raw_out == config.out:  # each job needs its own folder
            job_values = ",".join(text for text in HydraConfig.get().overrides.task if text.partition("=")[0] in swept)
            config.out = str(Path(raw_out, re.sub(r"[^\w.=,-]+", "_", job_values.replace("'", ""))))
        main(config)

    with tempfile.TemporaryDirectory() as scratch:
        # Hydra's own folders would differ from rank to rank, so it gets one to throw away.
        quiet = [f"hydra.{mode}.dir={_quoted(scratch)}" for mode in ("run", "sweep")]
        quiet += ["hydra.output_subdir=null", "hydra/job_logging=none", "hydra/hydra_logging=none"]
        line = [command, *quiet, *overrides, *options]
        with mock.patch.object(sys, "argv", line), mock.patch.dict(os.environ, HYDRA_FULL_ERROR="1"):
            hydra.main(str(CONFIGS), command)(job)()


def split_arguments(
    arguments: Sequence[str], switches: set[str], positional: Sequence[str]
) -> tuple[dict[str, str], list[str]]:
    """Keys with their values, however they were written, and the options that are Hydra's own."""
    values, options = {}, []
    rest = list(arguments)
    while rest:
        argument = rest.pop(0)
        key, equals, value = argument.partition("=")
        if argument in _HYDRA_SWITCHES:
            options.append(argument)
            continue
        if not key.startswith("--") and (not equals or (positional and Path(argument).exists())):
            unfilled = [name for name in positional if name not in values]
            require(unfilled, f"{argument!r} is neither key=value nor --key value")
            values[unfilled[0]] = _quoted(argument.replace("${", "\\${"))
            continue
        name = key.removeprefix("--").replace("-", "_")
        if not equals and name in switches:
            value = (
                rest.pop(0)
                if rest and rest[0].lower() in ("true", "false", "auto", "true,false", "false,true")
                else "true"
            )
        elif not equals:
            require(rest and not rest[0].startswith("--"), f"{key} needs a value")
            value = rest.pop(0)
        if key in _HYDRA_OPTIONS:
            options += [key, value]
        else:
            values[name] = value
    return values, options


def _groups(command: str, folders: Sequence[Path] = ()) -> dict[str, list[Path]]:
    """The keys that choose a YAML file, each with its files."""
    entries = yaml.safe_load((CONFIGS / f"{command}.yaml").read_bytes())["defaults"]
    names = [name for entry in entries if entry != "_self_" for name in entry if name != "overlay"]
    return {
        name: sorted(path for folder in (CONFIGS, *folders) for path in (folder / name).glob("*.yaml"))
        for name in names
    }


def _load_overlay(command: str, name: str, groups: dict[str, list[Path]], given: dict[str, str]) -> dict[str, str]:
    """Put a YAML file between the defaults and the command line, and return the overrides that select it."""
    bundled = CONFIGS / name / f"{command}.yaml"
    path = bundled if name.isidentifier() and bundled.is_file() else Path(name).expanduser()
    require_size(path, path.stat().st_size, _MOST_CONFIG_BYTES)
    with path.open("rb") as file:
        overlay = yaml.safe_load(file) or {}
    require(isinstance(overlay, dict), f"config={path} must hold keys and values")
    choices = {"overlay": "file"}
    for group in overlay.keys() & groups.keys():
        if isinstance(overlay[group], str):
            choices[group] = overlay.pop(group)
        elif group in given:
            del overlay[group]
        elif isinstance(overlay[group], dict) and "name" in overlay[group]:
            # Start from a file of the same kind, whose keys are the ones that this function takes.
            kinds = {yaml.safe_load(file.read_bytes()).get("name"): file.stem for file in groups[group]}
            choices[group] = kinds.get(overlay[group]["name"], overlay[group]["name"])
    ConfigStore.instance().store("file", overlay, group="overlay", package="_global_")
    return choices


def _override(key: str, value: str, types: dict[str, Any], groups: dict[str, list[Path]], sweeping: bool) -> str:
    if key == "overlay" or key.startswith(("hydra.", "hydra/", "+", "~")):
        return f"{key}={value}"
    known = [*types, *groups]
    if (head := key.partition(".")[0]) not in known:
        close = difflib.get_close_matches(head.lower(), [name.lower() for name in known], n=1)
        hint = f"did you mean {next(name for name in known if name.lower() == close[0])}?" if close else "see --help"
        raise InputError(f"unknown key {key}: {hint}")
    kind = types.get(head)
    if head != key:
        kind = typing.get_type_hints(kind).get(key.partition(".")[2]) if dataclasses.is_dataclass(kind) else None
    if key in groups:
        choices = [path.stem for path in groups[key]]
        for choice in value.split(",") if sweeping else [value]:
            require_choice(key, choice, choices)
    if key in groups or kind not in (str, str | None, Any):
        require(
            sweeping or "," not in value or value.startswith(("[", "{")), f"{key}={value} has several values: add -m"
        )
        return f"{key}={value}"
    if value == "null" or value.startswith(("'", '"')):
        return f"{key}={value}"
    # The rest is text, such as paths and patterns, which Hydra's grammar would otherwise take apart.
    if kind is Any and re.fullmatch(r"\[.*\]", value) and not Path(value).exists():
        return f"{key}=[{_quoted_items(value[1:-1])}]"
    return f"{key}={_quoted_items(value) if sweeping else _quoted(value)}"


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _quoted_items(text: str) -> str:
    items = (item.strip() for item in re.findall(r"""\s*'[^']*'|\s*"[^"]*"|[^,]+""", text))
    return ",".join(item if item == "null" or item.startswith(("'", '"')) else _quoted(item) for item in items)


def _help(command: str, main: Callable[..., object]) -> str:
    """The comments in the YAML files are the help, so that a key is explained where its default lives."""
    summary = sys.modules[main.__module__].__doc__ or ""
    text = (CONFIGS / f"{command}.yaml").read_text(encoding="utf-8")
    defaults = yaml.safe_load(text).get("defaults", [])
    parts = [f"python -m diffpalm.{command} [key=value ...]", summary.strip(), _USAGE]
    parts.append(re.sub(r"\Adefaults:\n( .*\n)*", "", text).strip())
    for group, files in _groups(command).items():
        default = next(entry[group] for entry in defaults if group in entry)
        lines = [f"{group}= chooses one of these (default: {default or 'none'})"]
        width = 2 + max(len(path.stem) for path in files)
        for path in files:
            title, *keys = (line for line in path.read_text(encoding="utf-8").splitlines() if "@package" not in line)
            lines.append(f"  {path.stem:<{width}}{title.lstrip('# ')}")
            lines += [
                f"      {key}" if key[:1] == " " or group == "experiment" else f"      {group}.{key}"
                for key in keys
                if path.stem == default
            ]
        parts.append("\n".join(lines))
    if (CONFIGS / "paper" / f"{command}.yaml").is_file():
        parts.append("config=paper selects the paper's own settings.")
    return "\n\n".join(parts)
