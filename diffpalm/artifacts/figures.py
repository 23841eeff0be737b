"""Saving Matplotlib figures, without pyplot's global state."""

from pathlib import Path

from matplotlib.figure import Figure

from diffpalm.artifacts.files import atomic


def save_figure(path: Path, figure: Figure) -> None:
    with atomic(path) as partial:
        figure.savefig(partial, format="png", dpi=110)
