"""The layout of a generated dataset: images/<identity>/<sample>.png, both numbered from 1, or shards of those."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from diffpalm.artifacts.files import digest_value
from diffpalm.artifacts.lineage import Lineage
from diffpalm.artifacts.output import Output, read_manifest
from diffpalm.data.parallel import map_files
from diffpalm.errors import require

IMAGES = "images"


def shards_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]*-[0-9]*-[0-9]*.tar"))


def mark_of(path: Path, fingerprint: str) -> str:
    """What a generated image carries in its file, so that no other picture passes for it."""
    return f"diffpalm {fingerprint[:16]} {path.parent.name}/{path.stem}"


def foreign_images(paths: Sequence[Path], manifest: dict[str, Any] | None) -> frozenset[Path]:
    """Those that were put into a generated dataset afterwards. They count as real."""
    if not manifest:
        return frozenset()
    dropped, fingerprint = set(manifest.get("dropped", ())), manifest["fingerprint"]

    def has_mark(path: Path) -> bool:
        with path.open("rb", buffering=0) as file:
            return mark_of(path, fingerprint).encode() in file.read(128)

    def has_place(path: Path) -> bool:
        if not (place := re.fullmatch(rf"{IMAGES}/(\d{{7}})/(\d{{4}})\.png", "/".join(path.absolute().parts[-3:]))):
            return False
        identity, sample = map(int, place.groups())
        return 0 < identity <= manifest["ids"] and identity not in dropped and 0 < sample <= manifest["samples"]

    ours = chain.from_iterable(map_files(has_mark, paths)) if manifest["marked"] else map(has_place, paths)
    return frozenset(path for path, is_ours in zip(paths, ours, strict=True) if not is_ours)


class DatasetFolder:
    def __init__(self, output: Output) -> None:
        self.output, self.root, self.fingerprint = output, output.folder, digest_value(output.settings)

    def record_plan(self, ids: int, samples: int, lineage: Lineage, **more: Any) -> None:
        earlier = read_manifest(self.root)
        marked = earlier.get("marked", True)  # images of format version 1 carry no mark
        if "lineage" in earlier and not (recorded := Lineage.from_record(earlier["lineage"])).incomplete:
            lineage = recorded  # the same inputs, but `clean` may have added their palms
        origin = {"fingerprint": self.fingerprint, "marked": marked, "lineage": lineage.to_record()}
        self.output.record(complete=False, ids=ids, samples=samples, **more, **origin)

    def image(self, identity: int, sample: int) -> Path:
        return self.root / IMAGES / f"{identity:07d}" / f"{sample:04d}.png"

    def shard(self, first: int, last: int, samples: int) -> Path:
        return self.root / IMAGES / f"{first:07d}-{last:07d}-{samples:04d}.tar"

    def creases(self, identity: int) -> Path:
        return self.root / "creases" / f"{identity:07d}.png"

    def adapter(self, identity: int) -> Path:
        return self.root / "adapters" / f"{identity:07d}.safetensors"

    def prior_image(self, number: int) -> Path:
        return self.root / "prior_images" / f"{number:04d}.png"

    def missing(self, identities: Iterable[int], samples: int) -> Iterator[tuple[int, int]]:
        """Files are written whole or not at all, so one that exists is finished."""
        for identity in identities:
            started = self.image(identity, 1).parent.exists()
            for sample in range(1, samples + 1):
                if not (started and self.image(identity, sample).exists()):
                    yield identity, sample

    def require_within(self, ids: int, samples: int) -> None:
        """A rerun may ask for more than is there. Asking for less would leave a dataset larger than it claims."""
        first = min((self.root / IMAGES).glob("[0-9]*"), default=self.image(1, 1).parent)
        sharded = [shard.stem.split("-")[1:] for shard in shards_in(self.root / IMAGES)]
        for place, (key, limit, folder) in enumerate((("ids", ids, self.root / IMAGES), ("samples", samples, first))):
            names = [*(path.stem for path in folder.glob("*")), *(each[place] for each in sharded)]
            most = max((int(name) for name in names if name.isdecimal()), default=0)
            require(most <= limit, f"out={self.root} already holds {key}={most}, more than {limit}: choose another out")
