import json
import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image

from diffpalm.artifacts import files
from diffpalm.data.config import Source
from diffpalm.data.datasets import open_palms
from diffpalm.evaluation import external


def test_loners_and_empty_folders_are_reported(palms, tmp_path, capsys):
    open_palms(Source(root := shutil.copytree(palms, tmp_path / "d")))
    assert not capsys.readouterr().err
    for name in ("palm11", "palm12", "palm13"):
        (root / name).mkdir()
    shutil.move(root / "palm2" / "3.png", root / "palm11" / "x.png")
    (root / "palm12" / "Thumbs.db").touch()
    open_palms(Source(root))
    assert capsys.readouterr().err.replace(f"{root}/", "").splitlines() == [
        "note: an identity has only one image: palm11/x.png",
        "note: a folder holds no images (first of 2 cases): palm12",
    ]


def test_a_messy_folder_scores_as_the_clean_one(run, recogniser, strangers, tmp_path):
    root = tmp_path / "my palms, [v=2]"
    savers = [
        lambda image, path: image.convert("RGBA").save(f"{path}.PNG"),
        lambda image, path: image.convert("CMYK").save(f"{path}.Tif"),
        lambda image, path: image.save(f"{path}.webp", lossless=True),
        lambda image, path: Image.fromarray(np.array(image, np.uint16) * 257).save(f"{path}.png"),
        lambda image, path: Image.fromarray(np.array(image, np.uint16) * 16).save(f"{path}.tiff"),
    ]
    for path in strangers.glob("*/*.png"):
        (folder := root / f"Zoë 掌 ({path.parent.name})" / ".ipynb_checkpoints").mkdir(parents=True, exist_ok=True)
        savers[int(path.stem)](Image.open(path), folder.parent / f"a=b, {path.stem}")
        for clutter in (folder / "0.png", folder.parent / "._0.png", folder.parent / "Thumbs.db"):
            clutter.write_bytes(b"clutter")
    for data, out in ((strangers, "clean"), (root, "messy")):
        run("evaluate", f"recogniser={recogniser}", f"data={data}", f"out={out}")
    clean, messy = (
        json.loads((tmp_path / out / "metrics.json").read_text("utf-8"))["mean"] for out in ("clean", "messy")
    )
    assert messy == clean


def test_input_past_a_limit_is_refused_unread(refused, palms, tmp_path, monkeypatch):
    for name, size in (("list.txt", files.MAX_TEXT_BYTES), ("x.bin", files.MAX_ARRAY_BYTES), ("c.yaml", 10**6)):
        with (tmp_path / name).open("wb") as file:
            file.truncate(size + 1)
    for key, name in (("data", "list.txt"), ("pairs", "x.bin"), ("config", "c.yaml")):
        assert "more than the limit" in refused("evaluate", f"{key}={name}")
    monkeypatch.setattr(external, "MAX_ARRAY_BYTES", 10**5)
    with zipfile.ZipFile(tmp_path / "bomb.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("scores.npy", bytes(10**6))
    assert "bomb.npz holds 1,000,000 bytes" in refused("evaluate", "scores=bomb.npz")
    monkeypatch.setattr("diffpalm.data.folders.MAX_IMAGES", 39)
    assert "limit of 39 images" in refused("evaluate", f"data={palms}")


@pytest.mark.parametrize("seed", range(3))
def test_any_published_names_group_as_they_were_made(seed, tmp_path):
    rng = np.random.default_rng(seed)
    layouts = ["{s:0{w}d}_m_{h}_{n:02d}", "{s:0{w}d}_1_h_{h}_{n:02d}", "Flash/{h}_{s:0{w}d}/{n}"]
    for index, layout in enumerate(layouts):
        truth = {}
        for n in range(30):
            subject, hand = rng.integers(1, 6), rng.choice(list("lrLR"))
            path = (
                tmp_path
                / str(index)
                / (layout.format(s=subject, w=rng.integers(1, 5), h=hand, n=n) + rng.choice([".JPG", "_ROI.bmp"]))
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
            truth[path] = f"{subject}_{hand.lower()}"
        palms = open_palms(Source(tmp_path / str(index)))
        assert {path: label.identity for path, label in zip(palms.paths, palms.labels, strict=True)} == truth
