import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import diffpalm
from diffpalm.metrics.identification import identify
from diffpalm.metrics.pairs import matrix_pairs
from diffpalm.registration.line_codes import code_scores


def rows_of(path):
    with Path(path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def metrics_of(path):
    return json.loads(Path(path, "metrics.json").read_text())


def test_code_scores_are_the_best_hamming_agreement_over_shifts():
    codes = torch.rand(5, 3, 12, 12, generator=torch.Generator().manual_seed(0)) > 0.5

    def agreement(a, b, y, x):
        cut = lambda code, y, x: code[:, max(y, 0) : 12 + min(y, 0), max(x, 0) : 12 + min(x, 0)]  # noqa: E731
        return 1 - 2 * (cut(a, y, x) != cut(b, -y, -x)).float().mean()

    shifts = [(y, x) for y in range(-2, 3) for x in range(-2, 3)]
    expected = [[max(agreement(a, b, *shift) for shift in shifts) for b in codes] for a in codes[:2]]
    torch.testing.assert_close(code_scores(codes[:2], codes, 2), torch.tensor(expected))


def test_identification_against_a_plain_count():
    rng, classes = np.random.default_rng(0), np.arange(30).repeat(4)
    scores = rng.normal(size=(120, 120)) + 1.5 * (classes[:, None] == classes)
    scores, enrolled = (scores + scores.T).astype(np.float32), np.arange(120) % 4 < 2
    best = scores[~enrolled][:, enrolled].reshape(60, 30, 2).max(2)
    is_own = classes[~enrolled, None] == np.arange(30)
    mates, strangers = best[is_own], np.where(is_own, -np.inf, best).max(1)
    ranks = (best >= mates[:, None]).sum(1)
    found = identify(matrix_pairs(scores, classes, enrolled), enrolled)
    assert found["cmc"] == [(ranks <= rank).mean() for rank in range(1, 31)] and found["rank1"] < 1
    assert found["fnir@1e-1"] == ((ranks > 1) | (mates <= np.sort(strangers)[-7])).mean()
    assert found["fnir@1e-2"] is None


def test_several_recognisers_give_one_table_with_their_differences(run, recogniser, strangers, many_palms):
    data = [f"data=[{strangers},{many_palms}]", "identities=1-12", "disturb=true", "resamples=50"]
    shutil.copytree(recogniser, "=mine")
    run("evaluate", "recogniser=[=mine,compcode,ordinal,bocv]", *data, "out=t")
    run("evaluate", "recogniser=ordinal", *data, "out=alone")
    table = {row["Recogniser"]: row for row in rows_of("t/table.csv") if row["Dataset"] == "many"}
    assert float(table["ordinal"]["EER"]) == pytest.approx(metrics_of("alone")["datasets"]["many"]["eer"], abs=1e-6)
    gap, ours, theirs = table["bocv less =mine"], float(table["bocv"]["EER"]), float(table["'=mine"]["EER"])
    assert float(gap["EER"]) == pytest.approx(ours - theirs, abs=2e-6) and ours != theirs
    assert float(gap["EER low"]) < float(gap["EER"]) < float(gap["EER high"])
    assert all(Path("t", name).is_file() for name in ("table.md", "table.tex", "det.png"))


def test_a_wrong_label_is_found_and_the_scores_read_back(run, strangers):
    shutil.copytree(strangers, "rois")
    shutil.move("rois/palm3/0.png", "rois/palm7/stray.png")
    run("evaluate", "recogniser=bocv", "data=rois", "save_scores=true", "out=e")
    (suspect,) = rows_of("e/suspected_labels.csv")
    assert (suspect["image"], suspect["other identity"]) == ("palm7/stray.png", "palm3")
    worst = rows_of("e/worst_pairs.csv")
    for kind in ("genuine", "impostor"):
        first = next(row for row in worst if row["kind"] == kind)
        assert "palm7/stray.png" in (first["image"], first["other image"])
    assert sum(int(row["genuine pairs"]) for row in rows_of("e/errors_by_palm.csv")) == 10 * 10 + 6 + 15
    run("evaluate", f"scores={next(Path('e').rglob('bob.txt'))}", "out=again")
    assert metrics_of("again")["mean"]["eer"] == pytest.approx(metrics_of("e")["mean"]["eer"], abs=1e-4)


def test_a_gallery_from_one_set_is_searched_with_another(run, strangers):
    shutil.copytree(strangers, "blue", ignore=shutil.ignore_patterns("[2-4].png", "palm12"))
    shutil.copytree(strangers, "red", ignore=shutil.ignore_patterns("[01].png"))
    run("evaluate", "recogniser=bocv", "data=red", "gallery=blue", "protocol=identification", "out=e")
    found = metrics_of("e")["datasets"]["red"]
    assert (found["probes"], found["enrolled_palms"], found["rank1"]) == (36, 11, 1)
    assert Path("e/cmc.png").is_file()


def test_any_callable_is_scored_as_the_command_scores_its_embeddings(run, strangers):
    def model(images):
        return (images[:, 0, ::16, ::16] - 0.5).flatten(1).numpy()

    paths = sorted(strangers.glob("*/*.png"))
    pixels = np.stack([diffpalm.data.images.read_image(path, 64, 1) for path in paths])
    np.savez("own.npz", embeddings=model(torch.from_numpy(pixels) / 255), labels=[p.parent.name for p in paths])
    run("evaluate", "embeddings=own.npz", "out=e")
    found = diffpalm.evaluate_model(model, strangers, size=64, batch_size=7)
    assert found["mean"]["eer"] == pytest.approx(metrics_of("e")["mean"]["eer"], abs=1e-6) and found["mean"]["eer"] > 0

    network = torch.nn.Sequential(torch.nn.Dropout(1.0), torch.nn.Flatten())  # all zeros, unless it is put in eval mode
    assert diffpalm.evaluate_model(network, strangers, size=16, split="test")["datasets"] and network.training
    with pytest.raises(diffpalm.InputError, match=r"must return \(60, D\)"):
        diffpalm.evaluate_model(lambda images: images, strangers)
