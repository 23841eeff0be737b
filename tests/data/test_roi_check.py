import json
import shutil

import numpy as np
import pytest
from PIL import Image

from diffpalm.artifacts.output import read_manifest
from diffpalm.composer import load_config
from diffpalm.errors import InputError
from diffpalm.evaluation.config import EvaluateConfig


@pytest.fixture(scope="module")
def rois(tmp_path_factory):
    """Generated palms with no manifest, which are then as anyone's ROIs."""
    import diffpalm

    folder = tmp_path_factory.mktemp("rois")
    for identity, samples in enumerate(diffpalm.load_generator(seed=11, prior="joint", colour="grey").generate(6, 2)):
        for sample, image in enumerate(samples):
            for turns in range(4):
                (path := folder / str(90 * turns) / f"palm{identity}" / f"{sample}.png").parent.mkdir(
                    parents=True, exist_ok=True
                )
                Image.fromarray(np.rot90(image[0].numpy(), turns)).save(path)
    return folder


@pytest.mark.parametrize("rotate", [90, 180, 270])
def test_rotated_rois_are_refused_with_the_rotation_that_fits(run, refused, rois, tmp_path, rotate):
    assert f"set rotate={rotate} " in refused("evaluate", f"data={rois / str(rotate)}")
    both = f"data=[{rois / '0'},{rois / str(rotate)}]"
    assert f"set rotate=[0,{rotate}] " in refused("evaluate", both)
    assert "set rotate=0 " in refused("evaluate", f"data={rois / '0'}", f"rotate={rotate}")
    run("evaluate", f"data={rois / str(rotate)}", f"rotate={rotate}", "out=turned")
    run("evaluate", f"data={rois / '0'}", "out=upright")
    turned, upright = (
        json.loads((tmp_path / out / "metrics.json").read_text())["mean"] for out in ("turned", "upright")
    )
    assert turned == upright
    run("evaluate", f"data={rois / str(rotate)}", "check_rois=false")


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ("train_recog data={turned}", "rotate"),
        ("train_recog data={upright} validation.data={turned}", "validation.rotate"),
        ("train_diffusion data={turned}", "rotate"),
        ("fit_creases data={turned}", "rotate"),
        ("personalize data={turned}", "rotate"),
        ("export data={turned}", "rotate"),
        ("assess data={upright} real={turned}", "real_rotate"),
        ("pipeline data={turned} train_identities=0-2 test_identities=3-5", "rotate"),
        ("verify {turned}/palm0/0.png {turned}/palm1/0.png", "rotate"),
    ],
)
def test_every_command_checks(refused, rois, line, key):
    assert f"set {key}=90 " in refused(*line.format(turned=rois / "90", upright=rois / "0").split())


def test_rois_that_lie_in_two_ways_are_refused(refused, rois, tmp_path):
    shutil.copytree(rois / "0", tmp_path / "mixed")
    for name in ("palm0", "palm1", "palm2"):
        shutil.copytree(rois / "180" / name, tmp_path / "mixed" / name, dirs_exist_ok=True)
    assert "turn them all alike" in refused("evaluate", "data=mixed")


def test_one_rotated_probe_is_refused(refused, rois):
    for gallery in (rois / "0" / "palm0" / "1.png", rois / "0"):
        assert "do not point up" in refused("verify", rois / "90" / "palm0" / "0.png", gallery)


def test_avoid_finds_palms_however_they_lie(run, rois, tmp_path):
    for name, rotate in (("palm1", "90"), ("palm3", "180")):
        shutil.copytree(rois / rotate / name, tmp_path / "real" / name)
    run("generate", "seed=11", "prior=joint", "ids=4", "samples=1", "max_similarity=0.7", "avoid=real", "out=s")
    assert read_manifest(tmp_path / "s")["dropped"] == [2, 4]


def test_the_real_scanner_lies_on_its_side(refused, shared):
    data = [f"data={shared / 'data' / 'polyu_ms'}", "identities=251-260"]
    assert "set rotate=90 " in refused("evaluate", *data)
    assert load_config("evaluate", EvaluateConfig, {"dataset": "polyu_ms"}).dataset.rotate == 90


@pytest.mark.parametrize("size", [(400, 300), (227, 227)])
def test_whole_hands_are_refused(refused, shared, tmp_path, size):
    for path in sorted((shared / "data" / "photos" / "coep").glob("00[1-4]/*.jpg")):
        (folder := tmp_path / "hands" / path.parent.name).mkdir(parents=True, exist_ok=True)
        Image.open(path).resize(size).save(folder / path.name)
    for command in ("evaluate", "train_recog"):
        assert "extract_roi" in refused(command, "data=hands")


def test_a_strip_is_no_roi(refused, strangers, tmp_path):
    import diffpalm

    strip = shutil.copytree(strangers, tmp_path / "d") / "palm2" / "0.png"
    Image.open(strip).resize((128, 32)).save(strip)
    assert "palm2/0.png is 4.0 times as long" in refused("evaluate", "data=d", "check_rois=false")
    with pytest.raises(InputError, match="an ROI is square"):
        diffpalm.load_recogniser().embed([strip])
