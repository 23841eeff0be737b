import json
from pathlib import Path

import joblib
import numpy as np
import pytest
import torch
from PIL import Image

from diffpalm.generation import synthesis
from diffpalm.runtime import cards
from diffpalm.training.loop import Trainer

ON_CARD = ["device=cuda", "precision=float32", "compile=false"]


def test_the_stand_in_refuses_what_cuda_refuses(card):
    there = torch.ones(3).to("cuda")
    for misuse in (there.numpy, lambda: there + torch.ones(3), lambda: torch.ones(3)[there.long()]):
        with pytest.raises(AssertionError):
            misuse()
    assert float(there.sum()) == 3 and +card.waits == {"to": 1, "__float__": 1}


def test_generating_and_matching_give_the_cpus_results(run, card, generator, recogniser, palms, strangers, monkeypatch):
    monkeypatch.setattr(synthesis, "_REPAYS_PROCESSES", 0)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 3)
    for device in ("cpu", "cuda"):
        keys = [*ON_CARD, f"device={device}"]
        run("generate", "ids=2", "samples=2", *keys, f"out={device}/palms")
        run("generate", f"generator={generator}", "ids=2", "samples=1", "max_similarity=0.99", *keys, f"out={device}/g")
        methods = f"recogniser=[{recogniser},bocv,registered]"
        run("evaluate", methods, f"data={strangers}", "identities=1-2", "resamples=0", *keys, f"out={device}/e")
    for name in ("palms/images/0000002/0002.png", "g/images/0000002/0001.png"):
        here, there = (np.asarray(Image.open(f"{device}/{name}"), float) for device in ("cpu", "cuda"))
        assert np.abs(here - there).mean() < 0.05
    here, there = (
        json.loads(Path(f"{device}/e/metrics.json").read_text())["recognisers"] for device in ("cpu", "cuda")
    )
    for name, scores in here.items():
        assert there[name]["datasets"]["strangers"]["genuine_mean"] == pytest.approx(
            scores["datasets"]["strangers"]["genuine_mean"], abs=1e-3
        )
    run("enrol", "a.gallery", "cuda/palms", *ON_CARD)
    run("verify", "cpu/palms/images/0000001/0001.png", "a.gallery", "shortlist=2", *ON_CARD)
    run("export", f"recogniser={recogniser}", f"data={strangers}", *ON_CARD)
    run("assess", "data=cuda/palms", f"recogniser={recogniser}", f"real={strangers}", *ON_CARD)
    personal = [f"family.generator={generator}", "steps=1", "samples=1", "prior_images=2"]
    run("personalize", f"data={strangers}", "identities=1-2", *personal, *ON_CARD)


@pytest.mark.parametrize("recipe", ["recogniser", "paper", "generator"])
def test_a_training_step_never_waits_for_the_card(run, card, recipe, palms, request, monkeypatch):
    command = {
        "recogniser": [*request.getfixturevalue("recogniser_training"), "sampled_classes=18", "orientations=4"],
        "paper": ["train_recog", "config=paper", "size=32", "batch_size=8"],
        "generator": [*request.getfixturevalue("generator_training"), "batch_size=32"],  # a step sees each image once
    }[recipe]
    update, waits = Trainer._update, []
    monkeypatch.setattr(Trainer, "_update", lambda *all, **keys: waits.append(+card.waits) or update(*all, **keys))
    run(*command, f"data={palms}", "steps=3", *ON_CARD)
    assert waits[0] and not waits[2] - waits[1]


def test_a_card_that_cannot_be_used_is_reported(run, refused, generator, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(cards, "_CARDS", tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert cards.why_unusable() is None
    (tmp_path / "nvidia0").touch()
    run("generate", f"generator={generator}", "ids=1", "samples=1")
    assert "docs/gpus.md" in capsys.readouterr().err and "docs/gpus.md" in refused("generate", "device=cuda")

    answers = {"is_available": True, "get_arch_list": ["sm_75", "sm_90a"], "get_device_name": "V100"}
    for name, answer in (answers | {"get_device_capability": (7, 0)}).items():
        monkeypatch.setattr(torch.cuda, name, lambda answer=answer: answer)
    assert "no kernels for V100" in cards.why_unusable()
