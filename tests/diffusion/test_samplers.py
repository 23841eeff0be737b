"""Samplers on Gaussian data, where the ideal denoiser and the answers are known."""

import numpy as np
import pytest
import torch

from diffpalm.composer import load_config
from diffpalm.diffusion.config import GeneratorSpec, Sharing, T, UNetConfig
from diffpalm.diffusion.generator import Prediction
from diffpalm.diffusion.noise import SharedNoise
from diffpalm.diffusion.samplers import ancestral, build_sampler
from diffpalm.diffusion.schedule import sampling_times
from diffpalm.diffusion.spectrum import dct, idct
from diffpalm.diffusion.student import build_generator
from diffpalm.generation.config import GenerateConfig

BETA = np.linspace(1e-4, 0.02, T)
KEPT = np.cumprod(1 - BETA)
SHAPE = (1, 32, 32)


def ideal_denoiser(variance, spectral):
    """For independent N(0, variance) pixels."""
    generator = build_generator(GeneratorSpec(UNetConfig([32], 1, 4, [], False, spectral, 0.0), 32, 1, "v"))
    generator.fit_statistics([idct(torch.full((1, *SHAPE), variance**0.5))], None)
    gains = KEPT**0.5 * variance / (KEPT * variance + 1 - KEPT)
    generator.forward = lambda noisy, t, creases: Prediction(noisy * gains[t[0]])
    return generator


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
    first, second = sample_twins(ideal_denoiser(0.05, spectral=False), Sharing(K, share), T, grain=0)
    assert first.var() == pytest.approx(variance, rel=0.05)
    assert correlation(first, second) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("K", [0, 40, 100, 200, 500, 1000])
@pytest.mark.parametrize(("steps", "grain"), [(8, 1), (16, 1), (128, 0)])
def test_few_steps_keep_the_meaning_of_k(K, steps, grain):
    """Without grain it takes more steps: the variance that goes missing is mostly late, shared noise."""
    _, expected = equation_8(0.05, lambda t: t < K)
    twins = sample_twins(ideal_denoiser(0.05, spectral=True), Sharing(K), steps, grain)
    assert correlation(*twins) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("K", [0, 200, 500, 1000])
def test_the_shipped_sampler_keeps_k_and_most_of_the_variance(K):
    shipped = load_config("generate", GenerateConfig)
    noise = SharedNoise(Sharing(K), 0, np.repeat(range(8), 2), [1, 2] * 8, SHAPE)
    images = build_sampler(shipped.sampler, shipped.steps)(ideal_denoiser(0.05, spectral=True), None, noise)
    assert correlation(images[0::2], images[1::2]) == pytest.approx(equation_8(0.05, lambda t: t < K)[1], abs=0.03)
    assert images.var() == pytest.approx(0.82 * 0.05, rel=0.04)  # docs/method.md states this loss


def test_grain_restores_the_variance_that_long_steps_lose():
    denoiser = ideal_denoiser(0.05, spectral=True)
    assert sample_twins(denoiser, Sharing(0), 12, grain=0)[0].var() < 0.7 * 0.05
    assert sample_twins(denoiser, Sharing(0), 12, grain=1)[0].var() == pytest.approx(0.05, rel=0.06)


def test_an_untrained_spectral_generator_samples_its_spectrum():
    generator = build_generator(GeneratorSpec(UNetConfig([32], 1, 4, [], False, True, 0.0), 32, 1, "v")).eval()
    generator.power[:, :8], generator.power[:, 8:] = 0.1, 0.01
    noise = SharedNoise(Sharing(0), 0, range(16), [1] * 16, SHAPE)
    power = dct(ancestral(generator, torch.ones(16, *SHAPE), noise, 24, spacing=2, grain=1)).square()
    assert power[..., :8, :].mean() == pytest.approx(0.1, rel=0.07)
    assert power[..., 8:, :].mean() == pytest.approx(0.01, rel=0.07)
