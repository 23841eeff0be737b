import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

import diffpalm
from diffpalm.data.config import Source, parse_ranges
from diffpalm.data.datasets import open_palms


def test_the_decision_is_the_exit_status(verify, rois, tmp_path):
    status, same = verify(rois / "palm0/0.png", rois / "palm0/1.png", "out=v")
    assert (status, same["decision"], same["far"]) == (0, "match", 1e-4)
    assert json.loads((tmp_path / "v" / "result.json").read_text()) == same
    status, other = verify("--json", rois / "palm0/0.png", rois / "palm1/1.png")
    assert (status, other["decision"]) == (1, "no match")
    assert other["score"] < same["threshold"] < same["score"]
    assert verify(rois / "palm0/0.png", rois / "palm0/1.png", "far=1e-5")[1]["threshold"] > same["threshold"]
    status, strict = verify(rois / "palm0/0.png", rois / "palm0/1.png", "threshold=0.999")
    assert status == 1 and "add matcher=registered" in strict["note"]


def test_a_gallery_is_ranked_with_a_stricter_threshold(verify, rois, tmp_path):
    shutil.copytree(rois, tmp_path / "gallery")
    probe = shutil.move(tmp_path / "gallery/palm2/0.png", tmp_path)
    status, result = verify(probe, "gallery", "top=3")
    scores = [candidate["score"] for candidate in result["candidates"]]
    assert (status, result["identity"], result["far"], len(scores)) == (0, "palm2", 1e-5, 3)
    assert scores == sorted(scores, reverse=True)
    shutil.rmtree(tmp_path / "gallery/palm2")
    status, result = verify(probe, "gallery")
    assert (status, result["decision"], result["identity"]) == (1, "no match", None)


def test_a_search_past_what_was_measured_only_ranks(verify, rois, tmp_path):
    for copy in ("a", "b"):
        for folder in rois.glob("palm[0-2]"):
            shutil.copytree(folder, tmp_path / "gallery" / f"{folder.name}{copy}")
    status, result = verify(rois / "palm2/0.png", "gallery", "usual_fars=[1e-5,1e-3]")
    assert (status, result["identity"], result["far_of_search"]) == (0, "palm2a", 1.2e-4)
    status, result = verify(rois / "palm2/0.png", "gallery", "far=1e-5")
    assert (status, result["decision"], result["identity"], result["far_of_search"]) == (1, "undecided", None, None)
    assert result["candidates"][0]["identity"] == "palm2a" and not any(each["match"] for each in result["candidates"])
    assert verify(rois / "palm3/0.png", "gallery", "far=1e-5")[1]["decision"] == "no match"
    status, result = verify(rois / "palm2/0.png", "gallery", re.search(r"set (far=\S+)", result["note"])[1])
    assert (status, result["far_of_search"]) == (0, 1.2e-5)


def test_the_bundled_thresholds_hold_on_other_palms_of_their_camera(shared):
    palms = open_palms(Source(shared / "data" / "tongji", identities=parse_ranges("301-450")))
    palms, recogniser = palms.take(np.flatnonzero(palms.places() % 4 == 0)), diffpalm.load_recogniser()
    embeddings, classes = recogniser.embed(palms.paths).numpy(), palms.classes()
    strangers = (embeddings @ embeddings.T)[classes[:, None] < classes]
    assert all((strangers >= recogniser.threshold(far)).mean() <= far for far in (1e-3, 1e-4, 1e-5))


NOISE = np.random.default_rng(0).normal(size=(128, 128))
NOT_PALMS = {
    "black": 0 * NOISE,
    "grey": 128 + 0 * NOISE,
    "faint noise": 128 + NOISE,
    "noise": 128 + 60 * NOISE,
    "smooth noise": 128 + 300 * gaussian_filter(NOISE, 3),
    "gradient": np.add(*np.mgrid[:128, :128]),
    "checks": 255 * ((np.mgrid[:128, :128] // 16).sum(axis=0) % 2),
}


@pytest.mark.parametrize("name", NOT_PALMS)
def test_an_image_with_no_palm_matches_nothing_not_even_itself(verify, name):
    Image.fromarray(NOT_PALMS[name].clip(0, 255).astype(np.uint8)).save("x.png")
    status, result = verify("x.png", "x.png", "threshold=-1")
    assert (status, result["match"], result["score"], list(result["rejected"])) == (3, False, None, ["x.png"])


def test_real_rois_match_across_sessions(verify, shared):
    first, second = (shared / "data" / "tongji" / f"session{number}" for number in (1, 2))
    assert verify(first / "03001.png", second / "03001.png")[0] == 0
    assert verify(first / "03001.png", second / "03011.png")[0] == 1


def test_photos_match_each_other_and_their_rois(verify, hands, shared):
    assert verify(hands / "coep/IMG_001 (1).JPG", hands / "coep/IMG_001 (2).JPG")[0] == 0
    assert verify(hands / "coep/IMG_001 (1).JPG", hands / "coep/IMG_002 (2).JPG")[0] == 1
    assert verify(hands / "tongji/00051.tiff", shared / "data/tongji/session1/00052.png")[0] == 0
    Image.open(shared / "data/tongji/session1/00052.png").resize((400, 400)).save("large.png")
    assert verify("large.png", hands / "tongji/00051.tiff")[0] == 0
    Image.open(hands / "coep/IMG_001 (1).JPG").crop((250, 0, 1450, 1200)).resize((227, 227)).save("small.png")
    assert verify("small.png", hands / "coep/IMG_001 (2).JPG")[0] == 0
    Image.new("RGB", (640, 480)).save("dark.jpg")
    assert verify("dark.jpg", "dark.jpg")[1]["rejected"] == {"dark.jpg": "no hand was found"}


def test_a_threshold_is_never_made_up(run, refused, verify, rois, generator, recogniser_training):
    pair = [rois / "palm0/0.png", rois / "palm0/1.png"]
    assert "lowest that it was calibrated for" in refused("verify", *pair, "far=1e-9")
    run("generate", f"generator={generator}", "ids=24", "samples=4", "steps=2", "out=s")
    run(*recogniser_training, "data=s", "held_out=0.5", "steps=1", "out=r")
    assert "not calibrated on real palms" in refused("verify", *pair, "recogniser=r", "matcher=cosine")
    assert "add matcher=cosine" in verify(*pair, "recogniser=r")[1]["note"]
    assert "gone.png is not a file" in refused("verify", pair[0], "gone.png")
    assert "give two images" in refused("verify", pair[0])


def test_the_api_searches_a_gallery_as_the_command_does(verify, rois):
    _, printed = verify(rois / "palm2/0.png", rois, "top=2", "threshold=0.3")
    recogniser = diffpalm.load_recogniser(device="cpu", precision="float32")
    assert recogniser.search(rois / "palm2/0.png", rois, top=2, threshold=0.3) == printed
