"""The files in v1/ were written by format version 1. Never write them again: every release must open these."""

import base64
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import diffpalm
from diffpalm.artifacts.files import read_json, write_json
from diffpalm.artifacts.lineage import Lineage
from diffpalm.artifacts.models import load_generator, load_recogniser
from diffpalm.artifacts.output import read_manifest
from diffpalm.artifacts.records import FORMAT_VERSION, Kind, migrate, read_record
from diffpalm.artifacts.weights import load_weights
from diffpalm.data.config import Source, parse_ranges
from diffpalm.data.datasets import open_palms
from diffpalm.data.provenance import lineage_of, seen_by
from diffpalm.metrics.verification import TAR_KEYS
from diffpalm.personalization.adapter import Adapter


@pytest.fixture(autouse=True)
def stored(tmp_path):
    shutil.copytree(Path(__file__).parent / "v1", tmp_path, dirs_exist_ok=True)


def test_a_recogniser_gives_the_embeddings_that_it_gave(tmp_path):
    recogniser = diffpalm.load_recogniser(tmp_path / "recogniser.safetensors", "cpu", "float32")
    embeddings = recogniser.embed(sorted(tmp_path.glob("palms/*/*")))
    np.testing.assert_allclose(embeddings, np.load(tmp_path / "embeddings.npy"), atol=1e-3)


def test_a_generator_and_its_priors_carry_on_a_dataset(run, tmp_path):
    lost = tmp_path / "dataset" / "images" / "0000002" / "0002.png"
    before = np.array(Image.open(lost), int)
    lost.unlink()
    run("generate", "config=dataset/config.yaml", "device=cpu", "ids=3", "out=dataset")
    assert np.abs(np.array(Image.open(lost)) - before).max() <= 1
    assert len(list(tmp_path.glob("dataset/images/*/*"))) == 6


def test_a_checkpoint_resumes(run, tmp_path, capsys):
    run("train_recog", "config=stopped/config.yaml", "device=cpu", "out=stopped")
    assert "Resuming from step 5" in capsys.readouterr().out
    ours, theirs = (load_file(folder / "recogniser.safetensors") for folder in (tmp_path / "stopped", tmp_path))
    torch.testing.assert_close(ours["head.0.weight"], theirs["head.0.weight"], atol=1e-3, rtol=0)


def test_lineage_and_a_personalized_dataset_still_guard(refused):
    for data in ("palms", "personalized"):
        assert "went into" in refused("train_recog", "data=palms", f"validation.data={data}")
    assert "4 identities of palms went into" in refused("evaluate", "recogniser=recogniser.safetensors", "data=palms")


def templates_left(folder):
    return sorted(path.name for path in folder.rglob("*.*") if path.is_file() and b"hashes" in path.read_bytes())


def test_no_template_is_passed_on(run, tmp_path, capsys):
    run("generate", "config=dataset/config.yaml", "out=new/s")
    run("train_recog", "init=recogniser.safetensors", "data=dataset", "steps=1", "batch_size=4", "out=new/r")
    run("train_diffusion", "init=generator.safetensors", "data=dataset", "steps=1", "batch_size=2", "out=new/g")
    assert templates_left(tmp_path / "new") == [] and not list(tmp_path.glob("new/*/PRIVATE*"))
    assert "run diffpalm clean" in capsys.readouterr().err


@pytest.mark.parametrize("in_two_runs", [False, True])
def test_cleaned_files_hold_no_template_and_still_guard_and_resume(run, refused, tmp_path, in_two_runs):
    assert len(templates_left(tmp_path)) == 5
    if in_two_runs:
        run("clean", ".")
        assert templates_left(tmp_path) == [] and load_recogniser("recogniser.safetensors").lineage.incomplete
        run("clean", ".", "data=palms")  # in a folder, there is no telling which file saw them
        assert load_recogniser("recogniser.safetensors").lineage.incomplete
    for place in ("recogniser.safetensors", "dataset/manifest.json") if in_two_runs else ["."]:
        run("clean", place, "data=palms")
    assert templates_left(tmp_path) == [] and not load_recogniser("recogniser.safetensors").lineage.incomplete
    test_a_recogniser_gives_the_embeddings_that_it_gave(tmp_path)
    test_a_generator_and_its_priors_carry_on_a_dataset(run, tmp_path)
    run("train_recog", "config=stopped/config.yaml", "data=dataset", "steps=1", "out=r")
    for name in ("recogniser.safetensors", "r"):
        assert "4 identities of palms went into" in refused("evaluate", f"recogniser={name}", "data=palms")


def test_cleaning_with_the_wrong_palms_changes_nothing(refused, strangers, tmp_path):
    assert "nothing was changed" in refused("clean", ".", f"data={strangers}")
    assert len(templates_left(tmp_path)) == 5


@pytest.mark.parametrize("own", [[], ["palms"]])
def test_the_bundled_weights_palms_are_recorded_without_their_files(run, shared, tmp_path, own):
    palms = open_palms(Source(shared / "data" / "tongji", identities=parse_ranges("1-300")))
    lineage, path = (
        lineage_of([palms, *(open_palms(Source(tmp_path / name)) for name in own)]),
        tmp_path / "dataset" / "manifest.json",
    )
    as_released = {"hashes": base64.b64encode(lineage.templates.tobytes()).decode(), "generated": {}}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"lineage": as_released}))
    run("clean", "dataset", *(f"data={name}" for name in own))
    assert read_manifest(path.parent)["lineage"] == lineage.to_record()


def test_old_weights_know_their_identities_at_other_steps(run, tmp_path):
    run("generate", "config=dataset/config.yaml", "steps=3", "out=again")
    lineage = Lineage(generated={read_manifest(tmp_path / "dataset")["fingerprint"]: frozenset(["0000002"])})
    assert seen_by(lineage, open_palms(Source(tmp_path / "again"))).tolist() == [False, False, True, True]


def test_old_scores_are_not_reused(run, tmp_path, capsys):
    run("evaluate", "data=palms", "out=e")
    (tmp_path / "e" / "metrics.json").write_text("stale")
    write_json(tmp_path / "e" / "manifest.json", read_manifest(tmp_path / "e") | {"format_version": 1})
    run("evaluate", "data=palms", "out=e")
    assert read_json(tmp_path / "e" / "metrics.json")["mean"]["fmr100"] is None


def test_a_real_folder_in_a_dataset_counts_as_real(tmp_path):
    shutil.copytree(tmp_path / "palms" / "palm1", tmp_path / "dataset" / "images" / "ann")
    assert open_palms(Source(tmp_path / "dataset")).generated().tolist() == [True] * 4 + [False] * 2


@pytest.mark.parametrize(("palms", "kept"), [(3, []), (100, ["tar@1e-3"]), (300, ["tar@1e-3", "tar@1e-4"])])
def test_thresholds_from_too_few_palms_are_not_used(tmp_path, palms, kept):
    record = read_record(path := tmp_path / "recogniser.safetensors")
    record["training"]["calibration"] |= {"palms": palms, "thresholds": dict.fromkeys(TAR_KEYS, 0.3)}
    assert list(migrate(record, Kind.RECOGNISER, path)["training"]["calibration"]["thresholds"]) == kept


def test_an_adapter_fits_its_generator(tmp_path):
    unet = load_generator(str(tmp_path / "generator.safetensors")).network.unet
    inputs = torch.ones(1, 2, 16, 16), torch.tensor([100])
    before = unet(*inputs)
    tensors, record = load_weights(tmp_path / "personalized" / "adapters" / "0000001.safetensors", "adapter")
    Adapter(unet, ["conv1", "conv2", "qkv", "project"], rank=1).load(tensors)
    assert record["identity"] == "palm1" and not torch.allclose(unet(*inputs), before)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("generator.safetensors", "generate generator=generator.safetensors"),
        ("recogniser.safetensors", "export recogniser=recogniser.safetensors data=palms"),
        ("prior.json", "generate crease_fit=prior.json"),
        ("deformations.json", "generate deform=1 deformation_fit=deformations.json"),
        ("dataset/manifest.json", "assess data=dataset"),
        ("stopped/checkpoint.pt", "train_recog config=stopped/config.yaml out=stopped"),
    ],
)
def test_a_newer_version_is_refused_by_name(refused, tmp_path, name, arguments):
    path, newer = tmp_path / name, {"format_version": FORMAT_VERSION + 1}
    if path.suffix == ".json":
        path.write_text(json.dumps(json.loads(path.read_text()) | newer))
    elif path.suffix == ".pt":
        torch.save(torch.load(path) | newer, path)
    else:
        path.write_bytes(
            path.read_bytes().replace(b'format_version\\": 1', b'format_version\\": %d' % newer["format_version"])
        )
    assert f"{name} has format version {newer['format_version']}" in refused(*arguments.split())
