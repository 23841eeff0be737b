import hashlib
import json
import pickle
import shutil
import tarfile

import filelock
import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.datasets import ImageFolder

import diffpalm
from diffpalm.artifacts.paths import GENERATOR_FILE
from diffpalm.artifacts.weights import save_weights
from diffpalm.composer import compose
from diffpalm.data.config import Source
from diffpalm.data.datasets import open_palms


@pytest.fixture
def generate(generator):
    return ["generate", f"generator={generator}", "ids=3", "samples=2", "steps=4", "precision=float32"]


def pixels(folder):
    return {
        path.relative_to(folder).as_posix(): np.asarray(Image.open(path), int)
        for path in sorted(folder.glob("images/*/*.png"))
    }


def assert_same_palms(first, second):
    first, second = pixels(first), pixels(second)
    assert first.keys() == second.keys() != set()
    assert max(np.abs(first[name] - second[name]).max() for name in first) <= 1


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def test_the_dataset_is_laid_out_as_documented(run, generate, generator, tmp_path, capsys):
    run(*generate, "seed=5", "out=s")
    assert "s/preview.png" in capsys.readouterr().out
    assert ImageFolder(tmp_path / "s" / "images").targets == [0, 0, 1, 1, 2, 2]
    manifest = json.loads((tmp_path / "s" / "manifest.json").read_text())
    assert (manifest["format_version"], manifest["complete"], manifest["settings"]["seed"]) == (2, True, 5)
    assert manifest["settings"]["generator"] == hashlib.sha256((generator / GENERATOR_FILE).read_bytes()).hexdigest()
    run("generate", "config=s/config.yaml", "out=again")
    assert_same_palms(tmp_path / "s", tmp_path / "again")


def test_batch_size_and_rank_count_change_nothing(run, torchrun, generate, tmp_path):
    run(*generate, "batch_size=1", "out=one")
    run(*generate, "batch_size=4", "out=four")
    torchrun(*generate, "out=ranks")
    assert_same_palms(tmp_path / "one", tmp_path / "four")
    assert_same_palms(tmp_path / "one", tmp_path / "ranks")


def test_a_rerun_resumes_and_extends_without_rewriting(run, generate, tmp_path):
    run(*generate, "out=whole")
    run(*generate, "ids=2", "samples=1", "out=grown")
    (tmp_path / "grown/images/0000002/0001.png").unlink()
    kept = tmp_path / "grown/images/0000001/0001.png"
    before = kept.stat()
    run(*generate, "out=grown")
    assert (kept.stat().st_ino, kept.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert_same_palms(tmp_path / "whole", tmp_path / "grown")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("K=200", "K=500, not 200"),
        ("seed=1", "seed=0, not 1"),
        ("prior=joint", "prior.name=hand, not joint"),
        ("generator=bundled", "other generator contents"),
        ("ids=2", "already holds ids=3"),
        ("samples=1", "already holds samples=2"),
    ],
)
def test_other_settings_are_refused_and_nothing_changes(run, refused, generate, tmp_path, change, message):
    run(*generate, "out=s")
    before = snapshot(tmp_path)
    assert message in refused(*generate, change, "out=s")
    assert snapshot(tmp_path) == before


def test_a_foreign_or_busy_folder_is_refused(run, refused, generate, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.txt").write_text("keep")
    assert "did not make" in refused(*generate, "out=mine")
    assert [path.name for path in (tmp_path / "mine").iterdir()] == ["notes.txt"]
    run(*generate, "out=s")
    with filelock.FileLock(tmp_path / "s" / ".lock"):
        assert "in use" in refused(*generate, "out=s")


def test_default_folders_differ_with_the_settings(run, generate, tmp_path):
    run(*generate, "-m", "gamma=1,2", "ids=1,2")
    assert len(list((tmp_path / "runs").iterdir())) == 4


def test_sharing_more_steps_makes_samples_more_alike(run, generate, tmp_path):
    gaps = []
    for K in (0, 200, 1000):
        run(*generate, f"K={K}", "share_start=true", "capture=0", f"out={K}")
        images = np.array(list(pixels(tmp_path / str(K)).values()))
        gaps.append(np.abs(images[0::2] - images[1::2]).mean())
    assert gaps[0] > gaps[1] > 0.1 > gaps[2]


def test_saved_maps_can_be_given_back(run, refused, generate, tmp_path):
    generate = [*generate, "capture=0"]  # a saved map has no margin
    run(*generate, "save_creases=true", "out=drawn")
    run(*generate, "creases=drawn/creases", "ids=99", "out=given")
    assert_same_palms(tmp_path / "drawn", tmp_path / "given")
    Image.new("L", (64, 64)).save(tmp_path / "drawn/creases/inverted.png")
    assert "inverted.png is mostly dark" in refused(*generate, "creases=drawn/creases", "out=bad")


def test_a_file_that_is_not_a_generator_is_named(refused, generator, recogniser, tmp_path):
    class Payload:
        def __reduce__(self):
            return shutil.copy, (__file__, str(tmp_path / "ran"))

    torch.save(Payload(), tmp_path / "code.pt")
    torch.save({"weight": torch.ones(1)}, tmp_path / "other.pt")
    (tmp_path / "text.pt").write_text("hello")
    (tmp_path / "cut.safetensors").write_bytes((generator / GENERATOR_FILE).read_bytes()[:-9])
    save_weights(tmp_path / "bare.safetensors", "generator", {})
    for path in [*tmp_path.iterdir(), generator / "checkpoint.pt", recogniser / "recogniser.safetensors"]:
        assert path.name in refused("generate", f"generator={path}")
    assert not (tmp_path / "ran").exists()

    save_weights(tmp_path / "future.safetensors", "generator", {}, format_version=99)
    assert "format version 99" in refused("generate", "generator=future.safetensors")


def test_an_unfinished_dataset_is_not_taken_as_whole(run, refused, generate, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr("diffpalm.generation.writing.write_png", interrupt)
        run(*generate, "out=s")
    assert "unfinished" in refused("train_recog", "data=s")
    assert "unfinished" in refused("train_recog", "data=s/images")


def test_deformation_bends_each_sample_its_own_way_at_any_batch_size(run, generate, tmp_path):
    command = [*generate, "K=1000", "share_start=true", "capture=0", "deform=2"]
    run(*command, "batch_size=1", "out=one")
    run(*command, "out=many")
    assert_same_palms(tmp_path / "one", tmp_path / "many")
    first, second, *_ = pixels(tmp_path / "one").values()
    assert np.abs(first - second).mean() > 1


def test_a_generator_that_needs_more_steps_gets_them(run, generator_training, generator, tmp_path):
    run(*generator_training, "model.spectral=false", "steps=1", "out=g")
    steps = [
        compose("generate", layer)["steps"]
        for layer in ({"generator": "g"}, {"generator": "g", "steps": 8}, {"generator": str(generator)})
    ]
    assert steps == [100, 8, 4]


def test_the_bundled_generator_makes_skin_and_not_green():
    images = diffpalm.load_generator(cameras=[4, 5]).generate(80, 1)[:, 0].float()
    assert (images[:, 0] >= images[:, 1]).float().mean() > 0.999
    darker, lighter = images[0::2].mean(), images[1::2].mean()
    assert darker + 50 < lighter


def test_shards_hold_the_same_palms_and_other_commands_read_them(
    run, refused, generator, recogniser_training, tmp_path
):
    line = ["generate", f"generator={generator}", "samples=2", "batch_size=1"]
    run(*line, "ids=5", "out=files")
    run(*line, "ids=3", "shard=2", "out=packed")
    first = next(tmp_path.glob("packed/images/0000001-*")).stat().st_mtime_ns
    run(*line, "ids=5", "shard=2", "out=packed")
    shards = sorted((tmp_path / "packed/images").iterdir())
    assert [shard.stem[:15] for shard in shards] == ["0000001-0000002", "0000003-0000004", "0000005-0000005"]
    assert shards[0].stat().st_mtime_ns == first
    with tarfile.open(shards[2]) as archive:
        assert archive.getnames() == ["0000005/0001.png", "0000005/0002.png"]
    files, packed = (pickle.loads(pickle.dumps(open_palms(Source(tmp_path / out)))) for out in ("files", "packed"))
    assert packed.synthetic and packed.labels == files.labels
    assert np.array_equal(next(packed.batches(32, 1)), next(files.batches(32, 1)))
    run(*recogniser_training, "data=packed", "steps=1", "held_out=0.4", "out=r")
    assert "went into" in refused("evaluate", "recogniser=r", "data=files")
    assert "already holds ids=5" in refused(*line, "ids=4", "shard=2", "out=packed")
    shards[1].write_bytes(shards[1].read_bytes()[:700])
    assert f"{shards[1].name} is damaged" in refused("evaluate", "data=packed")
