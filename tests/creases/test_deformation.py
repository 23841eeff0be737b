import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

from diffpalm.creases.deformation import KNOTS, displaced, fit_fields, measure_field


def shift(x, y, size):
    return (torch.tensor([x, y]) / size).view(1, 2, 1, 1).expand(1, 2, KNOTS, KNOTS)


def test_a_field_takes_each_pixel_from_where_it_points_in_the_margin():
    canvas = torch.randn(1, 1, 40, 40, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(displaced(canvas, shift(3, -2, 32), 32), canvas[..., 2:34, 7:39], atol=1e-4, rtol=0)


def test_flow_finds_a_known_shift_and_drops_strangers():
    first, other = (
        128 + 300 * gaussian_filter(np.random.default_rng(seed).normal(size=(128, 128)), 2) for seed in (0, 1)
    )
    field = measure_field(first, np.roll(first, (3, -2), (0, 1)))
    np.testing.assert_allclose(128 * np.median(field, axis=(1, 2)), [-2, 3], atol=0.3)
    assert measure_field(first, other) is None


def test_two_drawn_fields_differ_as_much_as_a_measured_pair():
    rng = np.random.default_rng(0)
    fit = fit_fields(rng.normal(0, 0.02, (2000, 2, KNOTS, KNOTS)))
    assert np.std([fit.sample(rng) - fit.sample(rng) for _ in range(300)]) == pytest.approx(0.02, rel=0.03)
