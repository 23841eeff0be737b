import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import diffpalm
from diffpalm.artifacts.records import read_record
from diffpalm.evaluation.compact import compress, expand


@pytest.fixture
def photos(rois, tmp_path, monkeypatch):
    """The first image of three palms. The probes are the second ones."""
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(rois, Path("photos"), ignore=shutil.ignore_patterns("1.png", "palm3"))


@pytest.mark.parametrize("size", [128, 864, 3456])
def test_a_compact_embedding_keeps_its_cosines_and_survives_being_saved_again(size):
    rng = np.random.default_rng(size)
    palms = rng.normal(size=(200, size)) * rng.exponential(size=size)
    palms, probes = (
        (x / np.linalg.norm(x, axis=1, keepdims=True)).astype(np.float32) for x in (palms, palms + palms[::-1])
    )
    compact = compress(palms)
    restored = expand(compact, size)
    assert compact.codes.shape[1] <= 512
    error = (probes * (restored - palms)).sum(1)
    assert -0.03 < error.mean() < 0.002 and error.std() < 0.015
    np.testing.assert_allclose(expand(compress(restored), size), restored, atol=1e-5)


def test_a_gallery_grows_and_shrinks_and_needs_its_photos_no_more(run, refused, verify, photos, rois, capsys):
    run("enrol", "people.gallery", photos)
    expected = verify(rois / "palm1/1.png", photos)[1]
    assert verify(rois / "palm3/1.png", "people.gallery")[0] == 1
    shutil.copytree(rois / "palm3", photos / "palm3", ignore=shutil.ignore_patterns("1.png"))
    run("enrol", "people.gallery", photos)
    assert "Added 1 images" in capsys.readouterr().out
    shutil.rmtree(photos)
    status, results = verify(rois, "people.gallery")
    assert status == 0 and [each["identity"] for each in results] == [
        Path(each["probe"]).parent.name for each in results
    ]
    assert results[3]["score"] == pytest.approx(expected["score"], abs=1e-4)

    before = Path("people.gallery").read_bytes()
    assert "enrolled as palm0" in refused("enrol", "people.gallery", rois / "palm0/0.png", "identity=ann")
    assert "set identity=" in refused("enrol", "people.gallery", rois / "palm0/1.png")
    assert "no palm named ann" in refused("enrol", "people.gallery", "remove=[palm1,ann]")
    assert Path("people.gallery").read_bytes() == before
    run("enrol", "people.gallery", "remove=[palm1,palm2]")
    assert verify(rois / "palm1/1.png", "people.gallery")[0] == 1
    assert Path("people.gallery").stat().st_size < 0.55 * len(before)
    assert Path("people.gallery").stat().st_mode & 0o077 == 0
    assert "biometric templates" in read_record(Path("people.gallery"))["holds"]
    run("enrol", "people.gallery", "remove=[palm0,palm3]")
    assert "is empty" in refused("verify", rois / "palm1/1.png", "people.gallery")


def test_a_gallery_remembers_its_recogniser(run, refused, verify, photos, rois, recogniser):
    shutil.copytree(recogniser, "mine")
    run("enrol", "own.gallery", photos, "recogniser=mine", "matcher=cosine")
    run("export", f"data={photos}", "recogniser=mine", "out=own.npz")
    probe = [rois / "palm2/1.png", "threshold=0.1"]
    direct = verify(*probe, photos, "recogniser=mine")[1]["score"]
    assert verify(*probe, "own.gallery")[1]["score"] == pytest.approx(direct, abs=0.03)
    assert verify(*probe, "own.npz", "recogniser=mine")[1]["score"] == pytest.approx(direct, abs=0.01)
    assert Path("own.gallery").stat().st_size < 3000
    assert "another recogniser" in refused("verify", *probe, "own.npz")
    assert "only embeddings" in refused("verify", *probe, "own.gallery", "matcher=registered")
    shutil.rmtree("mine")
    assert "was made with recogniser=" in refused("verify", *probe, "own.gallery")


def test_a_gallery_remembers_its_mirroring(run, refused, verify, hands):
    Path("photos/ann").mkdir(parents=True)
    for side, flip in enumerate([np.asarray, np.fliplr]):  # one of the two is a right hand
        enrolled, probe = (flip(Image.open(hands / f"coep/IMG_001 ({shot}).JPG").reduce(2)) for shot in (1, 2))
        Image.fromarray(enrolled).save("photos/ann/1.jpg")
        Image.fromarray(probe).save("probe.jpg")
        run("extract_roi", "data=photos", "mirror=true", f"out=rois{side}")
        run("enrol", f"{side}.gallery", f"rois{side}", "identity=ann")
        assert verify("probe.jpg", f"{side}.gallery")[0] == verify("probe.jpg", f"rois{side}")[0] == 0
        crop = diffpalm.crop_palm("photos/ann/1.jpg", mirror=True)
        assert np.array_equal(crop.permute(1, 2, 0), Image.open(f"rois{side}/ann/1.png"))
    assert "made with mirror=true" in refused("verify", "probe.jpg", "0.gallery", "mirror=false")


def test_a_gallery_from_python(verify, photos, rois):
    gallery, pixels = diffpalm.Gallery(), np.asarray(Image.open(rois / "palm3/0.png"))
    assert gallery.add(photos) == {}
    assert list(gallery.add([pixels, 0 * pixels], "dee").values()) == ["it does not look like a palm"]
    with pytest.raises(diffpalm.InputError, match="nothing could be enrolled"):
        gallery.add(0 * pixels, "eve")
    gallery.remove("palm0")
    gallery.save("people.gallery")
    gallery.save("people.gallery")
    with pytest.raises(diffpalm.InputError, match="holds another gallery"):
        diffpalm.Gallery().save("people.gallery")
    assert diffpalm.Gallery("people.gallery").identities == ["palm1", "palm2", "dee"]
    found = gallery.search(rois / "palm3/1.png")
    assert found["identity"] == "dee" and found == verify(rois / "palm3/1.png", "people.gallery")[1]


def test_calibrate_gives_thresholds_to_weights_that_have_none(run, refused, recogniser, palms, strangers, many_palms):
    with pytest.raises(diffpalm.InputError, match="run calibrate"):
        diffpalm.load_recogniser(recogniser).threshold(1e-3)
    assert "calibrate on other palms" in refused("calibrate", f"recogniser={recogniser}", f"data={palms}")
    assert "too few" in refused("calibrate", f"recogniser={recogniser}", f"data={strangers}")
    run("calibrate", f"recogniser={recogniser}", f"data={many_palms}", "out=c")
    assert "went into" in refused("evaluate", "recogniser=c", f"data={many_palms}")
    run("evaluate", "recogniser=c", f"data={many_palms}", "allow_seen=true", "resamples=0", "out=e")
    exact = json.loads(Path("e/metrics.json").read_text())["datasets"]["many"]["thresholds"]["tar@1e-3"]
    assert exact < diffpalm.load_recogniser("c").threshold(1e-3) < 1


def test_a_typed_number_finds_its_palm_however_it_is_padded(rois):
    gallery = diffpalm.Gallery()
    gallery.add(rois / "palm0/0.png", "261")
    gallery.add(rois / "palm0/1.png", "0261")
    assert gallery.identities == ["261"]
    gallery.remove("00261")
    assert not len(gallery)


def test_a_bad_probe_costs_the_others_nothing(verify, photos, rois):
    probes = shutil.copytree(rois / "palm1", Path("probes"))
    (probes / "0.png").write_text("cut short")
    status, (bad, good) = verify(probes, photos)
    assert (status, bad["decision"], good["identity"]) == (2, "bad input", "palm1")
