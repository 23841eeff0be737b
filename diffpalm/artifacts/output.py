"""Output folders: each belongs to one command with one set of settings, and to one process at a time."""

import json
import shlex
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from operator import call
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from diffpalm.artifacts.files import PARTIAL, atomic, digest_value, locked, read_json, write_json, write_text
from diffpalm.artifacts.paths import CHECKPOINT
from diffpalm.artifacts.records import Kind, migrate, stamped
from diffpalm.config import flat_values
from diffpalm.errors import InputError, require
from diffpalm.runtime.config import say

MANIFEST = "manifest.json"
CONFIG = "config.yaml"
SCRATCH = ".images.npy"
LOGS = "tensorboard"
GENERATING = ("generate", "personalize")  # the commands that write generated datasets
_FOLDER_KEYS = ("data", "validation.data", "real", "unseen", "baseline", "avoid", "creases", "labels", "gallery")
_LOCK = ".lock"
# These change how fast a result arrives, not what it is, so a run may resume with other values.
SPEED_KEYS = ("out", "device", "precision", "compile", "save_minutes", "cache")
TRAINING = ("train_diffusion", "distil", "train_recog")
_BUDGETS = ("steps", "minutes", "epochs")  # a training run goes on if one is raised


def read_manifest(folder: Path) -> dict[str, Any]:
    record = migrate(read_json(folder / MANIFEST), Kind.MANIFEST, folder / MANIFEST)
    for key, kind in (("command", str), ("settings", dict), ("complete", bool)):
        require(isinstance(record.get(key), kind), f"{folder / MANIFEST} is damaged: it has no {key}")
    return record


class Output:
    def __init__(self, command: str, config: Any, label: str, free: Collection[str] = (), **inputs: Any) -> None:
        """`inputs` stand in for keys that name files, by content; `free` keys do not change the result."""
        values = {key: value for key, value in flat_values(config, True).items() if key not in {*SPEED_KEYS, *free}}
        self.command, self.config, self.settings = command, config, json.loads(json.dumps(values | inputs))
        default = Path("runs") / f"{label}-{digest_value(self.settings)[:8]}"
        self.growing: Collection[str] = ()  # settings whose change the command's own check vouches for
        self.folder = Path(config.out).expanduser() if config.out else default

    def produce(
        self,
        work: Callable[[Path], Mapping[str, Any] | None],
        result: str | None = None,
        on_main: Callable[[Callable[[], Any]], Any] = call,
        check: Callable[[], None] | None = None,
    ) -> None:
        """Claim the folder, run `work` in it, and record that it is complete, with the fields that `work` returns.

        If an earlier run finished and its `result` is there, `work` is not run again.
        """
        with self._claim(on_main, check):
            if not (result and on_main(lambda: self._is_finished(result))):
                fields = work(self.folder) or {}
                on_main(lambda: self.record(complete=True, **fields))

    @contextmanager
    def _claim(self, on_main: Callable[[Callable[[], None]], None], check: Callable[[], None] | None) -> Iterator[None]:
        """Hold the folder for the block. Refuse one that is busy, that holds other work, or that fails `check`."""
        with ExitStack() as held:

            def take() -> None:
                self.require_available()
                is_new = not self.folder.exists()
                self.folder.mkdir(parents=True, exist_ok=True)
                held.enter_context(locked(self.folder / _LOCK, f"out={self.folder}"))
                self.require_available()  # again: another run may have finished before we took the lock
                found = {
                    path: path.read_bytes() for name in (MANIFEST, CONFIG) if (path := self.folder / name).exists()
                }
                held.callback(self._undo_if_fruitless, found, is_new)
                if not self._has_results():
                    (self.folder / SCRATCH).unlink(missing_ok=True)
                    manifest = stamped(Kind.MANIFEST, command=self.command, settings=self.settings, complete=False)
                    write_json(self.folder / MANIFEST, manifest)
                if check:
                    check()
                if read_manifest(self.folder)["settings"] != self.settings:
                    self.record(settings=self.settings, complete=False)  # its budget or its input has grown
                # Without `out`, the file can start another run.
                write_text(self.folder / CONFIG, OmegaConf.to_yaml(flat_values(self.config) | {"out": None}))

            on_main(take)
            yield

    def _is_finished(self, result: str) -> bool:
        done = bool(read_manifest(self.folder)["complete"]) and (self.folder / result).exists()
        if done:
            print(f"{self.folder} is already finished, with these settings and inputs")
        return done

    def record(self, **fields: Any) -> None:
        write_json(self.folder / MANIFEST, read_manifest(self.folder) | fields)

    def announce(self, result: str, next_command: str | None = None, **carried: Any) -> Path:
        """Print where the result is and what to run next, with the `carried` keys, and return the folder."""
        say(f"Wrote {self.folder / result}")
        if next_command:
            by_console = any(Path(word).name == "diffpalm" for word in sys.orig_argv[1:2])
            start = "diffpalm " if by_console else "python -m diffpalm."
            keys = "".join(f" {key}={shlex.quote(str(value))}" for key, value in carried.items() if value is not None)
            say(f"Next: {start}{next_command.format(out=shlex.quote(str(self.folder)))}{keys}")
        return self.folder

    def neighbour(self, command: str) -> Path | None:
        """The newest finished folder beside this one that `command` made from the same palms."""
        found = []
        for path in self.folder.parent.glob(f"*/{MANIFEST}"):
            with suppress(InputError, OSError):
                manifest = read_manifest(path.parent)
                if manifest["command"] == command and manifest["complete"]:
                    found += [path] * (manifest["settings"].get("data") == self.settings["data"])
        return max(found, key=lambda path: path.stat().st_mtime).parent if found else None

    def _undo_if_fruitless(self, found: dict[Path, bytes], is_new: bool) -> None:
        """A run that failed before its first result leaves the folder as it found it, but for its logs."""
        if self._has_results():
            return
        with suppress(OSError):
            for path, contents in found.items():
                with atomic(path) as partial:
                    partial.write_bytes(contents)
            if LOGS not in self._names():
                for name in (CONFIG, SCRATCH, MANIFEST, _LOCK):  # a kill part way must leave it known as ours
                    if self.folder / name not in found:
                        (self.folder / name).unlink(missing_ok=True)
                if is_new:
                    self.folder.rmdir()

    def _has_results(self) -> bool:
        return any(name not in (MANIFEST, CONFIG, LOGS) and not name.startswith(".") for name in self._names())

    def _names(self) -> list[str]:
        return [path.name for path in self.folder.iterdir()] if self.folder.exists() else []

    def _require_outside_inputs(self) -> None:
        """A derived folder may lie inside one, since readers pass over it, unless it is to hold palms."""
        values = flat_values(self.config)
        values["validation.data"] = values.get("validation", {}).get("data")
        for key in _FOLDER_KEYS if self.config.out or self.command in (*GENERATING, "extract_roi", "pipeline") else ():
            for name in filter(None, values[key] if isinstance(values.get(key), list) else [values.get(key)]):
                inside = self.folder.resolve().is_relative_to(Path(str(name)).expanduser().resolve())
                require(not inside, f"out={self.folder} lies inside {key}={name}: choose an out outside it")

    def require_available(self, unknown: Collection[str] = ()) -> None:
        """`unknown` names settings that cannot be compared yet."""
        self._require_outside_inputs()
        require(not self.folder.is_file(), f"out={self.folder} is a file, not a folder")
        names = [name for name in self._names() if name not in (_LOCK, ".DS_Store") and not name.endswith(PARTIAL)]
        if not names:
            return
        require(MANIFEST in names, f"out={self.folder} holds files that diffpalm did not make: choose another folder")
        manifest = read_manifest(self.folder)
        if not self._has_results() and not manifest["complete"]:
            return
        owner = manifest["command"]
        require(owner == self.command, f"out={self.folder} belongs to {owner}: choose another out")
        for key in self.settings | manifest["settings"]:
            before, now = manifest["settings"].get(key), self.settings.get(key)
            if before != now and key not in (*unknown, *self.growing) and not self._raises_budget(key, before, now):
                raise InputError(f"out={self.folder} was made with {_difference(key, before, now)}: choose another out")

    def _raises_budget(self, key: str, before: Any, now: Any) -> bool:
        raised = self.command in TRAINING and key in _BUDGETS and bool(before and now and now > before)
        lost = f"out={self.folder} has no {CHECKPOINT} to go on from: start from its weights, in another out"
        require(not raised or (self.folder / CHECKPOINT).exists(), lost)
        return raised


def _difference(key: str, before: Any, now: Any) -> str:
    if key == "recogniser" and dict in (type(before), type(now)):
        return "other recognisers"
    if isinstance(before, dict) and isinstance(now, dict):
        inner = next((name for name in now | before if before.get(name) != now.get(name)), None)
        if inner is not None:
            return _difference(f"{key}.{inner}", before.get(inner), now.get(inner))
    if max(len(str(before)), len(str(now))) > 60:
        return f"other {key} contents"
    return f"{key}={before}, not {now}"
