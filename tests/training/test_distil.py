import json
import runpy
from pathlib import Path

import pytest
import timm
import torch
from PIL import Image
from timm.models import save_for_hf

import diffpalm
from diffpalm.artifacts.models import load_generator
from diffpalm.composer import compose, read_yaml


@pytest.fixture(scope="module")
def teacher(tmp_path_factory, generator_training, run_in_module):
    folder = tmp_path_factory.mktemp("teacher")
    run_in_module(*generator_training, "standardise=true", "steps=2", f"out={folder}")
    return folder


@pytest.fixture(scope="module")
def distil(teacher, palms):
    return ["distil", f"generator={teacher}", f"data={palms}", "features=null", "batch_size=4", "precision=float32"]


@pytest.fixture(scope="module")
def student(tmp_path_factory, distil, run_in_module):
    folder = tmp_path_factory.mktemp("student")
    run_in_module(*distil, "steps=40", "lr=2e-3", "ema=0", "style_weight=1", f"out={folder}")
    return folder


def line_agreement(generator):
    maps, images = (x.float().flatten(1) for x in (generator.creases(12), generator.generate(12, 1)))
    return float(torch.cosine_similarity(maps - maps.mean(1, True), images - images.mean(1, True)).mean())


def test_a_student_learns_to_follow_its_creases_in_one_pass(student, teacher):
    assert compose("generate", {"generator": str(student)})["steps"] == 1
    before, after = (line_agreement(diffpalm.load_generator(each, capture=0)) for each in (teacher, student))
    assert abs(before) < 0.1 < 0.2 < after


def test_the_denoiser_is_kept_as_it_was(student, teacher):
    ours, theirs = (diffpalm.load_generator(each, steps=3).generate(2, 2) for each in (student, teacher))
    assert torch.equal(ours, theirs)
    assert load_generator(str(student)).lineage.digests == load_generator(str(teacher)).lineage.digests != set()


def test_one_pass_keeps_the_meaning_of_k_at_any_batch_size(student):
    gaps = []
    for K in (0, 100, 1000):
        one, many = (
            diffpalm.load_generator(student, K=K, capture=0, batch_size=n, precision="float32").generate(4, 2).float()
            for n in (1, 8)
        )
        assert (one - many).abs().max() <= 1
        gaps.append((one[:, 0] - one[:, 1]).abs().mean())
    assert gaps[0] > gaps[1] > gaps[2]


def test_fine_tuning_leaves_the_student_behind(run, refused, student, palms):
    run("train_diffusion", f"init={student}", f"data={palms}", "steps=1", "batch_size=2", "out=g")
    assert compose("generate", {"generator": "g"})["steps"] == 4
    assert "has no one-pass student" in refused("generate", "generator=g", "steps=1")


def test_the_critic_takes_a_pretrained_network_from_a_folder(run, refused, distil, tmp_path):
    save_for_hf(timm.create_model("test_resnet"), tmp_path / "cnn", safe_serialization=True)
    run(*distil, "features=cnn", "steps=1", "out=g")
    assert json.loads((tmp_path / "g/manifest.json").read_text())["training"]["critic_loss"] > 0
    (tmp_path / "empty").mkdir()
    assert "features=empty cannot be loaded" in refused(*distil, "features=empty", "out=bad")


def test_a_generator_that_is_not_standardised_is_refused(refused, distil, generator):
    assert "standardise=true" in refused(*distil, f"generator={generator}")


def test_a_student_takes_the_tone_of_a_new_camera_and_keeps_what_it_learned(run, distil, student, strangers, tmp_path):
    for path in strangers.glob("*/*.png"):
        (tmp_path / "dark" / path.parent.name).mkdir(parents=True, exist_ok=True)
        Image.open(path).point(lambda value: value // 3).save(tmp_path / "dark" / path.parent.name / path.name)
    run(*distil, "config=quick", f"generator={student}", "data=dark", "minutes=null", "steps=1", "out=g")
    before, after = (diffpalm.load_generator(each, capture=0) for each in (student, "g"))
    assert before.generate(8, 1).float().mean() == pytest.approx(128, abs=4)
    assert after.generate(8, 1).float().mean() == pytest.approx(128 / 3, abs=4)
    assert line_agreement(after) > 0.2
    assert load_generator(str(student)).lineage.digests < load_generator("g").lineage.digests


def test_a_new_camera_takes_after_the_one_with_the_nearest_spectrum():
    source = load_generator("bundled").network
    other = source.for_cameras(3)
    other.power.copy_(1.2 * source.power[[3, 0, 2]])
    other.take_after(source)
    assert torch.equal(other.student_embeddings, source.student_embeddings[[3, 0, 2]])
    assert torch.equal(other.embeddings, source.embeddings[[3, 0, 2]])


def test_a_student_of_one_camera_can_move_to_two(run, distil, student, palms, strangers):
    run(*distil, f"generator={student}", f"data=[{strangers},{palms}]", "steps=1", "out=g")
    assert load_generator("g").network.spec.cameras == 2
    assert line_agreement(diffpalm.load_generator("g", capture=0, cameras=[2])) > 0.2


def test_the_bundled_recipe_runs_each_stage_on_the_last(palms, tmp_path, monkeypatch):
    scripts = Path(__file__).parents[2] / "scripts"
    recipe = read_yaml(scripts / "bundled_generator.yaml")
    recipe["palms"] = {"data": str(palms), "check_rois": False, "precision": "float32"}
    recipe["train_diffusion"] |= {"steps": 1, "batch_size": 2, "size": 32, "standardise": True}
    recipe["distil"] = [keys | {"steps": 1, "batch_size": 2, "features": None} for keys in recipe["distil"]]
    monkeypatch.chdir(tmp_path)
    Path("recipe.yaml").write_text(json.dumps(recipe))
    monkeypatch.setattr("sys.argv", ["train_generator.py", "recipe.yaml"])
    runpy.run_path(str(scripts / "train_generator.py"), run_name="__main__")
    runs = {str(path.parent): read_yaml(path) for path in Path("runs").rglob("config.yaml")}
    (last,) = (keys for keys in runs.values() if keys.get("distinctness"))
    assert runs[last["generator"]]["distinctness"] == 0
    assert runs[runs[last["generator"]]["generator"]]["sparse_creases"] == 0.3
