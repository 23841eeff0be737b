"""Another method's embeddings or scores, from an .npz file, or its scores as text."""

import zipfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from diffpalm.artifacts.files import MAX_ARRAY_BYTES, require_size
from diffpalm.data.datasets import Palms
from diffpalm.data.naming import Label
from diffpalm.data.score_lists import read_scores
from diffpalm.data.tables import MISSING_LABELS
from diffpalm.errors import InputError, require


@dataclass
class ExternalFile:
    path: Path
    arrays: dict[str, np.ndarray]

    @classmethod
    def read(cls, path: Path) -> "ExternalFile":
        if path.suffix.lower() in (".txt", ".csv", ".tsv"):
            return cls(path, read_scores(path))
        try:
            with zipfile.ZipFile(path) as archive:
                require_size(path, sum(member.file_size for member in archive.infolist()), MAX_ARRAY_BYTES)
            with np.load(path, allow_pickle=False) as file:
                return cls(path, {name: np.asarray(array) for name, array in file.items()})
        except (InputError, FileNotFoundError, PermissionError):
            raise
        except Exception:  # zipfile, zlib and numpy's header parser each have their own
            raise InputError(f"{path} is not an .npz file of plain arrays: save it with numpy.savez") from None

    def numbers(self, name: str, dimensions: int) -> np.ndarray:
        array = self._get(name)
        fits = array.dtype.kind in "fiu" and array.ndim == dimensions and array.size
        require(fits, f'{self.path}: "{name}" must be a {dimensions}-d array of numbers')
        require(np.isfinite(array).all(), f'{self.path}: "{name}" has values that are not finite')
        return array if array.dtype == np.float32 else array.astype(float)

    def labels(self, rows: int) -> list[Label]:
        sessions: Sequence[str | None] = self._texts("sessions", rows) if "sessions" in self.arrays else [None] * rows
        return list(map(Label, self._texts("labels", rows), sessions))

    def rows_of(self, palms: Palms, rows: int) -> np.ndarray:
        """For each image, the row whose path shares the longest ending with its own."""
        by_ending = defaultdict(list)
        for row, text in enumerate(self._texts("paths", rows)):
            parts = tuple(text.replace("\\", "/").split("/"))
            for start in range(len(parts)):
                by_ending[parts[start:]].append(row)
        owners: dict[int, Path] = {}
        for image in palms.paths:
            parts = image.absolute().parts
            found = next((by_ending[parts[i:]] for i in range(len(parts)) if parts[i:] in by_ending), [])
            require(len(found) == 1, f'{self.path}: "paths" has {len(found)} entries that could be {image}')
            owner = owners.setdefault(found[0], image)
            require(owner == image, f'{self.path}: one entry of "paths" fits both {owner} and {image}')
        return np.array(list(owners))

    def _texts(self, name: str, rows: int) -> list[str]:
        array = self._get(name)
        require(array.size == rows, f'{self.path}: "{name}" has {array.size} entries for {rows} rows')
        texts = array.ravel().astype(str).tolist()
        missing = next((row for row, text in enumerate(texts) if text in MISSING_LABELS), None)
        require(missing is None, f'{self.path}: "{name}" has a missing value, such as NaN, in row {missing}')
        return texts

    def _get(self, name: str) -> np.ndarray:
        require(name in self.arrays, f'{self.path} has no array named "{name}", only {", ".join(self.arrays)}')
        return self.arrays[name]
