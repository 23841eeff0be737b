"""Images inside tar files, as WebDataset stores them."""

import io
import os
import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from diffpalm.artifacts.files import atomic
from diffpalm.errors import InputError, first_line


class Member(Path):
    """The path that an image would have if its shard were unpacked. It can be opened and asked for its status."""

    __slots__ = ("_offset", "_shard", "_size")

    def __init__(self, shard: Path, name: str, offset: int, size: int) -> None:
        super().__init__(shard.parent, name)
        self._shard, self._offset, self._size = shard, offset, size

    def __reduce__(self) -> tuple[Any, ...]:
        return Member, (self._shard, "/".join(self.parts[len(self._shard.parts) - 1 :]), self._offset, self._size)

    def with_segments(self, *segments: str | os.PathLike[str]) -> Any:
        return Path(*segments)

    def open(self, *_: Any, **__: Any) -> Any:
        with self._shard.open("rb", buffering=0) as file:
            file.seek(self._offset)
            return io.BytesIO(file.read(self._size))

    def stat(self, **_: Any) -> os.stat_result:
        return self._shard.stat()


def members(shards: Iterable[Path]) -> list[Path]:
    """In order of name. A name that two shards hold counts once."""
    found: dict[str, Path] = {}
    for shard in shards:
        try:
            with tarfile.open(shard, "r:") as archive:
                found |= {e.name: Member(shard, e.name, e.offset_data, e.size) for e in archive if e.isfile()}
        except tarfile.TarError as error:
            raise InputError(f"{shard} is damaged ({first_line(error)}): delete it, and run generate again") from error
    return [found[name] for name in sorted(found)]


def write_shard(path: Path, files: Iterable[tuple[str, bytes]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic(path) as partial, tarfile.open(partial, "w") as archive:
        for name, contents in files:
            entry = tarfile.TarInfo(name)
            entry.size = len(contents)
            archive.addfile(entry, io.BytesIO(contents))
