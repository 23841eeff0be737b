"""insightface's .bin benchmarks: a pickle of encoded images and same-identity flags, read without running it."""

import pickle
from pathlib import Path
from typing import Any

from diffpalm.artifacts.files import MAX_ARRAY_BYTES, require_size
from diffpalm.errors import InputError, first_line, require


class _Inert:
    """Stands in for a numpy array or type, and keeps only its raw bytes. numpy's own can be made to read memory."""

    def __init__(self, *arguments: Any) -> None:
        self.data = b""

    def __setstate__(self, state: Any) -> None:
        self.data = state[-1]


_STAND_INS: dict[str, Any] = {
    **dict.fromkeys(("_reconstruct", "ndarray", "dtype"), _Inert),
    "scalar": lambda kind, data: any(data),
    "_frombuffer": lambda data, *layout: data,
    "encode": lambda text, encoding: text.encode("latin-1"),  # how protocol 2 stores bytes
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        known = name in _STAND_INS and module.partition(".")[0] in ("numpy", "_codecs")
        require(known, f"it asks to run {module}.{name}")
        return _STAND_INS[name]


def read_packed(path: Path) -> tuple[list[bytes], list[bool]]:
    """Two encoded images for each flag."""
    require_size(path, path.stat().st_size, MAX_ARRAY_BYTES)
    with path.open("rb") as file:
        try:
            images, same = _Unpickler(file, encoding="bytes").load()
            images, same = [bytes(memoryview(_raw(image))) for image in images], list(_raw(same))
            require(all(flag in (0, 1) for flag in same), "its flags are not all true or false")
            require(len(images) == 2 * len(same), f"it has {len(images):,} images for {len(same):,} pairs")
        except Exception as error:  # the unpickler raises almost anything on a foreign file
            raise InputError(f"{path} is not an insightface .bin benchmark: {first_line(error)}") from error
    return images, list(map(bool, same))


def _raw(value: Any) -> Any:
    return value.data if isinstance(value, _Inert) else value
