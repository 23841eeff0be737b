import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
import torch.nn.functional as F

import diffpalm
from diffpalm.artifacts.paths import ADAPTATION_FILE, RECOGNISER_FILE
from diffpalm.evaluation.adaptation import held_out_scores


def test_adapting_needs_no_labels_and_keeps_its_palms_private(run, refused, recogniser, many_palms, tmp_path):
    (tmp_path / "flat").mkdir()
    paths = sorted(many_palms.glob("*/*.png"))[:250]
    for number, path in enumerate(paths):
        shutil.copy(path, tmp_path / "flat" / f"x{number * 37 % 250:x}y.png")
    line = ["adapt", f"recogniser={recogniser}", "data=flat", "check_rois=false"]
    run(*line, "out=a")
    before, after = diffpalm.load_recogniser(recogniser), diffpalm.load_recogniser("a")
    assert after.embed(paths).mean(0).norm() < 0.5 * before.embed(paths).mean(0).norm()
    assert after._stored.training["calibration"]["palms"] == 50
    unseen = after.embed(sorted(set(many_palms.glob("*/0.png")) - set(paths)))
    assert (unseen @ unseen.T).triu(1).ge(after.threshold(1e-3)).sum() <= 1

    shared, original = (
        safetensors.torch.load_file(folder / RECOGNISER_FILE) for folder in (tmp_path / "a", recogniser)
    )
    torch.testing.assert_close(shared, original, atol=0, rtol=0)
    assert (tmp_path / "a" / ADAPTATION_FILE).stat().st_mode & 0o077 == 0
    assert "starts with PRIVATE" in refused("export", "recogniser=a", "out=a.onnx")
    assert "went into recogniser=a" in refused("evaluate", "recogniser=a", f"data={many_palms}", "check_rois=false")
    (tmp_path / "a" / ADAPTATION_FILE).unlink()
    with pytest.raises(diffpalm.InputError, match="was adapted"):
        diffpalm.load_recogniser("a")
    assert "adapt needs 30" in refused(*line, "most_images=30", "out=b")


def test_thresholds_come_from_palms_that_the_whitening_did_not_see():
    """Centring on 12 random vectors makes their mean cosine −1/11. That of vectors left out is positive."""
    embeddings = F.normalize(torch.randn(12, 2000, generator=torch.Generator().manual_seed(0)))
    scores = held_out_scores(embeddings, np.arange(12), 1)[np.triu_indices(12, 1)]
    assert scores.mean() == pytest.approx(1 / 9, abs=0.02)
