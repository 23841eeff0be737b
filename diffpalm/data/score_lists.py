"""Another method's scores as text, a pair on each line."""

import re
from pathlib import Path

import numpy as np

from diffpalm.data.tables import FLAGS, read_rows
from diffpalm.errors import require

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)


def read_scores(path: Path) -> dict[str, np.ndarray]:
    """The genuine and the impostor scores. A pair has a flag, or the names of its two palms as bob writes them."""
    rows = read_rows(path)
    header = (
        [cell.lower() for cell in rows.pop(0).cells] if rows and not any(map(_NUMBER.fullmatch, rows[0].cells)) else []
    )
    require(rows, f"{path} holds no scores")
    for place, cells in rows:
        require(len(cells) == len(rows[0].cells), f"{place} has {len(cells)} columns, and not {len(rows[0].cells)}")
    columns = [[cell.lower() for cell in column] for column in zip(*(row.cells for row in rows), strict=True)]
    flags = [i for i, column in enumerate(columns) if {FLAGS.get(cell) for cell in column} == {True, False}]
    numeric = [i for i, column in enumerate(columns) if i not in flags and all(map(_NUMBER.fullmatch, column))]
    named = [i for i in numeric if i < len(header) and "score" in header[i]]
    fractional = [i for i in numeric if not all(cell.lstrip("-").isdecimal() for cell in columns[i])]
    scores = named or fractional or numeric
    require(len(scores) == 1, f'{path} has {len(scores)} columns that could be the scores: head one of them "score"')

    palms = [i for i, name in enumerate(header[: len(columns)]) if "subject" in name]
    if not header and len(columns) == 4 and not all(map(_NUMBER.fullmatch, columns[2])):
        palms = [0, 1]  # bob's four columns: the claimed palm, the true one, the probe's name, the score
    if len(palms) == 2 and not set(flags) - set(palms):
        same = np.equal(*(columns[i] for i in palms))
    else:
        require(len(flags) == 1, f"{path} needs one column that marks genuine pairs by 1 and impostors by 0")
        same = np.array([FLAGS[cell] for cell in columns[flags[0]]])
    values = np.array([cell.replace(",", ".") for cell in columns[scores[0]]], float)
    require(0 < same.sum() < len(same), f"{path} needs both genuine and impostor pairs")
    return {"genuine": values[same], "impostor": values[~same]}
