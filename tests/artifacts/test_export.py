import json
import sys

import numpy as np
import pytest
from PIL import Image

import diffpalm


@pytest.fixture
def onnxruntime():
    return pytest.importorskip("onnxruntime")


def test_python_without_onnxruntime_says_so_in_one_line(refused, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.setattr(sys, "version_info", (3, 15, 0))
    assert "no build for Python 3.15" in refused("export", "out=palm.onnx")
    assert not list(tmp_path.iterdir())


def test_onnx_gives_the_embeddings_of_the_python_api(run, refused, onnxruntime, tmp_path):
    run("export", "out=models/palm.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "models" / "palm.onnx")
    recogniser, palms = diffpalm.load_recogniser(precision="float32"), diffpalm.load_generator().generate(3, 1)[:, 0]
    pixels = palms.expand(-1, 3, -1, -1).permute(0, 2, 3, 1).numpy()
    np.testing.assert_allclose(session.run(None, {"images": pixels})[0], recogniser.embed(palms), atol=1e-4)
    larger = Image.fromarray(pixels[0]).resize((300, 280))
    assert session.run(None, {"images": np.array(larger)[None]})[0][0] @ recogniser.embed([larger])[0].numpy() > 0.999
    calibration = json.loads(session.get_modelmeta().custom_metadata_map["calibration"])
    assert calibration["thresholds"]["tar@1e-4"] == recogniser.threshold(1e-4)
    assert str(diffpalm.__path__[0]).encode() not in (tmp_path / "models" / "palm.onnx").read_bytes()
    assert "already exists" in refused("export", "out=models/palm.onnx")


def test_a_whole_image_colour_recogniser_exports(run, palms, onnxruntime):
    run(
        "train_recog",
        "config=paper",
        "backbone=mobilefacenet",
        f"data={palms}",
        "size=32",
        "batch_size=4",
        "steps=1",
        "out=r",
    )
    run("export", "recogniser=r", "out=palm.onnx")
    assert onnxruntime.InferenceSession("palm.onnx").run(None, {"images": np.zeros((4, 50, 50, 3), np.uint8)})[
        0
    ].shape == (4, 512)


def test_exported_embeddings_score_as_the_recogniser_does(run, recogniser, strangers, tmp_path):
    run("export", f"recogniser={recogniser}", f"data={strangers}", "out=e.npz")
    assert np.load("e.npz")["paths"][0] == "palm1/0.png"
    assert str(strangers.parent) not in str(dict(np.load("e.npz")))
    run("evaluate", "embeddings=e.npz", "out=from_file")
    run("evaluate", f"recogniser={recogniser}", f"data={strangers}", "out=direct")
    from_file, direct = (
        json.loads((tmp_path / name / "metrics.json").read_text())["mean"] for name in ("from_file", "direct")
    )
    assert from_file == pytest.approx(direct)
