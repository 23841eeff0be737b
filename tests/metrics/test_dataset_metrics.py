import numpy as np
import pytest
import scipy.linalg

from diffpalm.metrics import identity
from diffpalm.metrics.distribution import cmmd, frechet_distance, kid, precision_recall
from diffpalm.metrics.leak import Scale, audit, chance_of_matches, real_scale
from diffpalm.metrics.quality import error_versus_reject


def on_circle(*degrees):
    return np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], axis=1)


@pytest.mark.parametrize("block", [2, 1024])
def test_uniqueness_compares_with_every_earlier_identity(block, monkeypatch):
    monkeypatch.setattr(identity, "_BLOCK", block)
    scores, places = identity.nearest_earlier(on_circle(0, 40, 80, 180, 181))
    np.testing.assert_allclose(scores, np.cos(np.radians([180, 40, 40, 100, 1])))
    assert places[1:].tolist() == [0, 1, 2, 3]
    assert identity.uniqueness(scores, np.array([0.6, 0.9])).tolist() == [2 / 5, 4 / 5]


def test_consistency_weighs_each_identity_alike():
    to_centre, classes = np.array([0.9, 0.9, 0.9, 0.5, 0.9, 0.5]), np.array([0, 0, 0, 0, 1, 1])
    assert identity.consistency(to_centre, classes, np.array([0.5, 0.6, 0.95])).tolist() == [1, (3 / 4 + 1 / 2) / 2, 0]
    np.testing.assert_allclose(identity.centre(on_circle(10, 50)), on_circle(30)[0])


def test_diversity_is_the_distance_from_the_mean_image():
    assert identity.pixel_spread(np.array([[[0, 0, 255]], [[0, 153, 255]]], np.uint8)) == pytest.approx(0.1)
    assert identity.pixel_spread(np.array([[[0, 51, 255]], [[100, 110, 150]]], np.uint8)) == 0  # contrast alone


@pytest.mark.parametrize("count", [400, 12])
def test_fid_is_the_textbook_formula(count):
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(count, 8)), 1 + rng.normal(size=(count + 3, 8)) @ rng.normal(size=(8, 8))
    a, b = np.cov(first.T), np.cov(second.T)
    expected = np.square(first.mean(0) - second.mean(0)).sum() + np.trace(a + b - 2 * scipy.linalg.sqrtm(a @ b).real)
    assert frechet_distance(first, second) == pytest.approx(expected)


def test_fid_of_a_shifted_copy_is_the_squared_shift_even_with_few_samples():
    features = np.random.default_rng(0).normal(size=(5, 50))
    assert frechet_distance(features, features + 0.1) == pytest.approx(50 * 0.01)


def test_cmmd_of_two_opposite_points():
    assert cmmd(3 * on_circle(0, 0), on_circle(180)) == pytest.approx(1000 * (2 - 2 * np.exp(-4 / 200)))


def test_precision_and_recall_tell_a_narrow_set_from_a_stray_one():
    real, narrow = np.arange(10.0)[:, None], np.array([[4.0], [4.1], [4.2], [4.3]])
    assert precision_recall(narrow, real, 3) == (1, 0.1)
    assert (
        precision_recall(np.array([[12.0], [12.1]] * 2), real, 3)[0] == 0.5
    )  # the last point reaches 3 away, inclusive


def test_rejecting_by_a_perfect_quality_removes_the_errors_first():
    scores = np.random.default_rng(0).permutation(1000) / 1000
    assert error_versus_reject(scores, scores)[:3].tolist() == [0.05, 0, 0]
    assert error_versus_reject(scores, -scores)[-1] == 0.1


def test_the_leak_scale_leaves_out_a_palms_own_centres():
    gallery = on_circle(0, 90, 5, 200)  # two palms, then their mirrors
    scale = real_scale(on_circle(0, 60), np.array([0, 1]), gallery)
    assert scale.match == pytest.approx(np.cos(np.radians(55)))
    assert scale.copy == pytest.approx((scale.match + (1 + np.cos(np.radians(30))) / 2) / 2)


def test_strangers_raise_the_alarm_as_seldom_as_stated():
    assert chance_of_matches(2, identities=2, palms=2) == pytest.approx(1 / 6)
    rng = np.random.default_rng(0)
    audits = [audit(rng.random(200), Scale(rng.random(50).max(), 2, 50), None) for _ in range(2000)]
    assert 0 < np.mean([each["found"] for each in audits]) < 0.016
    assert np.mean([each["matches"] for each in audits]) == pytest.approx(audits[0]["expected_by_chance"], rel=0.1)


def test_many_matches_are_a_leak_unless_unseen_palms_match_as_often():
    scores, scale = np.repeat([0.5, 0.1], 50), Scale(0.4, 0.7, 100)
    assert audit(scores, scale, (scores, 0 * scores))["found"]
    assert not audit(scores, scale, (scores, scores))["found"]
    assert audit(np.array([0.1, 0.1, 0.8]), scale, None)["found"]


def test_a_small_unseen_set_does_not_excuse_matches_in_the_rest_of_the_real_one():
    scores = np.repeat([0.5, 0.1], [40, 160])
    assert audit(scores, Scale(0.4, 0.7, 300), (0 * scores, 0 * scores), size_ratio=2)["found"]


def test_one_wrong_label_does_not_lift_the_bar():
    gallery, classes = np.eye(40), np.repeat(np.arange(20), 2)
    embeddings = 0.9 * gallery[classes] + 0.1
    embeddings[0] = embeddings[10]
    scale = real_scale(embeddings, classes, gallery)
    assert (scale.match, scale.suspects, scale.palms) == (pytest.approx(0.1), [0], 19)


def test_kid_of_known_points():
    assert kid(np.array([[1.0], [1.0]]), np.array([[0.0], [2.0]])) == 8 + 1 - 2 * (1 + 27) / 2
