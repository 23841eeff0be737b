"""Samplers on Gaussian data, where the ideal denoiser and the answers are known."""

import numpy as np
import pytest
import torch

from diffpalm.diffusion.config import GeneratorSpec, Sharing, T, UNetConfig
from diffpalm.diffusion.generator import Generator, Prediction
from diffpalm.diffusion.noise import SharedNoise
from diffpalm.diffusion.samplers import ancestral
from diffpalm.diffusion.schedule import sampling_times
from diffpalm.diffusion.spectrum import dct

BETA = np.linspace(1e-4, 0.02, T)
KEPT = np.cumprod(1 - BETA)
SHAPE = (1, 32, 32)


class IdealDenoiser:
    """For independent N(0, variance) pixels."""

    def __init__(self, variance, spectral):
        self.variance = variance
        self.power = torch.full(SHAPE, variance) if spectral else None

    def __call__(self, noisy, t, creases):
        kept = KEPT[t[0]]
        return Prediction(noisy * kept**0.5 * self.variance / (kept * self.variance + 1 - kept))


def sample_twins(denoiser, sharing, steps, grain, count=8):
    noise = SharedNoise(sharing, 0, np.repeat(range(count), 2), [1, 2] * count, SHAPE)
    images = ancestral(denoiser, None, noise, steps, spacing=2, grain=grain)
    return images[0::2], images[1::2]


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def equation_8(variance, is_shared):
    """The variance of the paper's chain, and the correlation of two samples of one identity."""
    total, common = 1.0, 0.0
    for t in range(T - 1, -1, -1):
        epsilon_gain = (1 - KEPT[t]) ** 0.5 / (KEPT[t] * variance + 1 - KEPT[t])
        gain = (1 - BETA[t] / (1 - KEPT[t]) ** 0.5 * epsilon_gain) / (1 - BETA[t]) ** 0.5
        added = BETA[t] * (1 - KEPT[t - 1]) / (1 - KEPT[t]) if t else 0
        total, common = gain**2 * total + added, gain**2 * common + added * is_shared(t)
    return total, common / total


def test_sampling_times_are_distinct_and_span_the_schedule():
    assert sampling_times(T, 2) == sampling_times(T, 1) == list(range(T - 1, -1, -1))
    for steps in range(2, T, 7):
        for spacing in (1, 2, 3.5):
            times = sampling_times(steps, spacing)
            assert len(times) == steps
            assert times[0] == T - 1
            assert (np.diff([*times, -1]) < 0).all()


@pytest.mark.parametrize(("K", "share"), [(0, "last"), (60, "last"), (940, "first")])
def test_the_thousand_step_sampler_is_the_papers(K, share):
    variance, expected = equation_8(0.05, lambda t: t < K if share == "last" else t >= T - K)
    first, second = sample_twins(IdealDenoiser(0.05, spectral=False), Sharing(K, share), T, grain=0)
    assert first.var() == pytest.approx(variance, rel=0.05)
    assert correlation(first, second) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("K", [0, 40, 100, 200, 500, 1000])
@pytest.mark.parametrize(("steps", "grain"), [(8, 1), (16, 1), (128, 0)])
def test_few_steps_keep_the_meaning_of_k(K, steps, grain):
    """Without grain it takes more steps: the variance that goes missing is mostly late, shared noise."""
    _, expected = equation_8(0.05, lambda t: t < K)
    twins = sample_twins(IdealDenoiser(0.05, spectral=True), Sharing(K), steps, grain)
    assert correlation(*twins) == pytest.approx(expected, abs=0.03)


def test_grain_restores_the_variance_that_long_steps_lose():
    denoiser = IdealDenoiser(0.05, spectral=True)
    assert sample_twins(denoiser, Sharing(0), 12, grain=0)[0].var() < 0.7 * 0.05
    assert sample_twins(denoiser, Sharing(0), 12, grain=1)[0].var() == pytest.approx(0.05, rel=0.06)


def test_an_untrained_spectral_generator_samples_its_spectrum():
    generator = Generator(GeneratorSpec(UNetConfig([32], 1, 4, [], False, True, 0.0), 32, 1, "v")).eval()
    generator.power[:, :8], generator.power[:, 8:] = 0.1, 0.01
    noise = SharedNoise(Sharing(0), 0, range(16), [1] * 16, SHAPE)
    power = dct(ancestral(generator, torch.ones(16, *SHAPE), noise, 24, spacing=2, grain=1)).square()
    assert power[..., :8, :].mean() == pytest.approx(0.1, rel=0.07)
    assert power[..., 8:, :].mean() == pytest.approx(0.01, rel=0.07)
