"""What `verify` and `compare` do with no keys."""

import itertools
import shutil

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFilter
from scipy.ndimage import gaussian_filter

import diffpalm
from diffpalm.evaluation.registered import make_templates, matcher_calibration, ready_matcher

Y, X = np.mgrid[:128, :128] - 63.5


def stamped(image):
    ImageDraw.Draw(picture := Image.fromarray(image.copy())).text((50, 70), "No. 17\nLAB A", 0, font_size=24)
    return np.asarray(picture)


def patched(image):
    """With a texture that passes for skin, so that only its being shared can give it away."""
    texture = gaussian_filter(np.random.default_rng(0).normal(size=image.shape), 1.5)
    return np.where(X > 5, image.mean() + 12 * texture / texture.std(), image)


SHARED = {
    "round mask": lambda image: image * (np.hypot(X, Y) < 59),
    "bars": lambda image: image * (abs(X) < 43),
    "inner bars": lambda image: image * ((Y + 64) % 48 > 9),
    "border": lambda image: np.where(np.maximum(abs(X), abs(Y)) < 54, image, 255),
    "stamp": stamped,
    "patch": patched,
    "vignette": lambda image: image * (1 - (X**2 + Y**2) / 9000),
}


@pytest.fixture(scope="module")
def bundled():
    return diffpalm.load_recogniser()


@pytest.fixture(scope="module")
def images():
    """Two samples of each of three palms. The second is moved a little, as a hand is between two photos."""
    sharp = diffpalm.load_generator(seed=3, capture=0, cameras=[4], colour="grey")
    palms = sharp.generate(3, 2)[:, :, 0].numpy()
    return [
        (first, np.asarray(Image.fromarray(second).crop((6, 2, 128, 124)).resize((128, 128))))
        for first, second in palms
    ]


def picture(image):
    return Image.fromarray(np.clip(image, 0, 255).astype(np.uint8))


@pytest.mark.parametrize("name", SHARED)
def test_what_two_images_share_apart_from_skin_counts_for_nothing(bundled, images, name):
    changed = [[picture(SHARED[name](image)) for image in palm] for palm in images]
    assert [bundled.compare(*palm).decision for palm in changed] == ["match"] * 3
    strangers = [bundled.compare(one[0], other[0]).decision for one, other in itertools.combinations(changed, 2)]
    assert strangers == ["no match"] * 3


@pytest.mark.parametrize("sigma", [1, 2])
def test_a_pattern_all_over_both_images_is_not_taken_for_a_hand_that_kept_still(images, sigma):
    noise = gaussian_filter(np.random.default_rng(1).normal(size=(128, 128)), sigma)
    clean = np.stack([first for first, _ in images]).astype(float)
    contrast = (clean - gaussian_filter(clean, (0, 4, 4))).std((1, 2), keepdims=True)
    matcher, threshold = ready_matcher(torch.device("cpu")), matcher_calibration()["thresholds"]["tar@1e-4"]
    plain, dirty = (
        make_templates(matcher, [each.clip(0, 255).astype(np.uint8)[:, None]])
        for each in (clean, clean + contrast * noise / noise.std())
    )
    assert matcher(dirty, dirty.take(torch.tensor([1, 2, 0]))).max() < threshold < matcher(plain, dirty).min()


@pytest.mark.parametrize("sigma", [1, 2])
def test_a_stamp_does_not_pass_a_shared_pattern_off_as_a_hand_that_kept_still(bundled, images, sigma):
    noise = gaussian_filter(np.random.default_rng(1).normal(size=(128, 128)), sigma)
    dirty = [picture(stamped(first) + 10 * noise / noise.std()) for first, _ in images]
    assert [bundled.compare(*pair).decision for pair in itertools.combinations(dirty, 2)] == ["no match"] * 3


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda image: picture(image).filter(ImageFilter.GaussianBlur(4)), "blurred"),
        (lambda image: picture(image * (abs(Y) < 20)), "masked"),
    ],
)
def test_too_little_skin_has_its_own_answer(bundled, images, run, capsys, change, reason):
    change(images[0][0]).save("x.png")
    result = bundled.compare("x.png", "x.png")
    assert (result.decision, result.score) == ("too little skin", None) and reason in result.rejection
    with pytest.raises(SystemExit, match="3"):
        run("verify", "x.png", "x.png", "json=false")
    assert capsys.readouterr().out.startswith("too little skin")


def test_a_picture_matches_itself_and_its_mirror_is_reported(bundled, images):
    first, second = map(picture, images[0])
    assert bundled.compare(first, first)
    mirror = first.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    own, other = bundled.compare(mirror, second), bundled.compare(mirror, picture(images[1][0]))
    assert [(each.match, each.mirrored) for each in (own, other)] == [(False, True), (False, False)]


def test_an_uncalibrated_recogniser_decides_as_the_bundled_one_does(bundled, recogniser, images):
    own, pair = diffpalm.load_recogniser(recogniser), list(map(picture, images[0]))
    assert own.compare(*pair) == bundled.compare(*pair)
    assert not own.compare(pair[0], picture(images[1][0]))


def test_a_bare_threshold_is_a_cosine(bundled, images):
    pair = list(map(picture, images[0]))
    result, (first, second) = bundled.compare(*pair, threshold=0.1), bundled.embed(pair)
    assert result.matcher == "cosine" and result.score == pytest.approx(float(first @ second), abs=0.01)
    assert bundled.compare(*pair, threshold=0.1, matcher="registered").score == bundled.compare(*pair).score


def test_a_gallery_is_shortlisted_by_cosine(bundled, images, tmp_path):
    for number, (first, _) in enumerate(images):
        picture(first).save(tmp_path / f"{'abc'[number]}.png")
    picture(0 * first).save(tmp_path / "blank.png")
    result = bundled.search(picture(images[1][1]), tmp_path, shortlist=1)
    assert [(each["image"][-5:], each["match"]) for each in result["candidates"]] == [("b.png", True)]
    assert list(result["rejected"]) == [str(tmp_path / "blank.png")]


def test_backs_of_hands_are_refused_as_photos_and_as_crops(bundled, run, hands, shared, landmarker, tmp_path):
    from diffpalm.cropping.cropper import make_cropper
    from diffpalm.data.images import read_photo

    (folder := tmp_path / "photos").mkdir()
    backs = sorted((shared / "data/photos/backs").iterdir())[54:56]  # the palm check trained on the first 54
    for path in (*backs, hands / "tongji/00051.tiff"):
        shutil.copy(path, folder)
    run("extract_roi", "data=photos", "out=rois")
    assert (tmp_path / "rois/rejected.csv").read_text().count("it shows the back of a hand") == 2
    crop = make_cropper(landmarker, 128)
    roi = torch.from_numpy(crop(read_photo(backs[0])).roi().copy())
    assert bundled.compare(*backs).rejection == bundled.compare(roi, roi).rejection == "it shows the back of a hand"
    other = shared / "data/tongji/session2/00052.png"
    assert bundled.compare(folder / "00051.tiff", other) == bundled.compare("rois/00051.png", other)
