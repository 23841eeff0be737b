"""What tells one image from another whatever file it is in: a digest of its pixels, and a thumbnail."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from diffpalm.artifacts.lineage import pixel_digest
from diffpalm.artifacts.templates import THUMBNAIL
from diffpalm.data.images import decode_image
from diffpalm.data.parallel import map_files


class Fingerprints(NamedTuple):
    digests: list[bytes]
    thumbnails: np.ndarray  # uint8 (N, 32, 32)


def fingerprints(paths: Sequence[Path]) -> Fingerprints:
    def read(path: Path) -> tuple[bytes, bytes]:
        status = path.stat()
        return _fingerprint(path, (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns))

    pairs = [pair for batch in map_files(read, paths) for pair in batch]
    thumbnails = np.frombuffer(b"".join(thumbnail for _, thumbnail in pairs), np.uint8)
    return Fingerprints([digest for digest, _ in pairs], thumbnails.reshape(-1, THUMBNAIL, THUMBNAIL))


@functools.lru_cache(2**17)  # several checks, and each stage of a pipeline, ask about the same files
def _fingerprint(path: Path, version: tuple[int, ...]) -> tuple[bytes, bytes]:
    image = decode_image(path, "L")
    return pixel_digest(np.asarray(image)), image.resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BICUBIC).tobytes()
