import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist

from diffpalm.artifacts.paths import ASSETS, PRIOR_FILE
from diffpalm.artifacts.priors import read_fit
from diffpalm.creases.drawing import Stroke, draw
from diffpalm.creases.mixture import fit_mixture
from diffpalm.creases.tracing import trace_creases
from diffpalm.errors import InputError

U = np.linspace(-0.8, 0.8, 200)
FALLING, UPPER = np.stack([U, -0.6 * U - 0.2 * U**2 - 0.2], axis=1), np.stack([0.6 * U, 0.7 - 0.1 * U], axis=1)


def gap(one, other):
    """The Hausdorff distance."""
    distances = cdist(one, other)
    return max(distances.min(0).max(), distances.min(1).max())


def test_tracing_goes_straight_over_a_crossing_and_skips_specks():
    crossing, speck = np.stack([0.4 * U, U], axis=1), np.array([[0.7, 0.7], [0.75, 0.7]])
    mask = draw([Stroke(points, 0.018) for points in (FALLING, crossing, speck)], 256)[0] < 128
    curves = trace_creases(mask)
    assert all(min(cdist(curve, truth).min(1).max() for truth in (FALLING, crossing)) < 0.07 for curve in curves)
    assert cdist(np.vstack([FALLING, crossing]), np.vstack(curves)).min(1).max() < 0.07
    assert len(curves) <= 3  # erasing the first line may cut the second in two


def test_tracing_ends_on_blanks_and_loops():
    assert trace_creases(np.zeros((256, 256), bool)) == []
    ring = cv2.circle(np.zeros((256, 256), np.uint8), (128, 128), 40, 1, 4) > 0
    np.testing.assert_allclose(np.linalg.norm(trace_creases(ring)[0], axis=1), 40 / 128, atol=0.03)


def test_the_mixture_learns_the_lines_of_either_hand_in_either_direction():
    rng = np.random.default_rng(0)
    hands = [(rng.choice([-1, 1]), 1) for _ in range(40)]
    palms = [
        [(line + rng.normal(0, 0.02, 2))[:: rng.choice([-1, 1])] * hand for line in (UPPER, FALLING)] for hand in hands
    ]
    mixture = fit_mixture(palms)
    spreads = []
    for gamma in (0.25, 1):
        drawn = [mixture.sample(np.random.default_rng(seed), gamma) for seed in range(100)]
        assert all(gap(first, FALLING) < 0.12 and gap(second, UPPER) < 0.12 for first, second in drawn)
        spreads.append(np.std([first[0] for first, _ in drawn], axis=0).mean())
    assert spreads[0] < spreads[1] == pytest.approx(0.02, rel=0.3)


def test_no_bundled_palm_draws_one_line_twice():
    mixture = read_fit(ASSETS / PRIOR_FILE)[0].mixture
    palms = [mixture.sample(np.random.default_rng(seed), 1) for seed in range(200)]
    assert {2, 3, 4, 5} <= set(map(len, palms))
    assert min(gap(a, b) for palm in palms for i, a in enumerate(palm) for b in palm[:i]) > 0.1


def test_a_prior_from_images_draws_their_lines_and_remembers_them(
    run, refused, generator, recogniser_training, tmp_path
):
    rng = np.random.default_rng(0)
    for number in range(12):
        lines = draw([Stroke(line + rng.normal(0, 0.02, 2), 0.02) for line in (FALLING, UPPER)], 128)[0]
        (tmp_path / "rois" / str(number // 2)).mkdir(parents=True, exist_ok=True)
        pixels = (60 + 0.5 * lines + rng.normal(0, 3, lines.shape)).astype(np.uint8)
        Image.fromarray(pixels).save(tmp_path / "rois" / str(number // 2) / f"{number}.png")
    run("fit_creases", "data=rois", "out=p")
    fit, _ = read_fit(tmp_path / "p" / PRIOR_FILE)
    assert gap(fit.mixture.sample(rng, 0.1)[0], FALLING) < 0.2
    run("generate", f"generator={generator}", "crease_fit=p", "ids=3", "samples=2", "out=s")
    run(*recogniser_training, "data=s", "steps=2", "out=r")
    assert "went into recogniser=r" in refused("evaluate", "recogniser=r", "data=rois")


def test_no_gaussian_is_fitted_to_one_palms_lines():
    rng, along = np.random.default_rng(0), np.linspace(-0.5, 0.5, 20)
    heights = np.linspace(-0.8, 0.8, 6)
    images = [[np.c_[along, y - along / 9] + rng.normal(0, 1e-3, 2)] for y in heights for _ in range(100)]
    owners = np.repeat(range(6), 100).tolist()
    assert all(np.trace(kind.covariance) > 0.1 for kind in fit_mixture(images, owners).kinds)
    with pytest.raises(InputError, match="fewer than 5 palms"):
        fit_mixture(images[:400], owners[:400])
