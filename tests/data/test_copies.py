import json
import shutil

import numpy as np
import pytest
from PIL import Image

from diffpalm.data.config import Source, parse_ranges
from diffpalm.data.copies import without_copies
from diffpalm.data.datasets import open_palms


def mean(folder):
    return json.loads((folder / "metrics.json").read_text())["mean"]


@pytest.mark.parametrize(("suffix", "options"), [("png", {}), ("bmp", {}), ("jpg", {"quality": 80})])
def test_copies_within_an_identity_change_no_score(run, recogniser, strangers, tmp_path, suffix, options):
    for path in list(shutil.copytree(strangers, tmp_path / "d").glob("*/*.png")):
        Image.open(path).save(path.with_name(f"copy of {path.stem}.{suffix}"), **options)
    run("evaluate", f"recogniser={recogniser}", "data=d", "out=copied")
    run("evaluate", f"recogniser={recogniser}", f"data={strangers}", "out=clean")
    assert mean(tmp_path / "copied") == mean(tmp_path / "clean")


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_one_image_under_two_identities_is_refused(
    refused, recogniser, recogniser_training, palms, strangers, tmp_path, suffix
):
    shutil.copytree(strangers, tmp_path / "d")
    Image.open(strangers / "palm2" / "1.png").save(tmp_path / "d" / "palm9" / f"x.{suffix}")
    for line in (
        ["evaluate", f"recogniser={recogniser}", "data=d"],
        ["export", "data=d"],
        [*recogniser_training, "data=d"],
        [*recogniser_training, f"data={palms}", "validation.data=d"],
    ):
        assert f"palm2/1.png and d/palm9/x.{suffix} are one image under two identities" in refused(*line)


def test_a_palm_in_two_training_sets_is_refused(refused, recogniser_training, palms):
    assert "two identities" in refused(*recogniser_training, f"data=[{palms},{palms}]", "identities=[1-5,5-10]")


@pytest.mark.parametrize(("name", "identities"), [("tongji", "301-450"), ("polyu_ms", "251-375")])
def test_real_photos_taken_in_a_burst_are_not_copies(shared, name, identities):
    palms = open_palms(Source(shared / "data" / name, identities=parse_ranges(identities)))
    assert len(without_copies(palms).paths) == 3000


@pytest.mark.parametrize("key", ["embeddings", "scores"])
def test_copies_in_another_methods_results_count_once(run, refused, tmp_path, key):
    embeddings, labels = np.random.default_rng(0).normal(size=(40, 16)), np.arange(40) // 2
    embeddings += np.repeat(embeddings[::2], 2, axis=0)
    values = embeddings if key == "embeddings" else embeddings @ embeddings.T
    for name, rows in (("clean", np.arange(40)), ("twice", np.arange(80) // 2)):
        np.savez(
            f"{name}.npz",
            labels=labels[rows],
            **{key: values[rows] if key == "embeddings" else values[np.ix_(rows, rows)]},
        )
    np.savez("shared.npz", **dict(np.load("twice.npz")) | {"labels": np.arange(80) % 20})
    assert "row 0 and row 1 are one image under two identities" in refused("evaluate", f"{key}=shared.npz")
    for name in ("clean", "twice"):
        run("evaluate", f"{key}={name}.npz", f"out={name}")
    assert mean(tmp_path / "twice") == mean(tmp_path / "clean")
