import json
import os
import pickle
import shutil
import signal

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sklearn.model_selection import KFold

from diffpalm.data.packed_pairs import read_packed
from diffpalm.metrics.folds import fold_accuracy
from diffpalm.training.recogniser_validation import RecogniserValidator

PAIRS = [pair for i in range(1, 11) for pair in (((i, 1), (i, 2)), ((i, 3), (i + 1, 1)))]


@pytest.fixture
def benchmark(strangers, tmp_path):
    """One benchmark in three forms."""

    def image(identity, number):
        return f"P_{identity}/P_{identity}_{number:04d}.png"

    for identity in range(1, 12):
        (tmp_path / "lfw" / f"P_{identity}").mkdir(parents=True)
        for number in (1, 2, 3):
            shutil.copy(strangers / f"palm{identity}" / f"{number}.png", tmp_path / "lfw" / image(identity, number))
    lines = [f"P_{i}\t{n}\t{m}" if i == j else f"P_{i}\t{n}\tP_{j}\t{m}" for (i, n), (j, m) in PAIRS]
    (tmp_path / "pairs.txt").write_text("\r\n".join(["10\t1", *lines]), "utf-8-sig")
    (tmp_path / "lfw" / "paths.csv").write_text(
        "\n".join(f'"{image(*a)}",{image(*b)},{a[0] == b[0]:d}' for a, b in PAIRS[::2] + PAIRS[1::2])
    )
    images = [(tmp_path / "lfw" / image(*each)).read_bytes() for pair in PAIRS for each in pair]
    (tmp_path / "packed.bin").write_bytes(pickle.dumps((images, [a[0] == b[0] for a, b in PAIRS])))


def test_fold_accuracy_is_the_published_procedure():
    rng = np.random.default_rng(0)
    same = rng.random(603) < 0.5
    scores = rng.normal(0.3 * same, 0.15)
    right = [((2 - 2 * scores) < cut) == same for cut in np.arange(0, 4, 0.01)]
    expected = [max(right, key=lambda r: r[train].sum())[test].mean() for train, test in KFold(10).split(scores)]
    assert fold_accuracy(scores, same, 10) == pytest.approx(
        {"accuracy": np.mean(expected), "accuracy_std": np.std(expected)}
    )


def test_a_fold_never_sets_its_own_threshold():
    scores, same = np.array([0.9, 0.7, 0.3, 0.1]), np.array([True, False, True, False])
    assert fold_accuracy(scores, same, 2)["accuracy"] == 0.5


def test_every_form_of_a_benchmark_scores_the_same(run, recogniser, benchmark, tmp_path, capsys):
    run("evaluate", f"recogniser={recogniser}", "pairs=[pairs.txt,packed.bin]", "data=lfw", "out=a")
    run("evaluate", f"recogniser={recogniser}", "pairs=lfw/paths.csv", "out=b")
    a, b = (json.loads((tmp_path / out / "metrics.json").read_text()) for out in "ab")
    assert a["datasets"]["pairs"] == a["datasets"]["packed"] == b["datasets"]["paths"]
    assert a["mean"]["accuracy"] >= 0.8 and a["datasets"]["pairs"]["genuine_pairs"] == 10
    assert "Fold accuracy" in capsys.readouterr().out


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("flags", [[True, False], np.array([True, False]), list(np.array([1, 0]))])
def test_numpy_arrays_in_a_bin_are_read_without_numpy(tmp_path, protocol, flags):
    images = [np.frombuffer(b"ab\xff", np.uint8).reshape(-1, 1).copy(), b"c\xfe"] * 2
    (tmp_path / "x.bin").write_bytes(pickle.dumps((images, flags), protocol))
    assert read_packed(tmp_path / "x.bin") == ([b"ab\xff", b"c\xfe"] * 2, [True, False])


def test_a_bin_cannot_run_code(refused, tmp_path):
    class Makes:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "x.bin").write_bytes(pickle.dumps(([Makes()], [])))
    assert "x.bin is not an insightface .bin benchmark: it asks to run" in refused("evaluate", "pairs=x.bin")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("10 300\nP_1 1 2", "has 1 pairs, and its first line promises 6,000"),
        ("P_1 1 9", "line 1: lfw has no image named P_1_0009"),
        ("P_1 one two", "line 1: expected"),
        ("P_1 1 2\n" * 10, "needs both genuine and impostor pairs"),
        ("", "cannot fill 10 folds"),
    ],
)
def test_a_bad_list_is_named(refused, benchmark, tmp_path, text, message):
    (tmp_path / "bad.txt").write_text(text)
    assert message in refused("evaluate", "pairs=bad.txt", "data=lfw")


def test_the_id_booth_recipe_runs_and_its_validation_pairs_are_no_test(run, refused, palms, benchmark, tmp_path):
    small = ["size=32", "batch_size=8", "steps=2", "backbone.depths=[1,1,1,1]", "precision=float32"]
    run("train_recog", "config=id_booth", f"data={palms}", "pairs=packed.bin", *small, "out=r")
    assert 0 < json.loads((tmp_path / "r" / "manifest.json").read_text())["training"]["pairs_accuracy"] <= 1
    assert "went into recogniser=r" in refused("evaluate", "recogniser=r", "pairs=packed.bin")


def test_early_stopping_keeps_the_best_epoch_across_a_resume(run, recogniser_training, palms, tmp_path, monkeypatch):
    merits, seen = iter([0.5, 0.9, 0.9, 0.7, 0.8, 1.0]), []

    def validation_score(self, average):
        seen.append(average.trunk[0].weight.clone())
        if len(seen) == 3:
            signal.raise_signal(signal.SIGTERM)
        return next(merits)

    monkeypatch.setattr(RecogniserValidator, "score", validation_score)
    command = [*recogniser_training, f"data={palms}", "held_out=0.2", "patience=3", "out=r"]
    with pytest.raises(SystemExit, match="130"):
        run(*command)
    run(*command)
    assert json.loads((tmp_path / "r" / "manifest.json").read_text())["training"]["steps"] == 5 * 4
    assert torch.equal(load_file(tmp_path / "r" / "recogniser.safetensors")["trunk.0.weight"], seen[2])
