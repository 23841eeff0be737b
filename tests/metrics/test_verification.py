import numpy as np
import pytest
from sklearn.metrics import roc_curve

from diffpalm.errors import InputError
from diffpalm.metrics import pairs as pairs_module
from diffpalm.metrics import verification
from diffpalm.metrics.pairs import cosine_pairs, listed_pairs, matrix_pairs
from diffpalm.metrics.verification import mean_metrics, verify_pairs


def score(genuine, impostor):
    return verify_pairs(listed_pairs(np.array(genuine), np.array(impostor))).metrics


def by_definition(genuine, impostor):
    """Every threshold tried in turn."""
    thresholds = np.unique([*genuine, *impostor])
    accepted = len(impostor) - np.searchsorted(np.sort(impostor), thresholds)
    fmr, fnmr = accepted / len(impostor), np.searchsorted(np.sort(genuine), thresholds) / len(genuine)
    rates = {"eer": 1.0}
    if (fmr <= fnmr).any():
        second = np.argmax(fmr <= fnmr)
        first = second - 1 if second and fmr[second] != fnmr[second] else second
        rates["eer"] = min(fmr[first] + fnmr[first], fmr[second] + fnmr[second]) / 2
    for one_in in (100, 1000):
        rates[f"fmr{one_in}"] = (
            fnmr[np.abs(accepted * one_in - len(impostor)).argmin()] if len(impostor) >= one_in else None
        )
    for exponent in (3, 4):
        within = 1 - fnmr[accepted * 10**exponent <= len(impostor)]
        rates[f"tar@1e-{exponent}"] = within.max(initial=0) if len(impostor) >= 10**exponent else None
    return rates


def clustered(identities, samples, noise, seed=0):
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.repeat(np.arange(identities), samples))
    return rng.normal(size=(identities, 16))[classes] + noise * rng.normal(size=(len(classes), 16)), classes


def test_reference_vector_a():
    metrics = score(np.random.RandomState(0).normal(0.6, 0.15, 2000), np.random.RandomState(1).normal(0.1, 0.12, 50000))
    expected = {
        "eer": 0.0285,
        "fmr100": 0.0685,
        "fmr1000": 0.2015,
        "fdr": 6.8767944237,
        "genuine_mean": 0.5976270175,
        "genuine_std": 0.1467127780,
        "impostor_mean": 0.1004546188,
        "impostor_std": 0.1200811849,
    }
    assert {key: metrics[key] for key in expected} == pytest.approx(expected, abs=1e-9)
    thresholds = [metrics["thresholds"][key] for key in ("eer", "fmr100", "fmr1000")]
    assert thresholds == pytest.approx([0.3285590450, 0.3789540196, 0.4743482937], abs=1e-9)


def test_reference_vector_b_with_ties():
    assert score([0.3, 0.5, 0.5, 0.8], [0.1, 0.2, 0.3, 0.5, 0.5])["fmr100"] is None
    metrics = score([0.3, 0.5, 0.5, 0.8], [0.1, 0.2, 0.3, 0.5, 0.5] * 200)  # the same rates, from enough pairs
    assert [metrics[key] for key in ("eer", "fmr100", "fmr1000", "fdr")] == pytest.approx(
        [0.325, 0.75, 0.75, 0.7311874728]
    )
    assert [metrics["thresholds"][key] for key in ("eer", "fmr100", "fmr1000")] == [0.5, 0.8, 0.8]


@pytest.mark.parametrize("seed", range(80))
def test_the_histogram_shortcut_is_exact(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(verification, "_BINS", int(rng.choice([4, 64, 2**16])))
    digits = rng.choice([0, 1, 3, 12])  # few digits make many ties
    genuine = rng.normal(rng.choice([-1, 1, 4, 30]), 1, rng.choice([1, 7, 3000])).round(digits)
    impostor = rng.standard_t(3, rng.choice([1, 150, 999, 1000, 20_000])).round(digits)
    expected, metrics = by_definition(genuine, impostor), score(genuine, impostor)
    assert {key: metrics[key] for key in expected} == pytest.approx(expected)


def test_tiles_agree_with_scikit_learn(monkeypatch):
    monkeypatch.setattr(pairs_module, "_TILE", 130)
    embeddings, classes = clustered(100, 5, noise=0.5)
    metrics = verify_pairs(cosine_pairs(embeddings, classes)).metrics
    unit = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    scores, upper = unit @ unit.T, np.triu_indices(len(unit), 1)
    far, tar, thresholds = roc_curve((classes[:, None] == classes)[upper], scores[upper], drop_intermediate=False)
    for exponent in (3, 4, 5):
        last = np.flatnonzero(far <= 10.0**-exponent)[-1]
        assert metrics[f"tar@1e-{exponent}"] == pytest.approx(tar[last])
        assert metrics["thresholds"][f"tar@1e-{exponent}"] == pytest.approx(thresholds[last], abs=1e-6)
    assert (metrics["genuine_pairs"], metrics["impostor_pairs"], metrics["tar@1e-6"]) == (1000, 123_750, None)
    assert metrics["rank1"] == np.mean(classes[(scores - 9 * np.eye(500)).argmax(axis=1)] == classes) < 1
    assert verify_pairs(matrix_pairs(scores, classes)).metrics["eer"] == pytest.approx(metrics["eer"])


def test_tar_is_null_exactly_when_impostors_are_too_few():
    assert score([2000.0], np.arange(999.0))["tar@1e-3"] is None
    enough = score([998.5, 2000.0], np.arange(1000.0))
    assert (enough["tar@1e-3"], enough["thresholds"]["tar@1e-3"], enough["tar@1e-4"]) == (1, 998.5, None)
    mean = mean_metrics([enough, score([0.5], np.arange(10_000.0))])
    assert (mean["tar@1e-3"], mean["tar@1e-4"]) == (0.5, None)


def test_identical_embeddings_accept_nobody():
    metrics = verify_pairs(cosine_pairs(np.ones((60, 4)), np.arange(60) // 2), resamples=20).metrics
    assert (metrics["tar@1e-3"], metrics["rank1"], metrics["intervals"]["tar@1e-3"]) == (0, 0, [0, 0])


def test_cross_session_counts_only_pairs_from_two_sessions():
    classes, sessions = np.repeat([0, 1, 2], 4), np.tile(["a", "a", "b", "b"], 3)
    metrics = verify_pairs(cosine_pairs(np.eye(12), classes, sessions)).metrics
    assert (metrics["genuine_pairs"], metrics["impostor_pairs"]) == (12, 24)


def test_intervals_are_as_wide_as_fresh_sets_of_identities_vary():
    def metrics(seed, resamples=0):
        return verify_pairs(cosine_pairs(*clustered(80, 5, noise=0.7, seed=seed)), resamples).metrics

    fresh, one = [metrics(seed) for seed in range(40)], metrics(40, resamples=300)
    for key in ("eer", "tar@1e-3"):
        low, high = one["intervals"][key]
        assert low < one[key] < high
        assert (high - low) / 3.92 == pytest.approx(np.std([result[key] for result in fresh]), rel=0.5)


@pytest.mark.parametrize(("classes", "message"), [([0, 1, 2], "no genuine"), ([0, 0, 0], "no impostor")])
def test_a_set_with_one_kind_of_pair_is_refused(classes, message):
    with pytest.raises(InputError, match=message):
        verify_pairs(cosine_pairs(np.eye(3), np.array(classes)))
