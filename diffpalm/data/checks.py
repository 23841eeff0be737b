"""Dataset checks: what is usually a slip in a dataset, but does not stop a run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from diffpalm.data.naming import Label


def dataset_warnings(paths: Sequence[Path], labels: Sequence[Label], empty: Sequence[Path]) -> Iterator[str]:
    counts = Counter(label.identity for label in labels)
    lone = [path for path, label in zip(paths, labels, strict=True) if counts[label.identity] == 1]
    if 0 < len(lone) < len(paths):
        yield f"an identity has only one image{_times(lone)}: {lone[0]}"
    if empty:
        yield f"a folder holds no images{_times(empty)}: {empty[0]}"


def _times(cases: Sequence[object]) -> str:
    return f" (first of {len(cases):,} cases)" if len(cases) > 1 else ""
