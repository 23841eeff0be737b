"""Priors over identities: functions from a random stream to the strokes of one palm."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyfit, polyval

from diffpalm.config import configured
from diffpalm.creases.drawing import Stroke, draw, strands, wrinkles
from diffpalm.creases.fitting import LINES, CreaseFit
from diffpalm.creases.gaussian import ALONG, NODES, TERMS
from diffpalm.creases.wrinkles import full_creases
from diffpalm.errors import require, require_range


def polynomial_lines(rng: np.random.Generator, fit: CreaseFit, gamma: float) -> list[np.ndarray]:
    """§3.1: coefficients from N(μ, γ²Σ), and end points from a Gaussian of their own."""
    lines = []
    for coefficients, ends in zip(fit.coefficients, fit.ends, strict=True):
        start, end = np.sort(ends.sample(rng)).clip(-1, 1)
        x = start + (end - start) * ALONG
        lines.append(np.stack([x, polyval(x, coefficients.sample(rng, gamma))], axis=1))
    return lines


def joint_lines(rng: np.random.Generator, fit: CreaseFit, gamma: float) -> list[np.ndarray]:
    """All three quartics and their ends from one Gaussian, so that they seldom cross."""
    return [
        np.stack([start + (end - start) * ALONG, polyval(ALONG, polyfit(NODES, heights, TERMS - 1))], axis=1)
        for start, end, *heights in fit.joint.sample(rng, gamma).reshape(len(LINES), -1)
    ]


def mixture_lines(rng: np.random.Generator, fit: CreaseFit, gamma: float) -> list[np.ndarray]:
    return fit.mixture.sample(rng, gamma)


def _with_wrinkles(lines: Callable[..., list[np.ndarray]]) -> Callable[..., list[Stroke]]:
    def prior(
        rng: np.random.Generator, fit: CreaseFit, gamma: float, min_wrinkles: int, max_wrinkles: int
    ) -> list[Stroke]:
        require_range("prior.max_wrinkles", max_wrinkles, 0, 1000)
        require_range("prior.min_wrinkles", min_wrinkles, 0, max_wrinkles)
        curves = lines(rng, fit, gamma)
        principal = [strand for curve in curves for strand in strands(curve, rng)]
        return principal + wrinkles(curves[0], int(rng.integers(min_wrinkles, max_wrinkles + 1)), rng)

    return prior


def hand(
    rng: np.random.Generator, fit: CreaseFit, gamma: float, joint: bool, wrinkles: int, right_hands: float
) -> list[Stroke]:
    """The paper's three quartics, with branches and wrinkles at the density of a real crease map, on either hand."""
    require_range("prior.wrinkles", wrinkles, 0, 1000)
    require_range("prior.right_hands", right_hands, 0, 1)
    strokes = full_creases((joint_lines if joint else polynomial_lines)(rng, fit, gamma), wrinkles, rng)
    return [Stroke(points * (-1, 1), width) for points, width in strokes] if rng.random() < right_hands else strokes


def bezier(rng: np.random.Generator, fit: CreaseFit, gamma: float) -> list[Stroke]:
    """Eq. 1, with the hand-set ranges of PCE-Palm's generator. Coordinates are in [0, 1], y downwards."""
    require(gamma == 1, "gamma does not apply to prior=bezier, which has no covariance")
    uniform = rng.uniform

    def curve(start: np.ndarray, end: np.ndarray, bend: float, pivot: float, t: np.ndarray, width: float) -> Stroke:
        dx, dy = start - end
        control = pivot * start + (1 - pivot) * end + bend * np.array([-dy, dx])
        points = np.outer((1 - t) ** 2, start) + np.outer(2 * t * (1 - t), control) + np.outer(t**2, end)
        return Stroke((2 * points - 1) * (1, -1), width)

    kind = rng.integers(5)  # normal, bridge, fork, Sydney, cross
    head_end = [(0.5, 0.8), (0.6, 1), (0.48, 0.52), (0.9, 1), (0.99, 1)][kind]
    ranges = [  # start x, start y, end x, end y, bend
        [(0, 0.5), (0.25, 0.35), (0.4, 0.5), (0.9, 1), (0.1, 0.2)],
        [(0, 0.05), (0.25, 0.3), head_end, (0.25, 0.3), (0.05, 0.1)],
        [(0.2, 0.6), (0.05, 0.15), (0.99, 1), (0.25, 0.3), (-0.1, -0.05)],
    ]
    strokes, width = [], uniform(4.8, 5.6) / 256
    for line in ranges[: 2 if kind == 4 else 3]:
        drawn = uniform(*np.transpose(line))
        t = np.linspace(uniform(0, 0.1), uniform(0.9, 1), len(ALONG))
        strokes.append(curve(drawn[:2], drawn[2:4], drawn[4], 0.5, t, width))
    width = uniform(1.25, 1.53) / 256
    for _ in range(rng.integers(5, 15)):
        start, angle = uniform(0, 1, 2), uniform(0, 2 * np.pi)
        end = start + uniform(0.1, 0.5) * np.array([np.cos(angle), np.sin(angle)])
        bend, pivot = np.clip(rng.normal((0, 0.5), 0.4), (-0.6, 0.3), (0.6, 0.7))
        strokes.append(curve(start, end, bend, pivot, ALONG, width))
    return strokes


def untraced(prior: Any) -> Any:
    """Marks a prior that never reads the palms traced into the fit, so that they stay out of its lineage."""
    prior.uses_traced_palms = False
    return prior


# A prior takes (rng, fit, gamma), then the keys of its file in configs/prior/.
PRIORS: dict[str, Callable[..., list[Stroke]]] = {
    "mixture": _with_wrinkles(mixture_lines),
    "polynomial": untraced(_with_wrinkles(polynomial_lines)),
    "joint": untraced(_with_wrinkles(joint_lines)),
    "hand": untraced(hand),
    "bezier": untraced(bezier),
}


def uses_traced_palms(options: Mapping[str, Any]) -> bool:
    return getattr(PRIORS.get(options["name"]), "uses_traced_palms", True)


def crease_sampler(options: Mapping[str, Any], fit: CreaseFit, gamma: float, seed: int) -> Callable[..., np.ndarray]:
    """A function from (identity, size, any larger side) to its map, whichever other identities are drawn."""
    prior = configured("prior", PRIORS, options, fit=fit, gamma=gamma)
    prior(np.random.default_rng(seed))  # bad options fail now, before anything is written
    return lambda identity, *sides: draw(prior(np.random.default_rng([identity, seed])), *sides)
