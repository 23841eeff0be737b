import shutil
from dataclasses import dataclass

import pytest

from diffpalm.artifacts.files import write_text
from diffpalm.artifacts.output import Output
from diffpalm.config import added, typed_config
from diffpalm.errors import InputError, require


def test_a_folder_outlives_a_new_key(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    @dataclass
    class Before:
        out: str | None
        size: int

    @dataclass
    class After(Before):
        blur: float = added(0.0)

    first, runs = Output("toy", Before(None, 3), "toy"), []
    first.produce(lambda folder: write_text(folder / "result", "made"))
    again = Output("toy", typed_config(After, {"out": None, "size": 3}), "toy")
    again.produce(runs.append, "result")
    assert (again.folder, runs) == (first.folder, [])
    with pytest.raises(InputError, match="blur"):
        Output("toy", After(str(first.folder), 3, blur=1.0), "toy").produce(runs.append, "result")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_failed_run_leaves_the_folder_as_it_found_it(run, refused, generator, tmp_path, monkeypatch):
    run("generate", f"generator={generator}", "ids=1", "samples=1", "out=keep")
    shutil.rmtree(tmp_path / "keep" / "images")
    for name in ("preview.png", ".lock"):
        (tmp_path / "keep" / name).unlink(missing_ok=True)
    with (tmp_path / "keep" / "config.yaml").open("a") as file:
        file.write("# my notes\n")
    before = contents(tmp_path / "keep")
    (tmp_path / "empty").mkdir()
    monkeypatch.setattr("diffpalm.generation.dataset.fill_dataset", lambda *_: require(False, "broken"))
    for out in ("keep", "empty", "new"):
        assert "broken" in refused("generate", "config=keep/config.yaml", f"out={out}")
    assert "seed=0, not 1" in refused("generate", "config=keep/config.yaml", "seed=1", "out=keep")
    assert (contents(tmp_path / "keep"), contents(tmp_path / "empty")) == (before, {})
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    "line",
    [
        "train_diffusion data=d",
        "train_recog data=[other,d]",
        "train_recog data=other validation.data=d",
        "fit_creases data=d",
        "evaluate data=d",
        "assess data=other real=d",
        "generate avoid=d max_similarity=0.9",
        "personalize data=d",
        "pipeline data=d train_identities=1-5 test_identities=6-10",
    ],
)
def test_out_may_not_lie_inside_an_input(refused, palms, strangers, tmp_path, line):
    shutil.copytree(palms, tmp_path / "d")
    (tmp_path / "other").symlink_to(strangers)
    assert "lies inside" in refused(*line.split(), "out=d/results")
    assert not (tmp_path / "d" / "results").exists()


def test_earlier_outputs_are_never_read_as_palms(run, refused, generator_training, palms, tmp_path, capsys):
    shutil.copytree(palms, tmp_path, dirs_exist_ok=True)
    for steps in (1, 2):
        run(*generator_training, "data=.", f"steps={steps}")
    assert len(list(tmp_path.glob("runs/*/samples.png"))) == 2
    assert capsys.readouterr().out.count("10 identities, 40 images") == 2
    run("generate", "ids=1", "samples=1")
    assert "holds the generated dataset" in refused(*generator_training, "data=.")
