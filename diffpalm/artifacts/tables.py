"""A table of results as Markdown, CSV and LaTeX. Users' names stay text in each."""

import re
from collections.abc import Sequence
from pathlib import Path

from diffpalm.artifacts.files import write_csv, write_text

TABLE = "table.md"
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"±": r"$\pm$", "γ": r"$\gamma$", "|": r"\textbar{}", "<": r"\textless{}", ">": r"\textgreater{}"}

type Cells = Sequence[Sequence[str]]  # a header, then the rows


def write_tables(folder: Path, shown: Cells, records: Cells, note: str) -> None:
    """`shown` is for readers, and `records` for programs."""
    note = " ".join(note.split())
    header, *rows = (" & ".join(map(_latex, line)) + r" \\" for line in shown)
    lines = [f"% {note}", rf"\begin{{tabular}}{{l{'c' * (len(shown[0]) - 1)}}}", r"\hline", header, r"\hline"]
    write_text(folder / "table.tex", "\n".join([*lines, *rows, r"\hline", r"\end{tabular}", ""]))
    write_csv(folder / "table.csv", records)
    cells = [list(map(_markdown, line)) for line in shown]
    cells.insert(1, ["---"] * len(cells[0]))
    text = "".join(f"| {' | '.join(line)} |\n" for line in cells)
    write_text(folder / TABLE, f"{text}\n{_markdown(note)}\n")  # last: it can mark a folder as finished


def number(value: float | None, digits: int = 4) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def _markdown(text: str) -> str:
    return re.sub(r"([\\|*_`<]|\[(?![-+\d]))", r"\\\1", text)


def _latex(text: str) -> str:
    return "{" + re.sub(r"[\\~^±γ|<>&%$#_{}]", lambda match: _LATEX.get(match[0], "\\" + match[0]), text) + "}"
