"""A trainer's images, decoded once into one file that all ranks map."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import numpy as np

from diffpalm.artifacts.files import atomic, digest_value, write_text
from diffpalm.artifacts.output import SCRATCH
from diffpalm.data.datasets import Palms
from diffpalm.runtime.device import Runtime

type Shape = tuple[int, int, int]


@contextmanager
def decoded(
    datasets: Sequence[Palms], shape: Shape, runtime: Runtime, folder: Path, cache: str | None
) -> Iterator[np.ndarray]:
    """uint8 (N, *shape). With no `cache` the file lies in the output `folder`, for the length of the block."""
    if cache:
        path = Path(cache).expanduser() / f"PRIVATE-{runtime.on_main(lambda: _version(datasets, shape))}.npy"
        path.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(path.with_suffix(".lock")):  # the first rank on each machine decodes
            _decode_to(path, datasets, shape)
        runtime.total(0)
        yield np.load(path, mmap_mode="r")
        return
    path, keep = folder / SCRATCH, False
    try:
        runtime.on_main(lambda: _decode_to(path, datasets, shape))
        # Windows cannot delete a mapped file, but deletes a temporary one when its last mapping ends.
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_TEMPORARY", 0))) as file:
            np.lib.format.read_magic(file)
            whole, *_ = np.lib.format.read_array_header_1_0(file)
            yield np.memmap(file, np.uint8, "r", file.tell(), whole)
    except KeyboardInterrupt:
        keep = all(palms.synthetic for palms in datasets if palms.paths)  # for a requeue
        raise
    finally:
        if runtime.is_main and not keep:  # people share these folders, and the file may hold their palms
            with suppress(OSError):
                path.unlink()


def digests_of(datasets: Sequence[Palms], cache: str | None) -> list[str]:
    """Of each dataset. A `cache` remembers them, so that a later start need not read every file again."""

    def remembered(palms: Palms, folder: Path) -> str:
        path = folder / f"{_version([palms], palms.classes().tolist())}.digest"
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(path.with_suffix(".lock")):
            if not path.exists():
                write_text(path, palms.digest())
        return path.read_text()

    return [remembered(palms, Path(cache).expanduser()) if cache else palms.digest() for palms in datasets]


def _version(datasets: Sequence[Palms], detail: Sequence[int]) -> str:
    """It changes with any file, without reading one."""
    files = ((palms.rotate, path.absolute(), path.stat()) for palms in datasets for path in palms.paths)
    return digest_value(
        [detail, *(f"{turn} {path} {s.st_size} {s.st_mtime_ns} {s.st_ctime_ns}" for turn, path, s in files)]
    )[:16]


def _decode_to(path: Path, datasets: Sequence[Palms], shape: Shape) -> None:
    if path.exists():
        return
    header = {"descr": "|u1", "fortran_order": False, "shape": (sum(len(palms.paths) for palms in datasets), *shape)}
    with atomic(path) as partial:
        partial.touch(0o600)
        with partial.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            for palms in datasets:
                for batch in palms.batches(shape[1], shape[0], f"Reading {palms.name}" if palms.paths else None):
                    file.write(batch.tobytes())
