import itertools
import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageFilter
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import diffpalm
from diffpalm.artifacts.models import load_generator, load_recogniser
from diffpalm.artifacts.output import read_manifest
from diffpalm.composer import load_config
from diffpalm.data.config import Source
from diffpalm.data.datasets import open_datasets
from diffpalm.runtime.device import Runtime
from diffpalm.training.data import training_data
from diffpalm.training.generator_task import GeneratorTask
from diffpalm.training.recogniser_task import RecogniserTask


def weights(folder):
    return load_file(next(folder.glob("*.safetensors")))


def summary(folder):
    return json.loads((folder / "manifest.json").read_text())["training"]


def meddle(monkeypatch, task, step, action):
    """Pass the loss of one step through `action`."""
    forward, steps = task.forward, itertools.count()
    monkeypatch.setattr(task, "forward", lambda *all: action(forward(*all)) if next(steps) == step else forward(*all))


@pytest.fixture(params=["generator", "recogniser"])
def training(request, generator_training, recogniser_training, palms):
    if request.param == "generator":
        return GeneratorTask, [*generator_training, "model.dropout=0.1", "steps=6"]
    return RecogniserTask, [*recogniser_training, f"data={palms}", "sampled_classes=18", "steps=6"]


def test_a_stopped_run_resumes_to_the_same_weights(run, training, tmp_path, monkeypatch):
    task, command = training
    run(*command, "out=whole")
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        meddle(patch, task, 2, lambda loss: signal.raise_signal(signal.SIGTERM) or loss)
        run(*command, "out=broken")
    assert torch.load(tmp_path / "broken" / "checkpoint.pt")["step"] == 3
    assert not (tmp_path / "broken" / ".images.npy").exists()
    run(*command, "out=broken")
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), rtol=0, atol=0)


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_state(refused, training, tmp_path, monkeypatch):
    task, command = training
    meddle(monkeypatch, task, 3, lambda loss: loss * torch.nan)
    assert "not finite at step 4" in refused(*command, "save_minutes=0", "out=r")
    assert torch.load(tmp_path / "r" / "checkpoint.pt")["step"] == 3
    assert all(tensor.isfinite().all() for tensor in weights(tmp_path / "r").values())


def test_a_run_does_not_resume_with_other_settings_or_data(run, refused, training, strangers, tmp_path):
    _, command = training
    run(*command, "out=r")
    before = next((tmp_path / "r").glob("*.safetensors")).read_bytes()
    assert "lr=" in refused(*command, "lr=0.5", "out=r")
    assert "other data contents" in refused(*command, f"data={strangers}", "out=r")
    run(*command, "out=r")
    assert next((tmp_path / "r").glob("*.safetensors")).read_bytes() == before


def test_two_ranks_and_accumulation_take_the_steps_of_one_process(run, torchrun, generator_training, tmp_path):
    command = [*generator_training, "steps=4", "batch_size=5", "optimizer=sgd", "lr=0.5"]
    run(*command, "out=one")
    run(*command, "micro_batch=2", "out=chunks")
    torchrun(*command, "micro_batch=2", "out=two")
    one = weights(tmp_path / "one")
    assert one["unet.out.2.weight"].abs().max() > 1e-3  # it starts at zero
    for other in ("chunks", "two"):
        torch.testing.assert_close(weights(tmp_path / other), one, atol=1e-5, rtol=1e-4)


def test_a_recogniser_on_two_ranks_takes_the_steps_of_two_passes(run, torchrun, recogniser_training, palms, tmp_path):
    """The ranks share out the centres of another run's checkpoint, and join them again for each of their own."""
    command = [*recogniser_training, f"data={palms}", "optimizer=sgd", "lr=0.05", "sampled_classes=17", "micro_batch=8"]
    run(*command, "steps=2", "out=one")
    shutil.copytree("one", "two")
    before = torch.load("one/checkpoint.pt")["task"]["classifier.centres"]
    run(*command, "steps=5", "out=one")
    torchrun(*command, "steps=5", "save_minutes=0", "out=two")
    run(*command, "steps=5", "micro_batch=null", "out=whole")
    one, two, whole = (dict(load_recogniser(out).network.named_parameters()) for out in ("one", "two", "whole"))
    torch.testing.assert_close(two, one, atol=1e-4, rtol=0)
    assert (whole["trunk.0.weight"] - one["trunk.0.weight"]).abs().max() > 1e-3
    one, two = (torch.load(f"{out}/checkpoint.pt") for out in ("one", "two"))
    torch.testing.assert_close(two["task"]["classifier.centres"], one["task"]["classifier.centres"], atol=1e-4, rtol=0)
    torch.testing.assert_close(two["optimisers"][0]["state"], one["optimisers"][0]["state"], atol=1e-3, rtol=0)
    assert (one["task"]["classifier.centres"] - before).abs().max() > 1e-3


def test_a_recogniser_learns_on_two_ranks(torchrun, recogniser_training, palms, tmp_path):
    printed = torchrun(*recogniser_training, f"data={palms}", "steps=60", "held_out=0.2", "sampled_classes=14", "out=r")
    assert printed.count("10 identities, 40 images, 4 per identity") == 1
    assert summary(tmp_path / "r")["train_accuracy"] > 0.6


def test_a_generator_run_logs_and_cleans_up(generator):
    log = EventAccumulator(str(generator / "tensorboard")).Reload()
    assert [event.step for event in log.Scalars("train/loss")] == [1, 2, 3, 4, 5, 6]
    assert log.Scalars("validation/held_out_loss")[-1].value == pytest.approx(summary(generator)["held_out_loss"])
    assert log.Tags()["images"] == ["real, creases, sample"]
    assert not (generator / ".images.npy").exists()


def test_training_lowers_the_held_out_loss_and_init_carries_on(run, generator_training, generator, tmp_path):
    run(*generator_training, "steps=60", f"init={generator}", "out=g")
    assert summary(tmp_path / "g")["held_out_loss"] < summary(generator)["held_out_loss"] - 0.002
    torch.testing.assert_close(weights(tmp_path / "g")["power"], weights(generator)["power"])


def test_a_time_budget_replaces_the_step_count(run, generator_training, tmp_path):
    run(*generator_training, "steps=1000000", "minutes=0.01", "out=g")
    assert summary(tmp_path / "g")["progress"] == 1
    assert summary(tmp_path / "g")["steps"] < 1000


def tinted(palms, folder, tint):
    """Any names will do for a generator."""
    folder.mkdir()
    for number, path in enumerate(sorted(palms.glob("*/*.png"))):
        pixels = (np.array(Image.open(path))[..., None] / 4 + 96 + number) / 128 * tint
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"photo{number}.jpg", quality=95)
    return folder


@pytest.mark.parametrize("from_grey", [False, True])
def test_a_colour_generator_makes_the_hues_of_its_cameras(
    run, generator_training, generator, palms, tmp_path, from_grey
):
    tints = np.array([[150, 95, 60], [170, 150, 140], [120, 120, 120]])
    folders = [tinted(palms, tmp_path / name, tint) for name, tint in zip("abc", tints, strict=True)]
    run(
        *generator_training,
        f"data=[{','.join(map(str, folders))}]",
        "steps=2",
        *[f"init={generator}"] * from_grey,
        "out=g",
    )
    images = diffpalm.load_generator("g").generate(12, 2).float()
    means = images.mean((1, 3, 4)).numpy()
    np.testing.assert_allclose(means / means[:, :1], np.tile(tints / tints[:, :1], (4, 1)), atol=0.03)
    assert means[::3, 0].std() > 3  # palms differ in tone
    assert (images[0::3, :, 0] > images[0::3, :, 1]).all() and (images[2::3].diff(dim=2).abs() <= 1).all()
    only_second = diffpalm.load_generator("g", cameras=[2], colour="grey").generate(2, 1)
    assert only_second.shape == (2, 1, 1, 32, 32) and only_second.float().mean() > 115
    run(
        "personalize",
        "data=a",
        "naming=single",
        "identities=1-1",
        "family.generator=g",
        "steps=2",
        "prior_images=2",
        "samples=1",
        "out=p",
    )
    red, green, _ = np.array(Image.open("p/images/0000001/0001.png")).mean((0, 1))
    assert green / red == pytest.approx(95 / 150, abs=0.03)


def test_init_measures_the_new_cameras_spectrum(run, generator_training, generator, palms, tmp_path):
    for path in shutil.copytree(palms, tmp_path / "soft").glob("*/*.png"):
        Image.open(path).filter(ImageFilter.GaussianBlur(3)).save(path)
    run(*generator_training, "data=soft", f"init={generator}", "steps=1", "out=g")
    sharp, soft = (weights(folder)["power"][:, 16:, 16:].mean() for folder in (generator, tmp_path / "g"))
    assert soft < sharp / 10


def test_a_corrupt_image_is_named_and_the_folder_stays_usable(run, refused, training, palms, tmp_path):
    _, command = training
    bad = shutil.copytree(palms, tmp_path / "copy") / "palm3" / "bad.png"
    bad.write_bytes(b"not a picture")
    assert "palm3/bad.png" in refused(*command, "data=copy", "out=r")
    bad.unlink()
    run(*command, "data=copy", "out=r")
    assert summary(tmp_path / "r")["steps"] == 6


def test_mixed_datasets_keep_their_labels_apart(palms, strangers, tmp_path):
    datasets, runtime = (
        open_datasets([Source(palms), Source(strangers)]),
        Runtime(torch.device("cpu"), torch.float32, "false"),
    )
    with training_data(datasets, 0.2, (1, 16, 16), runtime, tmp_path, None) as data:
        assert np.bincount(data.classes).tolist() == [4] * 8 + [5] * 10
        assert np.bincount(data.held_out_classes).tolist() == [4, 4, 5, 5]
        assert (len(data.images), len(data.held_out_images)) == (82, 18)


def test_fine_tuning_starts_from_what_init_knows(run, refused, recogniser, strangers, tmp_path):
    run("train_recog", f"data={strangers}", f"init={recogniser}", "steps=1", "batch_size=32", "out=ft")
    assert load_recogniser("ft").network.spec == load_recogniser(str(recogniser)).network.spec
    torch.testing.assert_close(
        weights(tmp_path / "ft")["trunk.0.weight"], weights(recogniser)["trunk.0.weight"], atol=1e-3, rtol=0
    )
    assert (
        summary(tmp_path / "ft")["train_accuracy"] > 0.05 * 0.5
    )  # one step into its running mean; chance is 0.05 / 22
    assert "conflicts with init" in refused(
        "train_recog", f"data={strangers}", f"init={recogniser}", "backbone=resnet18"
    )


def test_validation_palms_calibrate_and_must_be_other_palms(
    run, refused, recogniser_training, recogniser, palms, many_palms
):
    command = [*recogniser_training, f"data={palms}", "steps=3"]
    run(*command, f"validation.data={many_palms}", "out=r")
    run("evaluate", "recogniser=r", f"data={many_palms}", "allow_seen=true", "precision=float32", "out=e")
    thresholds = json.loads(Path("e/metrics.json").read_text())["datasets"]["many"]["thresholds"]
    calibration = load_recogniser("r").training["calibration"]
    assert (list(calibration["thresholds"]), calibration["palms"], calibration["real"]) == (["tar@1e-3"], 60, True)
    assert calibration["thresholds"]["tar@1e-3"] > thresholds["tar@1e-3"]
    assert "validate on other palms" in refused(*command, f"validation.data={palms}", "validation.identities=9-10")
    run(*command, f"validation.data={many_palms}", "validation.identities=1-20", "out=few")
    assert load_recogniser("few").training["calibration"]["thresholds"] == {}


def test_palms_that_init_learned_set_no_threshold(run, refused, recogniser, palms, strangers):
    tune = ["train_recog", f"init={recogniser}", "steps=1", "batch_size=4", "held_out=0.2"]
    assert "8 identities of palms went into init" in refused(*tune, f"data={strangers}", f"validation.data={palms}")
    run(*tune, f"data={palms}", "out=same_split")
    run(*tune, f"data={palms}", "identities=1-8", "out=learned")
    assert [load_recogniser(out).training["calibration"]["real"] for out in ("same_split", "learned")] == [True, False]


@pytest.mark.parametrize("held_out", [0, 0.2])
def test_a_diverged_run_is_not_a_success(refused, training, tmp_path, held_out):
    for _ in range(2):  # nor is it one the second time
        assert "diverged" in refused(*training[1], "lr=1", f"held_out={held_out}", "save_minutes=0", "out=r")
        assert not list((tmp_path / "r").glob("*.safetensors")) and not read_manifest(tmp_path / "r")["complete"]


def test_the_spec_of_init_is_the_default_and_a_conflict_is_refused(run, refused, generator, recogniser, palms):
    run(
        "train_diffusion", f"data={palms}", f"init={generator}", "steps=1", "batch_size=2", "model.dropout=0.1", "out=g"
    )
    assert (load_generator("g").network.spec.size, load_generator("g").network.spec.model.dropout) == (32, 0.1)
    line = refused("train_diffusion", f"data={palms}", f"init={generator}", "model=tiny")
    assert "model.widths=[32, 64, 96, 128] conflicts with init" in line
    tune = ["train_recog", f"data={palms}", "steps=1", "batch_size=4"]
    assert "size=128 conflicts with init" in refused(*tune, f"init={recogniser}", "size=128")
    run(*tune, f"init={recogniser}", "views=2", "out=two")
    run(*tune, "init=two", "views=4", "out=four")
    assert [
        (load_recogniser(out).network.spec.views, load_recogniser(out).network.spec.size) for out in ("two", "four")
    ] == [(2, 64), (4, 64)]


def test_micro_batch_is_a_setting_of_a_recogniser(run, refused, recogniser_training, palms):
    command = [*recogniser_training, f"data={palms}", "steps=1"]
    run(*command, "out=whole")
    run(*command, "micro_batch=8", "out=halves")
    assert "micro_batch=None, not 8" in refused(*command, "micro_batch=8", "out=whole")
    assert "micro_batch=8, not None" in refused(*command, "out=halves")


def test_a_collapsed_run_stops_with_advice(refused, recogniser_training, tmp_path):
    for identity in range(8):
        (tmp_path / "blank" / str(identity)).mkdir(parents=True)
        Image.new("L", (8, 8), 128).save(tmp_path / "blank" / str(identity) / "a.png")
    assert "collapsed" in refused(*recogniser_training, "data=blank", "size=32", "steps=400")


def test_the_papers_recipe_runs(run, palms, tmp_path):
    run("train_recog", "config=paper", f"data={palms}", "size=32", "batch_size=8", "steps=2", "out=r")
    assert load_recogniser("r").network.embed(torch.zeros(1, 3, 32, 32)).shape == (1, 512)


def test_with_no_data_it_trains_on_the_default_dataset(run, recogniser_training, generator, tmp_path, monkeypatch):
    small = {"generator": str(generator), "ids": 4, "samples": 2}
    monkeypatch.setattr("diffpalm.train_recog.load_config", lambda *defaults: load_config(*defaults, small))
    run("generate", *(f"{key}={value}" for key, value in small.items()))
    (dataset,) = (tmp_path / "runs").iterdir()
    run(*recogniser_training, "steps=1", "out=r")
    assert list((tmp_path / "runs").iterdir()) == [dataset]
    assert f"data: runs/{dataset.name}" in (tmp_path / "r" / "config.yaml").read_text()


def test_fine_tuning_changes_all_but_the_aligner(run, recogniser, strangers, tmp_path):
    run("train_recog", f"data={strangers}", f"init={recogniser}", "steps=3", "batch_size=8", "out=ft")
    before, after = weights(recogniser), weights(tmp_path / "ft")
    changed = {name.partition(".")[0] for name in before if not torch.equal(before[name], after[name])}
    assert {"trunk", "head"} <= changed and "aligner" not in changed


def test_a_lent_aligner_stays_as_it_is_and_brings_its_lineage(run, refused, recogniser_training, recogniser, strangers):
    command = [*recogniser_training, f"data={strangers}", "steps=2", "aligner_width=8", "held_out=0"]
    run(*command, f"aligner={recogniser}", "out=r")
    lender, ours = load_recogniser(str(recogniser)), load_recogniser("r")
    torch.testing.assert_close(ours.network.aligner.state_dict(), lender.network.aligner.state_dict(), atol=0, rtol=0)
    assert (ours.network.trunk[0].weight - lender.network.trunk[0].weight).abs().max() > 0.02
    assert lender.lineage.digests < ours.lineage.digests
    run(*command, "align=0", "out=plain")
    assert "aligner=plain has no aligner" in refused(*command, "aligner=plain")
    assert "needs align= above 0" in refused(*command, f"aligner={recogniser}", "align=0")
