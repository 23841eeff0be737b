import json

import numpy as np
import pytest
from numpy.polynomial.polynomial import polyval

from diffpalm.artifacts.paths import ASSETS, PRIOR_FILE
from diffpalm.artifacts.priors import read_fit
from diffpalm.creases.fitting import fit_gaussians, fit_quartics, inliers
from diffpalm.creases.gaussian import Gaussian
from diffpalm.data.crease_labels import read_labels
from diffpalm.errors import InputError

SHAPES = np.array([[-0.5, -0.9, 0, 0.1, 0.05], [0.1, -0.3, -0.1, 0, 0.02], [0.55, -0.2, 0.05, 0, 0]])


def labelled_palms(count):
    rng = np.random.default_rng(0)
    truth = SHAPES + rng.normal(0, 0.01, (count, 3, 5))
    palms = []
    for lines in truth:
        x = np.linspace(rng.uniform(-0.9, -0.7), rng.uniform(0.2, 0.4), 12)
        palms.append([np.stack([(x + 1) / 2, (1 - polyval(x, line)) / 2], axis=1) for line in lines])
    return palms, truth


def write_labelme(folder, palms, names, mirrored=False):
    folder.mkdir()
    for number, palm in enumerate(palms):
        lines = [line * (-1, 1) + (1, 0) if mirrored else line for line in palm]
        shapes = [{"label": n, "points": (line * (300, 200)).tolist()} for n, line in zip(names, lines, strict=True)]
        record = {"shapes": shapes[::-1], "imageWidth": 300, "imageHeight": 200}
        (folder / f"{number:02d}.json").write_text(json.dumps(record), encoding="utf-8-sig")


def test_least_squares_recovers_known_quartics():
    palms, truth = labelled_palms(5)
    quartics = fit_quartics(palms)
    np.testing.assert_allclose(quartics.coefficients, truth, atol=1e-9)
    np.testing.assert_allclose(quartics.ends[2, 1], 2 * palms[2][1][[0, -1], 0] - 1)


def test_gamma_scales_the_covariance_by_its_square():
    gaussian = Gaussian(np.array([1.0, -2.0]), np.array([[2.0, 0.6], [0.6, 1.0]]))
    rng = np.random.default_rng(0)
    refit = Gaussian.fit(np.array([gaussian.sample(rng, 0.5) for _ in range(8000)]))
    np.testing.assert_allclose(refit.mean, gaussian.mean, atol=0.03)
    np.testing.assert_allclose(refit.covariance, 0.25 * gaussian.covariance, atol=0.02)


def test_the_fence_is_in_interquartile_ranges():
    values = np.array([[-3.1, -2.9, 0, 1, 1, 2, 2, 4.9, 5.1]]).T  # quartiles 0 and 2
    assert inliers(values, 1.5).tolist() == [False, *[True] * 7, False]
    assert inliers(values, None).all()


@pytest.mark.parametrize("names", [("Life line", "head", "HEART"), ("1", "2", "3")])
@pytest.mark.parametrize("mirrored", [False, True])
def test_labelme_files_give_the_same_lines_for_either_hand(tmp_path, names, mirrored):
    palms, _ = labelled_palms(6)
    write_labelme(tmp_path / "labels", palms, names, mirrored)
    np.testing.assert_allclose(read_labels(tmp_path / "labels"), palms, atol=1e-9)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda palm: palm[:2], "found 2 lines"),
        (lambda palm: [palm[0][:4], *palm[1:]], "life line needs 5 points"),
        (lambda palm: [line * 128 for line in palm], "outside the image"),
        (lambda palm: [line * np.nan for line in palm], "outside the image"),
    ],
)
def test_a_bad_palm_is_named(tmp_path, spoil, message):
    palms, _ = labelled_palms(6)
    palms[3] = spoil(palms[3])
    (tmp_path / "labels.json").write_text(json.dumps({"palms": [[line.tolist() for line in p] for p in palms]}))
    with pytest.raises(InputError, match=f"palm 4: .*{message}"):
        read_labels(tmp_path / "labels.json")


def test_the_command_writes_a_prior_that_generate_uses(run, tmp_path, generator):
    palms, truth = labelled_palms(30)
    write_labelme(tmp_path / "labels", palms, ("life", "head", "heart"))
    run("fit_creases", "--labels", "labels", "outlier_fence=null", "out=p")
    np.testing.assert_allclose(
        read_fit(tmp_path / "p" / PRIOR_FILE)[0].coefficients[1].mean, truth[:, 1].mean(0), atol=1e-6
    )
    assert {path.name for path in (tmp_path / "p").glob("*.png")} == {"normality.png", "histograms.png", "gamma.png"}
    for fit, out in (("p", "ours"), ("bundled", "theirs")):
        run(
            "generate",
            f"generator={generator}",
            f"crease_fit={fit}",
            "ids=1",
            "samples=1",
            "--save-creases",
            f"out={out}",
        )
    assert len({(tmp_path / out / "creases" / "0000001.png").read_bytes() for out in ("ours", "theirs")}) == 2


def test_the_bundled_prior_is_the_fit_of_the_authors_labels(shared):
    quartics = fit_quartics(read_labels(shared / "data" / "crease_labels.json"))
    assert 64 * quartics.residuals.mean() == pytest.approx(0.6, abs=0.05)
    fresh, bundled = fit_gaussians(quartics, 1.5, None), read_fit(ASSETS / PRIOR_FILE)[0]
    for ours, theirs in zip([*fresh.coefficients, fresh.joint], [*bundled.coefficients, bundled.joint], strict=True):
        np.testing.assert_allclose(ours.covariance, theirs.covariance, atol=1e-7)
