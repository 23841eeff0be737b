"""The keys that name palm datasets, shared by every command that reads one."""

import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from diffpalm.data.naming import COLUMN, find_rule
from diffpalm.errors import require, require_choice

# What these keys select is recorded by content, so a dataset may move between two runs.
DATA_KEYS = ("data", "naming", "identities", "split", "rotate", "check_rois")


@dataclass(frozen=True)
class Source:
    path: Path
    naming: str = "auto"
    identities: tuple[range | str, ...] | None = None
    split: str = "all"
    rotate: int = 0
    key: str = "data"  # for messages
    check_rois: bool = True


def parse_ranges(text: str) -> tuple[range | str, ...]:
    """'1-3,7' gives the inclusive ranges 1 to 3 and 7 to 7. A part with a letter in it is a palm's name."""
    ranges: list[range | str] = []
    for part in text.split(","):
        if any(map(str.isalpha, part)):
            ranges.append(part.strip())
            continue
        match = re.fullmatch(r"\s*(\d{1,18})\s*(?:[-–]\s*(\d{1,18})\s*)?", part)
        require(match, f"identities must look like 1-300, 1-100,201-300 or ann,bob; got {text!r}")
        assert match
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1))
        require(ranges[-1], f"identities has a range that runs backwards: {part.strip()}")
    return tuple(ranges)


@dataclass
class DataKeys:
    """Each key but the last holds one value for all datasets, or a list with one entry a dataset."""

    data: Any
    naming: Any = "auto"
    identities: Any = None
    split: Any = "all"
    rotate: Any = 0
    check_rois: bool = True

    def __post_init__(self) -> None:
        self.sources("train")

    def sources(self, half: str, name: str = "data") -> list[Source]:
        """`half` is what split=auto means to this command: train or test."""
        paths = [] if self.data is None else self.data if isinstance(self.data, list) else [self.data]
        columns = []
        for key in ("naming", "identities", "split", "rotate"):
            value = getattr(self, key)
            columns.append(value if isinstance(value, list) else [value] * len(paths))
            require(len(columns[-1]) == len(paths), f"{key} lists {len(columns[-1])} values for {len(paths)} datasets")
        sources = []
        for path, naming, identities, split, rotate in zip(paths, *columns, strict=True):
            require(path not in (None, ""), f"{name} is empty: set it to a folder of palm images or a list file")
            if naming != "auto" and not str(naming).startswith(COLUMN):
                find_rule(str(naming))
            require_choice("split", split, ("all", "train", "test", "auto"))
            require_choice("rotate", str(rotate), ("0", "90", "180", "270", "-90"))
            ranges = None if identities is None else parse_ranges(str(identities))
            chosen = split if split != "auto" else "all" if ranges else half
            place = Path(str(path)).expanduser()
            sources.append(Source(place, str(naming), ranges, chosen, int(rotate) % 360, name, self.check_rois))
        return sources

    def require_one(self) -> None:
        require(not isinstance(self.data, list), "data= takes one dataset here")

    def other_half(self) -> dict[str, Any]:
        """The keys that select the test half, if these train on the other half of one dataset."""
        if [source.split for source in self.sources("train")] != ["train"] or isinstance(self.data, list):
            return {}
        changed = {each.name: value for each in fields(self) if (value := getattr(self, each.name)) != each.default}
        return changed | {"split": "test"}


def pair_files(pairs: Any, sources: list[Source]) -> list[Path]:
    """What pairs= names. The list chooses the images, so `sources` may only say where they are."""
    paths = [Path(str(name)).expanduser() for name in (pairs if isinstance(pairs, list) else [pairs]) if name]
    require(len({path.stem for path in paths}) == len(paths), "pairs= names two files alike: rename one")
    require(
        not paths or (len(sources) <= 1 and all((each.identities, each.split) == (None, "all") for each in sources)),
        "pairs= takes its images from one folder, with no identities= or split=",
    )
    return paths
