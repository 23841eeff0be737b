import json
import sys
from pathlib import Path

import pytest
import torch

import diffpalm


@pytest.mark.parametrize(
    "keys",
    [
        ["backbone=timm/test_resnet", "backbone.pretrained=false", "size=96", "parts=2"],
        ["backbone=timm/test_vit", "backbone.pretrained=false", "size=64", "parts=1"],
        ["config=compnet", "size=64"],
    ],
    ids=["convolutional", "transformer", "compnet"],
)
def test_other_backbones_train_and_open_with_no_wrapper(run, palms, strangers, keys):
    run("train_recog", *keys, f"data={palms}", "steps=2", "batch_size=8", "out=r")
    first, second, other = diffpalm.load_recogniser("r").embed(
        [strangers / name for name in ("palm1/0.png", "palm1/0.png", "palm2/0.png")]
    )
    torch.testing.assert_close(first, second)
    assert first @ other < 0.9999


def test_an_unknown_timm_name_is_refused(refused, palms):
    assert "not among timm's models" in refused("train_recog", "backbone=timm/resnet19", f"data={palms}")


def test_a_raised_budget_continues_a_finished_run(run, refused, recogniser_training, palms, capsys):
    line = [*recogniser_training, f"data={palms}", "held_out=0.2", "out=r"]
    run(*line, "steps=2")
    weights = Path("r/recogniser.safetensors").read_bytes()
    capsys.readouterr()
    run(*line, "steps=3")
    printed = capsys.readouterr().out
    assert "step 2" in printed and "Trained for 3 steps" in printed and "Equal error rate" in printed
    assert json.loads(Path("r/manifest.json").read_text())["settings"]["steps"] == 3
    assert Path("r/recogniser.safetensors").read_bytes() != weights
    assert "steps=3, not 2" in refused(*line, "steps=2")


def test_a_missing_extra_gives_the_install_line(refused, palms, monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    assert "pip install '.[features]'" in refused("train_recog", "backbone=timm/resnet18", f"data={palms}")
