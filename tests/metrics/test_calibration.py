import numpy as np

from diffpalm.metrics.calibration import conservative_thresholds
from diffpalm.metrics.pairs import cosine_pairs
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
