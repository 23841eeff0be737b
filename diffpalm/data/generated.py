"""The layout of a generated dataset: images/<identity>/<sample>.png, both numbered from 1."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from diffpalm.artifacts.files import digest_value
from diffpalm.artifacts.lineage import Lineage
from diffpalm.artifacts.output import Output
from diffpalm.data.datasets import IMAGES
from diffpalm.errors import require


@dataclass(frozen=True)
class DatasetFolder:
    root: Path

    def image(self, identity: int, sample: int) -> Path:
        return self.root / IMAGES / f"{identity:07d}" / f"{sample:04d}.png"

    def creases(self, identity: int) -> Path:
        return self.root / "creases" / f"{identity:07d}.png"

    def adapter(self, identity: int) -> Path:
        return self.root / "adapters" / f"{identity:07d}.safetensors"

    def prior_image(self, number: int) -> Path:
        return self.root / "prior_images" / f"{number:04d}.png"

    @staticmethod
    def record_plan(output: Output, ids: int, samples: int, lineage: Lineage, **more: Any) -> None:
        identity = {"fingerprint": digest_value(output.settings), "lineage": lineage.to_record()}
        output.record(complete=False, ids=ids, samples=samples, **more, **identity)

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
        for key, limit, names in (("ids", ids, self.root / IMAGES), ("samples", samples, first)):
            most = max((int(path.stem) for path in names.glob("*") if path.stem.isdecimal()), default=0)
            require(most <= limit, f"out={self.root} already holds {key}={most}, more than {limit}: choose another out")
