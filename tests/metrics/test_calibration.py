import numpy as np
from scipy.stats import norm

from diffpalm.metrics.calibration import conservative_thresholds, matrix_thresholds, unseen_camera_thresholds
from diffpalm.metrics.pairs import cosine_pairs, matrix_pairs
from diffpalm.metrics.verification import verify_pairs


def palms(rng, count, images):
    """Scores depend mostly on the two palms, so more images of each add little."""
    classes = np.repeat(np.arange(count), images)
    embeddings = rng.normal(size=(count, 32))[classes] + 0.4 * rng.normal(size=(len(classes), 32))
    return embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True), classes


def test_a_few_palms_give_no_threshold_however_many_images():
    assert conservative_thresholds(cosine_pairs(*palms(np.random.default_rng(0), 3, 200))) == {}


def test_the_bound_holds_where_the_plain_estimate_does_not():
    rng = np.random.default_rng(0)
    first, second = (palms(rng, 1500, 1)[0] for _ in range(2))
    strangers, bounds, estimates = (first @ second.T).ravel(), [], []
    for _ in range(30):
        pairs = cosine_pairs(*palms(rng, 50, 12))
        thresholds = conservative_thresholds(pairs)
        assert list(thresholds) == ["tar@1e-3"]
        bounds.append((strangers >= thresholds["tar@1e-3"]).mean())
        estimates.append((strangers >= verify_pairs(pairs).metrics["thresholds"]["tar@1e-3"]).mean())
    assert np.median(bounds) > 2e-5 and max(bounds) <= 1e-3
    assert (np.array(estimates) > 1e-3).sum() >= 10


def gaussian_camera(mean, palms, seed):
    return np.random.default_rng(seed).normal(mean, 1, (palms, palms)), np.arange(palms)


def test_a_matrix_needs_no_genuine_pair_and_agrees_with_pairs():
    scores, classes = gaussian_camera(0, 400, 0)
    assert norm.isf(1e-3) < matrix_thresholds(scores, classes)["tar@1e-3"] < norm.isf(5e-4)
    assert matrix_thresholds(scores, classes // 2) == conservative_thresholds(matrix_pairs(scores, classes // 2))


def test_an_unseen_camera_may_be_as_much_worse_again_as_the_worst():
    cameras = [gaussian_camera(mean, 300, seed) for seed, mean in enumerate((0, -1, 0.5))]
    thresholds = unseen_camera_thresholds(cameras)
    assert list(thresholds) == ["tar@1e-3", "tar@1e-4"]  # 134,550 pairs cannot show 1e-5
    assert 1e-4 < norm.sf(thresholds["tar@1e-3"], loc=1) < 1e-3
