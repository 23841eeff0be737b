import numpy as np
import pytest
import torch
from scipy import stats

from diffpalm.diffusion.config import Sharing, T
from diffpalm.diffusion.noise import SharedNoise, keyed_normal


def twins(sharing):
    """Two samples of identity 1, and one of identity 2."""
    return SharedNoise(sharing, seed=0, identities=[1, 1, 2], samples=[1, 2, 1], shape=(20_000,))


def test_keyed_noise_is_standard_normal_and_uncorrelated():
    keys = np.array([[0, 0], [0, 1], [1, 0], [0, -1]])
    draws = keyed_normal(keys, (100_001,)).numpy()
    assert stats.kstest(draws.ravel(), "norm").pvalue > 0.01
    shifted = np.concatenate([draws[:, 2:], draws[:, 1:-1], draws[:, :-2]])
    assert np.abs(np.corrcoef(shifted) - np.eye(12)).max() < 0.015


def test_keyed_noise_matches_splitmix64_in_plain_integers():
    """Extending a stored dataset depends on this stream never changing."""

    def mix(x):
        x = x * 0x9E3779B97F4A7C15 % 2**64
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return x ^ x >> 31

    assert mix(1) == 0xE220A8397B1DCDAF  # SplitMix64's first output from seed 0
    state = mix(mix(7 + 1) + 3 + 1)
    words = np.array([mix(state + counter) for counter in range(3)], np.uint64).view(np.int32)
    expected = stats.norm.ppf(((words >> 8) + 0.5) / 2**24 + 0.5)
    np.testing.assert_allclose(keyed_normal(np.array([[7, 3]]), (6,))[0], expected, atol=1e-5)


@pytest.mark.parametrize("K", [0, 1, 200, 999, 1000])
@pytest.mark.parametrize("share", ["last", "first"])
def test_exactly_k_of_the_thousand_steps_are_shared(K, share):
    noise = SharedNoise(Sharing(K, share), seed=0, identities=[1, 1], samples=[1, 2], shape=(4,))
    shared = [t for t in range(T) if torch.equal(*noise.step(t, t - 1))]
    assert shared == list(range(K) if share == "last" else range(T - K, T))


def test_identities_share_nothing():
    first, _, other = twins(Sharing(T, share_start=True)).step(400, 300)
    assert abs(np.corrcoef(first, other)[0, 1]) < 0.03


@pytest.mark.parametrize(("K", "share_start", "expected"), [(500, False, False), (500, True, True), (0, True, False)])
def test_the_start_is_shared_on_request(K, share_start, expected):
    assert torch.equal(*twins(Sharing(K, share_start=share_start)).start()[:2]) == expected


@pytest.mark.parametrize("share", ["last", "first"])
def test_a_step_that_spans_k_mixes_by_variance(share):
    # Follow the variance that each of the paper's single steps from 700 to 400 adds, given x_0.
    beta = np.linspace(1e-4, 0.02, T)
    kept = np.cumprod(1 - beta)
    shared = total = 0
    for t in range(700, 400, -1):
        carry, added = (
            (1 - beta[t]) * ((1 - kept[t - 1]) / (1 - kept[t])) ** 2,
            beta[t] * (1 - kept[t - 1]) / (1 - kept[t]),
        )
        shared, total = carry * shared + added * ((t < 500) == (share == "last")), carry * total + added
    first, second, _ = twins(Sharing(500, share)).step(700, 400)
    assert first.var() == pytest.approx(1, abs=0.03)
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(shared / total, abs=0.02)


def test_noise_does_not_depend_on_the_batch():
    rng = np.random.default_rng(0)
    for _ in range(20):
        identities, samples = rng.integers(1, 4, (2, 6)).tolist()
        sharing, row = Sharing(int(rng.integers(T + 1))), int(rng.integers(6))
        s, t = sorted(rng.choice(T, 2, replace=False).tolist())
        whole = SharedNoise(sharing, 5, identities, samples, (3, 5)).step(t, s)
        alone = SharedNoise(sharing, 5, [identities[row]], [samples[row]], (3, 5)).step(t, s)
        torch.testing.assert_close(whole[row], alone[0])
