"""Saving Matplotlib figures, without pyplot's global state."""

import warnings
from pathlib import Path

from matplotlib.figure import Figure

from diffpalm.artifacts.files import atomic


def save_figure(path: Path, figure: Figure) -> None:
    with atomic(path) as partial, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks is whole in the CSV files
        figure.savefig(partial, format="png", dpi=110)
