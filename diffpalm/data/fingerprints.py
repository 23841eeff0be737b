"""What tells one image from another whatever file it is in: a digest of its pixels, and a thumbnail."""

from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from diffpalm.artifacts.lineage import pixel_digest
from diffpalm.artifacts.templates import THUMBNAIL
from diffpalm.data.images import decode_image
from diffpalm.data.parallel import map_files

# Several checks, and each stage of a pipeline, ask about the same files. Worker processes could not share a cache.
_REMEMBERED = 2**17
_recent: dict[tuple[Path, int, int, int, int], tuple[bytes, bytes]] = {}


class Fingerprints(NamedTuple):
    digests: list[bytes]
    thumbnails: np.ndarray  # uint8 (N, 32, 32)


def fingerprints(paths: Sequence[Path]) -> Fingerprints:
    statuses = ((path, path.stat()) for path in paths)
    versions = [(path, s.st_dev, s.st_ino, s.st_size, s.st_ctime_ns) for path, s in statuses]
    found = {version: _recent.get(version) for version in versions}
    new = [version for version, pair in found.items() if pair is None]
    read = dict(zip(new, chain.from_iterable(map_files(_fingerprint, [path for path, *_ in new])), strict=True))
    pairs = [found[version] or read[version] for version in versions]
    if len(_recent) + len(read) > _REMEMBERED:
        _recent.clear()
    _recent.update(islice(read.items(), _REMEMBERED))
    thumbnails = np.frombuffer(b"".join(thumbnail for _, thumbnail in pairs), np.uint8)
    return Fingerprints([digest for digest, _ in pairs], thumbnails.reshape(-1, THUMBNAIL, THUMBNAIL))


def _fingerprint(path: Path) -> tuple[bytes, bytes]:
    image = decode_image(path, "L")
    return pixel_digest(np.asarray(image)), image.resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BICUBIC).tobytes()
