"""Dataset checks: what is usually a slip in a dataset, but does not stop a run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from diffpalm.data.naming import Label


def dataset_warnings(
    paths: Sequence[Path], labels: Sequence[Label], digests: Sequence[str], empty: Sequence[Path]
) -> Iterator[str]:
    first: dict[str, int] = {}
    twins = [
        (paths[earlier], paths[row])
        for row, digest in enumerate(digests)
        if labels[earlier := first.setdefault(digest, row)].identity != labels[row].identity
    ]
    if twins:
        yield f"the same file stands under two identities{_times(twins)}: {twins[0][0]} and {twins[0][1]}"
    counts = Counter(label.identity for label in labels)
    lone = [path for path, label in zip(paths, labels, strict=True) if counts[label.identity] == 1]
    if 0 < len(lone) < len(paths):
        yield f"an identity has only one image{_times(lone)}: {lone[0]}"
    if empty:
        yield f"a folder holds no images{_times(empty)}: {empty[0]}"


def _times(cases: Sequence[object]) -> str:
    return f" (first of {len(cases):,} cases)" if len(cases) > 1 else ""
