import json
import shutil

import pytest
import torch
from safetensors.torch import load_file

from diffpalm.artifacts.models import load_generator, load_recogniser
from diffpalm.data.config import Source
from diffpalm.data.datasets import open_palms
from diffpalm.personalization.adapter import Adapter


@pytest.fixture
def personalize(generator, recogniser, strangers):
    models = [f"family.generator={generator}", f"recogniser={recogniser}", "precision=float32"]
    return [
        "personalize",
        *models,
        f"data={strangers}",
        "identities=4-6",
        "shots=3",
        "steps=4",
        "prior_images=3",
        "samples=2",
    ]


def contents(folder, pattern="images/*/*"):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob(pattern)}


def test_the_dataset_says_whom_it_depicts_and_other_commands_know(
    run, refused, personalize, recogniser_training, strangers, tmp_path
):
    run(*personalize, "out=p")
    manifest = json.loads((tmp_path / "p" / "manifest.json").read_text())
    assert manifest["depicts_real_people"] and manifest["identities"] == ["palm4", "palm5", "palm6"]
    assert len(open_palms(Source(tmp_path / "p")).paths) == 6
    run("assess", "data=p", "out=hidden")
    run("assess", "data=p", "show_real=true", "out=shown")
    hidden, shown = ((tmp_path / out / "report.html").read_text("utf-8").count("<img") for out in ("hidden", "shown"))
    assert hidden <= shown - 6
    run(*recogniser_training, "data=p", "steps=2", "out=r")
    assert load_recogniser("r").training["trained_on_real"]
    assert "3 identities of strangers went into" in refused("evaluate", "recogniser=r", f"data={strangers}")


def test_new_images_of_training_palms_are_no_test_set(run, refused, personalize, recogniser, palms):
    run(*personalize, "steps=0", "out=unseen")
    run("evaluate", f"recogniser={recogniser}", "data=unseen")
    run(*personalize, "steps=0", f"data={palms}", "out=seen")
    assert "3 identities of seen went into" in refused("evaluate", f"recogniser={recogniser}", "data=seen")


def test_a_broken_run_resumes_and_extends_to_the_same_files(run, personalize, tmp_path, capsys):
    run(*personalize, "samples=3", "family.sampling_steps=2", "out=whole")
    shutil.copytree(tmp_path / "whole", tmp_path / "broken")
    for lost in (
        "adapters/0000003.safetensors",
        "prior_images/0001.png",
        "prior_images/0002.png",
        "prior_images/0003.png",
    ):
        (tmp_path / "broken" / lost).unlink()
    for lost in ("0000002", "0000003"):
        shutil.rmtree(tmp_path / "broken" / "images" / lost)
    run(*personalize, "samples=3", "family.sampling_steps=2", "out=broken")
    assert "with 1 new adapters" in capsys.readouterr().out
    for pattern in ("images/*/*", "adapters/*"):
        assert contents(tmp_path / "broken", pattern) == contents(tmp_path / "whole", pattern)
    run(*personalize, "samples=4", "family.sampling_steps=2", "out=broken")
    assert "3 identities × 4 images, with 0 new adapters" in capsys.readouterr().out


def test_two_ranks_share_the_identities(run, torchrun, personalize, tmp_path):
    run(*personalize, "objective=dreambooth", "out=one")
    torchrun(*personalize, "objective=dreambooth", "out=two")
    assert contents(tmp_path / "one").keys() == contents(tmp_path / "two").keys()
    one, two = (load_file(tmp_path / out / "adapters" / "0000002.safetensors") for out in ("one", "two"))
    torch.testing.assert_close(one, two, atol=2e-3, rtol=0)


def test_each_objective_trains_another_adapter_and_no_steps_train_none(run, personalize, tmp_path):
    run(*personalize, "-m", "objective=dreambooth,portraitbooth,id_booth", "out=p")
    assert (
        len(
            {
                load_file(path)["unet.up.0.0.conv2.lora_B.weight"].sum().item()
                for path in tmp_path.glob("p/*/adapters/0000001.*")
            }
        )
        == 3
    )
    run(*personalize, "steps=0", "out=base")
    assert {path.name for path in (tmp_path / "base").iterdir() if path.is_dir()} == {"images"}


def test_a_fresh_adapter_changes_nothing_and_only_it_can_learn():
    unet, inputs = load_generator("bundled").network.unet, (torch.randn(1, 4, 32, 32), torch.tensor([100]))
    before = unet(*inputs)
    adapter = Adapter(unet, ["conv1", "qkv"], rank=4)
    adapter.reset(0)
    assert torch.equal(unet(*inputs), before)
    assert all(("lora_" in name) == weight.requires_grad for name, weight in unet.named_parameters())
    down = [weight for name, weight in adapter.weights.items() if "lora_A" in name]
    assert {len(weight) for weight in down} == {4}
    assert torch.cat([weight.flatten() for weight in down]).std().item() == pytest.approx(1 / 4, rel=0.02)


def test_a_corrupt_photo_is_named_before_any_work(refused, personalize, strangers, tmp_path):
    shutil.copytree(strangers, tmp_path / "d")
    (tmp_path / "d" / "palm6" / "1.png").write_bytes(b"\x89PNG")
    assert "palm6/1.png" in refused(*personalize, "data=d", "out=p")
    assert not (tmp_path / "p").exists()


def test_a_diverged_adapter_is_not_kept(refused, personalize, tmp_path):
    assert "diverged" in refused(*personalize, "family.generator=bundled_grey", "identities=4-4", "lr=1", "out=p")
    assert not list(tmp_path.glob("p/adapters/*"))
