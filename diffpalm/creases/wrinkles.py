"""The creases of a whole palm around its three principal lines, drawn as PCEM sees real ones.

Coordinates are those of a left hand, in [-1, 1] with y upwards. Widths are shares of the image's side.
"""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from diffpalm.creases.drawing import Stroke

_PIECES = 6  # a stroke has one width, so a line tapers in pieces


def full_creases(lines: Sequence[np.ndarray], count: float, rng: np.random.Generator) -> list[Stroke]:
    """`lines` are the life, head and heart lines. `count` is about the number of branches and wrinkles."""
    # The labels come from tight crops, and most cameras show more of the thumb's ball and the outer edge.
    wider = rng.uniform(0, 0.22)
    life, head, heart = ((1 - wider) * line + wider * np.array([-0.7, 0.35]) for line in lines)
    # Each runs from its deep end: the thumb's side for the life and head lines, and the other for the heart line.
    life, head, heart = _lengthened(life, 0.7, rng), _lengthened(head, 0.3, rng), _lengthened(heart[::-1], 0.3, rng)
    strokes = [*_tapered(life, 0.028, rng), *_tapered(head, 0.028, rng), *_tapered(heart, 0.03, rng)]
    count *= rng.lognormal(-0.08, 0.4)
    for _ in range(rng.poisson(0.22 * count)):
        line = (life, head, heart)[rng.integers(3)]
        at = int(rng.integers(len(line) - 1))
        angle = _heading(line, at) + rng.choice([-1, 1]) * rng.uniform(0.2, 0.8)
        strokes += _wrinkle(line[at], angle, rng.gamma(2, 0.07), rng)
    if rng.random() < 0.5:  # the fate line, from the wrist towards the middle finger
        start = np.array([rng.normal(0.25, 0.15), rng.uniform(-1.3, -0.8)])
        strokes += _tapered(_arc(start, rng.normal(1.8, 0.15), rng.uniform(0.6, 1.5), rng), 0.015, rng)
    for share, region in zip(rng.dirichlet([2, 3, 2, 2, 3]), _regions(life, rng), strict=True):
        for _ in range(rng.poisson(0.78 * count * share)):
            strokes += _wrinkle(*region(), rng)
    return strokes


def _regions(life: np.ndarray, rng: np.random.Generator) -> list[Callable[[], tuple[np.ndarray, float, float]]]:
    """Each draws a wrinkle's start, heading and length. Those of a region run alike."""
    across, slant = rng.normal(0.15, 0.3), rng.normal(1.2, 0.4)

    def along_life_line() -> tuple[np.ndarray, float, float]:
        at = int(rng.integers(len(life) - 1))
        return (
            life[at] - rng.uniform(0.08, 0.6) * np.array([1, 0.6]),
            _heading(life, at) + rng.normal(0, 0.12),
            rng.gamma(3, 0.1),
        )

    return [
        along_life_line,
        lambda: (
            rng.uniform((-1.4, -1.25), (-0.5, -0.1)),
            rng.normal(across, 0.15),
            rng.gamma(3, 0.09),
        ),  # the thumb's ball
        lambda: (
            rng.uniform((-1.1, 0.5), (1.2, 1.2)),
            rng.normal(np.pi / 2, 0.25),
            rng.gamma(3, 0.05),
        ),  # below the fingers
        lambda: (rng.uniform((0.1, -1.3), (1.2, 0.2)), rng.normal(slant, 0.2), rng.gamma(3, 0.07)),  # the outer edge
        lambda: (rng.uniform(-1.25, 1.25, 2), rng.uniform(0, np.pi), rng.gamma(2, 0.08)),
    ]


def _heading(line: np.ndarray, at: int) -> float:
    return float(np.arctan2(*(line[at + 1] - line[at])[::-1]))


def _arc(start: np.ndarray, heading: float, length: float, rng: np.random.Generator) -> np.ndarray:
    angles = heading + length * rng.normal(0, 0.5) * np.linspace(0, 1, 12)
    return np.vstack([start, start + np.cumsum(np.c_[np.cos(angles), np.sin(angles)], axis=0) * length / len(angles)])


def _lengthened(line: np.ndarray, most: float, rng: np.random.Generator) -> np.ndarray:
    """The labels stop at the crop's edge or where a line fades. The deep end levels out into the margin."""
    inwards = _unit(line[len(line) // 4] - line[0])
    levelling = [_unit(inwards * (1, slope)) for slope in (0.6, 0.35, 0.2, 0.1)]
    before = line[0] - 0.17 * np.cumsum(levelling, axis=0)[::-1]
    after = _arc(line[-1], _heading(line[-5::4], 0), most * rng.uniform(0.3, 1), rng)
    return np.vstack([before, line, after[3::3]])


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(np.hypot(*vector), 1e-9)


def _tapered(line: np.ndarray, width: float, rng: np.random.Generator) -> list[Stroke]:
    cuts = np.linspace(0, len(line) - 1, _PIECES + 1).astype(int)
    widths = width * rng.lognormal(0, 0.15) * np.linspace(1.1, 0.55, _PIECES) * rng.lognormal(0, 0.12, _PIECES)
    rough = line + rng.normal(0, 0.004, line.shape)
    return [Stroke(rough[a : b + 1], each) for (a, b), each in zip(itertools.pairwise(cuts), widths, strict=True)]


def _wrinkle(start: np.ndarray, heading: float, length: float, rng: np.random.Generator) -> list[Stroke]:
    """Widest in its middle, and wider the longer it is."""
    line, width = _arc(start, heading, length, rng), (0.005 + 0.016 * min(length, 0.6)) * rng.lognormal(0, 0.25)
    return [Stroke(line, 0.6 * width), Stroke(line[3:-3], width)]
