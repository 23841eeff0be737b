import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image


def results(folder):
    return json.loads((folder / "metrics.json").read_text())


@pytest.fixture
def embeddings():
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(12), 5)
    return rng.normal(size=(12, 8))[labels] + 0.6 * rng.normal(size=(60, 8)), labels


def test_a_trained_recogniser_tells_strangers_apart(run, recogniser, strangers, tmp_path, capsys):
    run("evaluate", f"recogniser={recogniser}", f"data={strangers}", "out=e")
    printed, found = capsys.readouterr().out, results(tmp_path / "e")
    assert "strangers: 12 identities, 60 images, 5 per identity" in printed
    assert "TAR@1e-4 is null: it needs 10,000 impostor pairs, and strangers has 1,650" in printed
    assert found["mean"]["eer"] == found["datasets"]["strangers"]["eer"] < 0.05
    assert found["mean"]["tar@1e-3"] > 0.8
    assert found["mean"]["tar@1e-6"] is None
    assert {path.name for path in (tmp_path / "e").glob("*.png")} == {
        "curves.png",
        "scores.png",
        "det.png",
        "PRIVATE-worst_pairs.png",
    }


def test_datasets_are_scored_alone_and_averaged(run, recogniser, strangers, tmp_path):
    command = ["evaluate", f"recogniser={recogniser}"]
    run(*command, f"data=[{strangers},{strangers}]", "split=[train,test]", "out=both")
    run(*command, f"data={strangers}", "identities=7-12", "out=second")
    both = results(tmp_path / "both")
    first, second = both["datasets"].values()
    assert second == results(tmp_path / "second")["datasets"]["strangers"]
    assert both["mean"]["fdr"] == pytest.approx((first["fdr"] + second["fdr"]) / 2)
    with (tmp_path / "second" / "split.csv").open() as file:
        assert {row["identity"] for row in csv.DictReader(file)} == {f"palm{number}" for number in range(7, 13)}


def test_no_rate_is_given_that_the_pairs_cannot_measure(run, recogniser, strangers, tmp_path, capsys):
    run("evaluate", f"recogniser={recogniser}", f"data={strangers}", "identities=1-5", "out=e")
    found = results(tmp_path / "e")["mean"]
    assert found["fmr100"] is not None and found["fmr1000"] is None
    assert "FMR1000 is null: it needs 1,000 impostor pairs, and strangers has 250" in capsys.readouterr().out
    assert str(strangers) not in (tmp_path / "e" / "split.csv").read_text()


def test_training_palms_are_refused_even_renamed_as_jpeg(run, refused, recogniser, palms, strangers, tmp_path):
    shutil.copytree(strangers, tmp_path / "test")
    (tmp_path / "test" / "newcomer").mkdir()
    Image.open(palms / "palm2" / "1.png").save(tmp_path / "test" / "newcomer" / "x.jpg", quality=70)
    command = ["evaluate", f"recogniser={recogniser}", "data=test", "out=e"]
    assert "newcomer/x.jpg" in refused(*command)
    run(*command, "allow_seen=true")
    assert results(tmp_path / "e")["datasets"]["test"]["genuine_pairs"] == 120


def test_lineage_runs_through_the_generator_and_fine_tuning(
    run, refused, generator, recogniser_training, palms, strangers
):
    run("generate", f"generator={generator}", "ids=6", "samples=2", "steps=2", "out=s")
    Path("some.txt").write_text("".join(f"s/images/000000{i}/000{j}.png {i}\n" for i in (1, 2, 3, 4) for j in (1, 2)))
    run(*recogniser_training, "data=some.txt", "steps=1", "out=r")
    run("train_recog", "init=r", f"data={strangers}", "identities=1-6", "steps=1", "batch_size=8", "out=ft")
    assert "10 identities of palms" in refused("evaluate", "recogniser=ft", f"data={palms}")
    assert "6 identities of strangers" in refused("evaluate", "recogniser=ft", f"data={strangers}")
    assert "4 identities of s" in refused("evaluate", "recogniser=ft", "data=s")
    run("evaluate", "recogniser=ft", f"data={strangers}", "identities=7-12")
    run("evaluate", "recogniser=ft", "data=s", "identities=5-6")


def test_every_form_of_another_methods_results_scores_the_same(run, embeddings, strangers, tmp_path):
    values, labels = embeddings
    unit = values / np.linalg.norm(values, axis=1, keepdims=True)
    scores, upper = unit @ unit.T, np.triu(np.ones((60, 60), bool), 1)
    same, order = labels[:, None] == labels, np.random.default_rng(0).permutation(60)
    paths = np.array([f"D:\\palms\\palm{row // 5 + 1}\\{row % 5}.png" for row in range(60)])
    np.savez("labelled.npz", embeddings=values, labels=labels)
    np.savez("named.npz", embeddings=values[order], paths=paths[order])
    np.savez("matrix.npz", scores=100 * scores, labels=labels.astype(str))
    np.savez("lists.npz", genuine=scores[upper & same], impostor=scores[upper & ~same])
    forms = [
        ["embeddings=labelled.npz"],
        ["embeddings=named.npz", f"data={strangers}"],
        ["scores=matrix.npz"],
        ["scores=lists.npz"],
    ]
    rates = []
    for number, form in enumerate(forms):
        run("evaluate", *form, f"out={number}")
        rates.append([results(tmp_path / str(number))["mean"][key] for key in ("eer", "tar@1e-3", "fdr")])
    assert 0 < rates[0][0] < 0.3
    np.testing.assert_allclose(rates, [rates[0]] * 4, rtol=1e-5)


def test_cross_session_needs_sessions(run, refused, embeddings, tmp_path):
    values, labels = embeddings
    np.savez("plain.npz", embeddings=values, labels=labels)
    assert "carry none" in refused("evaluate", "embeddings=plain.npz", "protocol=cross_session")
    np.savez(
        "dated.npz", embeddings=values, labels=[f"={label}" for label in labels], sessions=np.tile([1, 1, 2, 2, 2], 12)
    )
    run("evaluate", "embeddings=dated.npz", "protocol=cross_session", "out=e")
    assert results(tmp_path / "e")["datasets"]["dated"]["genuine_pairs"] == 12 * 2 * 3
    assert (tmp_path / "e" / "split.csv").read_text().splitlines()[1] == "dated,row 0,'=0,1"


@pytest.mark.parametrize(
    ("key", "arrays", "message"),
    [
        ("embeddings", {"features": np.eye(4)}, 'no array named "embeddings"'),
        ("embeddings", {"embeddings": np.eye(4), "labels": [0, 0, 1]}, "3 entries for 4 rows"),
        ("embeddings", {"embeddings": np.full((4, 2), np.nan), "labels": [0, 0, 1, 1]}, "not finite"),
        ("embeddings", {"embeddings": np.array([{}], object)}, "plain arrays"),
        ("embeddings", {"embeddings": np.eye(4), "labels": [0, 0, np.nan, np.nan]}, "missing value"),
        ("embeddings", {"embeddings": np.eye(4, 3), "labels": [0, 0, 1, 1]}, "row 3 of"),
        ("scores", {"scores": np.ones((4, 3))}, "must be square"),
        ("scores", {"genuine": [0.1, 0.2], "impostor": [0.8, 0.9]}, "negate distances"),
    ],
)
def test_a_bad_results_file_is_named(refused, key, arrays, message):
    np.savez("theirs.npz", **arrays)
    line = refused("evaluate", f"{key}=theirs.npz")
    assert "theirs.npz" in line
    assert message in line


@pytest.mark.parametrize("matcher", ["registered", "bocv"])
def test_other_matchers_score_the_images_themselves(run, refused, recogniser, strangers, tmp_path, matcher):
    line = ["evaluate", f"data={strangers}", f"matcher={matcher}"]
    run(*line, "identities=1-4", "shortlist=1", "out=e")
    metrics = results(tmp_path / "e")["datasets"]["strangers"]
    assert (metrics["eer"], metrics["genuine_pairs"], metrics["impostor_pairs"]) == (0, 40, 150)
    (tmp_path / "pairs.txt").write_text(
        "".join(f"palm{i}/0.png palm{i + other}/1.png {1 - other}\n" for i in range(1, 11) for other in (0, 1))
    )
    run(*line, "pairs=pairs.txt", "out=p")
    assert results(tmp_path / "p")["datasets"]["pairs"]["eer"] == 0
    assert "with no recogniser=" in refused(*line, f"recogniser={recogniser}")
