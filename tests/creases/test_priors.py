import itertools

import numpy as np
import pytest
from omegaconf import OmegaConf

from diffpalm.artifacts.paths import ASSETS, PRIOR_FILE
from diffpalm.artifacts.priors import read_fit
from diffpalm.composer import CONFIGS, compose
from diffpalm.creases.drawing import Stroke, draw, strands
from diffpalm.creases.extraction import CREASE_SHARE
from diffpalm.creases.priors import crease_sampler, joint_lines, polynomial_lines

FIT, _ = read_fit(ASSETS / PRIOR_FILE)


def sampler(name, gamma=1.0, seed=0):
    return crease_sampler(OmegaConf.load(CONFIGS / "prior" / f"{name}.yaml"), FIT, gamma, seed)


def darkness(crease_map):
    return 1 - crease_map[0] / 255


@pytest.mark.parametrize("name", ["polynomial", "joint", "bezier"])
def test_a_map_depends_on_its_seed_and_identity_alone(name):
    maps = [sampler(name)(identity, 128) for identity in range(1, 30)]
    assert np.array_equal(sampler(name)(7, 128), maps[6])
    assert not np.array_equal(sampler(name, seed=1)(7, 128), maps[6])
    assert len({crease_map.tobytes() for crease_map in maps}) == len(maps)
    assert 0.03 < np.mean([darkness(crease_map).mean() for crease_map in maps]) < 0.07


def test_drawing_puts_a_stroke_where_and_as_wide_as_asked():
    ink = darkness(draw([Stroke(np.array([[-1, 0.5], [1, 0.5]]), 0.04)], 128))
    assert ink[:, 64].sum() == pytest.approx(0.04 * 128, abs=0.3)
    assert np.average(np.arange(128) + 0.5, weights=ink[:, 64]) == pytest.approx(32, abs=0.2)


def test_a_principal_line_is_as_wide_as_the_authors_draw_it():
    line = np.stack([np.linspace(-1, 1, 40), np.zeros(40)], axis=1)
    widths = [darkness(draw(strands(line, np.random.default_rng(seed)), 128)).mean() for seed in range(20)]
    assert 0.015 <= np.mean(widths) <= 0.02


@pytest.mark.parametrize("name", ["polynomial", "joint"])
def test_a_larger_gamma_spreads_the_creases(name):
    def evenly_spaced(gamma):
        return np.std([darkness(sampler(name, gamma)(identity, 32)) for identity in range(60)], axis=0).mean()

    assert evenly_spaced(0.25) < 0.9 * evenly_spaced(1)
    assert sampler(name, 1e12)(1, 32).shape == (1, 32, 32)


def test_joint_lines_cross_far_less_often_than_independent_ones():
    def crosses(lines):
        for first, second in itertools.combinations(lines, 2):
            x = first[(second[0, 0] <= first[:, 0]) & (first[:, 0] <= second[-1, 0])]
            gap = x[:, 1] - np.interp(x[:, 0], *second.T)
            if (gap > 0).any() and (gap < 0).any():
                return True
        return False

    def share(prior):
        return np.mean([crosses(prior(np.random.default_rng(seed), FIT, 1)) for seed in range(400)])

    assert share(joint_lines) < 0.6 * share(polynomial_lines)


def test_hands_are_as_dense_as_real_crease_maps_and_of_both_sides():
    fit = read_fit(ASSETS / PRIOR_FILE)[0]
    options = compose("generate", {"prior": "hand"})["prior"]
    left, mixed = (
        np.stack([crease_sampler(options | {"right_hands": share}, fit, 1, 0)(i, 64) for i in range(60)])
        for share in (0, 0.5)
    )
    assert 1 - left.mean() / 255 == pytest.approx(CREASE_SHARE, abs=0.02)
    same, mirrored = (np.abs(mixed - view.astype(int)).mean((1, 2, 3)) < 2 for view in (left, left[..., ::-1]))
    assert (same ^ mirrored).all() and 20 < mirrored.sum() < 40
