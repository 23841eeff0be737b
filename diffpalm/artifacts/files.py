"""Atomic writes, size limits and digests."""

import csv
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import filelock

from diffpalm.errors import InputError, first_line, require

PARTIAL = ".partial"
MAX_TEXT_BYTES = 200_000_000
MAX_ARRAY_BYTES = 8_000_000_000
_FORMULA = re.compile(r"(?!-\d+\.\d+\Z)[-=+@\t\r]")  # a negative score is none


@contextmanager
def atomic(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a path beside `path` to write to. It takes the name only if the block succeeds.

    `durable` waits for the disk first, so that a power cut cannot leave an empty file in place of the old one.
    """
    partial = path.with_name(f".{path.name}{PARTIAL}")
    try:
        yield partial
        if durable:
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    except (OSError, RuntimeError) as error:
        cause = error if isinstance(error, OSError) else error.__context__  # torch.save hides it behind its own
        if isinstance(cause, OSError) and cause.errno and cause.filename in (None, str(partial)):
            raise OSError(cause.errno, cause.strerror, str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def locked(lock: Path, name: str) -> Iterator[None]:
    """Keep other processes out of `name` for the block."""
    with ExitStack() as held:
        try:
            held.enter_context(filelock.FileLock(lock, timeout=0))
        except filelock.Timeout:
            raise InputError(f"{name} is in use by another run") from None
        except (NotImplementedError, OSError) as error:
            raise InputError(f"{name} cannot be locked, as {lock}: {first_line(error)}") from error
        yield


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")  # of file names that are not UTF-8


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def require_size(path: Path, size: int, limit: int) -> None:
    require(size <= limit, f"{path} holds {size:,} bytes, more than the limit of {limit:,}")


def read_small(path: Path) -> bytes:
    require_size(path, path.stat().st_size, MAX_TEXT_BYTES)
    return path.read_bytes()


def read_json(path: Path) -> Any:
    text = read_small(path)
    try:
        return json.loads(text)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text in UTF-8: save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {first_line(error)}") from error


def digest_files(paths: Iterable[Path]) -> str:
    """SHA-256 of the files' contents, joined."""
    total = hashlib.sha256()
    for path in paths:
        with path.open("rb", buffering=0) as file:
            while block := file.read(2**20):
                total.update(block)
    return total.hexdigest()


def digest_value(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def write_csv(path: Path, rows: Iterable[Sequence[str]]) -> None:
    """A cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    with atomic(path) as partial, partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        safe = ([f"'{cell}" if _FORMULA.match(cell) else cell for cell in row] for row in rows)
        csv.writer(file).writerows(safe)
