import csv
import shutil
import zipfile

import numpy as np
import pytest
import torch
from PIL import Image

import diffpalm
from diffpalm.cropping import cropper
from diffpalm.errors import InputError
from diffpalm.roi.geometry import Frame
from diffpalm.roi.valleys import find_valleys


@pytest.fixture(scope="module")
def similarity():
    recogniser = diffpalm.load_recogniser()

    def score(first, *others):
        embeddings = recogniser.embed([first, *others])
        return embeddings[1:] @ embeddings[0]

    return score


def on_clutter(photo, rng):
    """The hand, cut from its dark cloth and laid over coloured blocks."""
    blocks = Image.fromarray(rng.integers(256, size=(18, 24, 3), dtype=np.uint8)).resize(
        photo.size, Image.Resampling.NEAREST
    )
    red = photo.getchannel("R")
    cloth = np.percentile(red, 15)
    return Image.composite(photo, blocks, red.point(lambda value: 255 * (value > 15 + 2.5 * cloth)))


def test_a_frame_turns_and_shrinks_without_mirroring():
    photo = np.random.default_rng(0).integers(256, size=(12, 12, 3), dtype=np.uint8)
    assert np.array_equal(Frame.around(5.5 + 5.5j, 12j, 12).cut(photo), np.rot90(photo))
    np.testing.assert_allclose(
        Frame.around(5.5 + 5.5j, 12, 4).cut(photo), photo.reshape(4, 3, 4, 3, 3).mean((1, 3)), atol=0.51
    )


@pytest.mark.parametrize("background", [(10, 10, 10), (250, 250, 250), (40, 90, 200)])
def test_valleys_are_found_on_the_image_when_landmarks_are_off(background):
    photo = np.full((300, 400, 3), (200, 150, 125), np.uint8)
    photo[:150, 92:108] = photo[:160, 292:308] = background
    hand = np.zeros(21, complex)
    hand[[5, 9, 13, 17]] = np.array([60, 160, 240, 340]) + 175j
    hand[[6, 10, 14, 18]] = hand[[5, 9, 13, 17]] - 100j
    np.testing.assert_allclose(find_valleys(photo, hand), [99.5 + 149.5j, 299.5 + 159.5j], atol=2.5)
    photo[:] = (200, 150, 125)  # closed fingers show no gap, and the guess stands
    np.testing.assert_allclose(find_valleys(photo, hand), [110 + 142j, 290 + 142j])


def test_crops_match_tongjis_own_and_other_commands_read_them(run, hands, shared, similarity, tmp_path):
    run("extract_roi", f"data={hands}", "out=rois")
    assert len(list((tmp_path / "rois").glob("*/*.png"))) == 21
    tongji, crops = shared / "data" / "tongji", list((tmp_path / "rois" / "tongji").iterdir())
    sessions = [similarity(ours, tongji / "session1" / ours.name, tongji / "session2" / ours.name) for ours in crops]
    same_photo, recogniser = torch.stack(sessions)[:, 1], diffpalm.load_recogniser()
    assert all(recogniser.compare(ours, tongji / "session1" / ours.name, far=1e-5) for ours in crops)
    assert same_photo.median() > 0.9
    run("evaluate", "data=rois/coep", r"naming=IMG_(\d+)", "out=e")
    assert '"eer": 0.0,' in (tmp_path / "e" / "metrics.json").read_text()
    run("export", "data=rois", "out=all.npz")
    assert len(np.load("all.npz")["paths"]) == 21


@pytest.mark.parametrize("name", ["coep/IMG_002 (2).JPG", "coep/IMG_005 (6).JPG", "tongji/00055.tiff"])
def test_the_crop_survives_what_happens_to_photos(run, hands, similarity, tmp_path, name):
    photo, folder = Image.open(hands / name), tmp_path / "photos"
    folder.mkdir()
    photo.save(folder / "plain.jpg", quality=95)
    for angle in (37, 180, 250):
        photo.rotate(angle, Image.Resampling.BILINEAR, expand=True).save(folder / f"turned{angle}.jpg", quality=95)
    photo.resize((400, 300)).save(folder / "small.png")
    exif = Image.Exif()
    exif[0x0112] = 5  # stored transposed, so ignoring the tag would give the other hand
    photo.transpose(Image.Transpose.TRANSPOSE).save(folder / "tagged.jpg", exif=exif, quality=95)
    on_clutter(photo, np.random.default_rng(0)).save(folder / "clutter.jpg", quality=95)
    photo.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(folder / "mirrored.jpg", quality=95)
    run("extract_roi", "data=photos", "out=rois")
    rois = {path.stem: Image.open(path) for path in (tmp_path / "rois").glob("*.png")}
    plain, mirrored = rois.pop("plain"), rois.pop("mirrored")
    assert len(rois) == 6
    assert (similarity(plain, *rois.values(), mirrored.transpose(Image.Transpose.FLIP_LEFT_RIGHT)) > 0.7).all()
    assert similarity(plain, mirrored) < 0.4


def test_mirror_puts_every_thumb_on_the_left(run, hands, similarity, tmp_path):
    (tmp_path / "photos").mkdir()
    left = Image.open(shutil.copy(hands / "tongji" / "00001.tiff", tmp_path / "photos" / "left.tiff"))
    left.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(tmp_path / "photos" / "right.png")
    run("extract_roi", "data=photos", "out=plain")
    run("extract_roi", "data=photos", "--mirror", "out=mirrored")
    assert (similarity("plain/left.png", "mirrored/left.png", "mirrored/right.png") > torch.tensor(0.8)).all()


def test_each_rejection_has_its_reason_and_a_rerun_fills_gaps(run, hands, tmp_path):
    photo, folder = Image.open(hands / "coep" / "IMG_002 (2).JPG"), tmp_path / "photos" / "Zoë, left"
    folder.mkdir(parents=True)
    photo.save(folder / "whole.jpg")
    photo.crop((0, 0, 1090, 1200)).save(folder / "cut.jpg")
    photo.resize((160, 120)).save(folder / "tiny.png")
    Image.new("RGB", (640, 480), "tan").save(folder / "wall.jpg")
    (folder / "broken.jpg").write_bytes(b"\xff\xd8")
    run("extract_roi", "data=photos", "out=rois")
    with (tmp_path / "rois" / "rejected.csv").open(encoding="utf-8") as file:
        reasons = {row["photo"].removeprefix("Zoë, left/"): row["reason"] for row in csv.DictReader(file)}
    assert reasons.pop("broken.jpg").startswith("cannot be read")
    assert reasons == {
        "cut.jpg": "part of the palm is outside the photo",
        "tiny.png": "the palm is less than 48 pixels wide",
        "wall.jpg": "no hand was found",
    }
    roi = tmp_path / "rois" / "Zoë, left" / "whole.png"
    before = roi.read_bytes()
    roi.unlink()
    run("extract_roi", "data=photos", "out=rois")
    assert roi.read_bytes() == before
    for corrected in (roi, roi.with_stem("cut")):
        Image.new("RGB", (128, 128), "tan").save(corrected)
    run("extract_roi", "data=photos", "out=rois")
    assert roi.read_bytes() == roi.with_stem("cut").read_bytes() != before
    assert "cut.jpg" not in (tmp_path / "rois" / "rejected.csv").read_text("utf-8")


def test_a_folder_may_gain_photos_but_no_roi_outlives_its_own(run, refused, hands, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    shutil.copy(hands / "tongji/00051.tiff", photos / "a.tiff")
    run("extract_roi", "data=photos", "out=rois")
    written = (tmp_path / "rois/a.png").stat().st_mtime_ns
    shutil.copy(hands / "tongji/00052.tiff", photos / "b.tiff")
    run("extract_roi", "data=photos", "out=rois")
    assert (tmp_path / "rois/a.png").stat().st_mtime_ns == written and (tmp_path / "rois/b.png").is_file()
    shutil.copy(hands / "tongji/00053.tiff", photos / "a.tiff")
    assert "a.png was cut from a photo that is no longer" in refused("extract_roi", "data=photos", "out=rois")
    assert "size=128, not 64" in refused("extract_roi", "data=photos", "out=rois", "size=64")
    (tmp_path / "rois/a.png").unlink()
    run("extract_roi", "data=photos", "out=rois")
    assert (tmp_path / "rois/a.png").is_file()


def test_bad_folders_and_landmarkers_are_refused(refused, landmarker, tmp_path):
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (64, 48)).save(tmp_path / "photos" / "a.jpg")
    assert "lies inside" in refused("extract_roi", "data=photos", "out=photos/rois")
    assert "not a hand_landmarker.task" in refused("extract_roi", "data=photos", "landmarker=photos/a.jpg")
    assert "no photo in photos could be cropped" in refused("extract_roi", "data=photos")
    Image.new("RGB", (64, 48)).save(tmp_path / "photos" / "a.png")
    assert "would both become a.png" in refused("extract_roi", "data=photos")


def test_the_landmarker_is_fetched_once_and_only_if_whole(tmp_path, monkeypatch):
    served = tmp_path / "served.task"
    monkeypatch.setattr(cropper, "LANDMARKER_URL", served.as_uri())
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with pytest.raises(InputError, match=r"cannot be fetched.*set landmarker="):
        cropper.find_landmarker(None)
    served.write_text("<html>Sign in to this network</html>")
    with pytest.raises(InputError, match="sent something else"):
        cropper.find_landmarker(None)
    zipfile.ZipFile(served, "w").close()
    cached = cropper.find_landmarker(None)
    served.unlink()
    assert cropper.find_landmarker(None) == cached
