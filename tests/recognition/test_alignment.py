import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from diffpalm.artifacts.models import load_recogniser
from diffpalm.data.images import read_image
from diffpalm.pixels import to_neg1_pos1
from diffpalm.recognition.alignment import Aligner, composed, resample_window

IMAGES = torch.randn(2, 1, 32, 32, generator=torch.Generator().manual_seed(0))
COORDINATES = torch.stack(torch.meshgrid(*[(torch.arange(64) * 2 - 63) / 64] * 2, indexing="xy"))[None]


def test_a_window_has_a_centre_a_size_and_a_turn():
    def through(x, y, side=32, size=1, turn=0):
        return resample_window(IMAGES, torch.tensor([[x, y, math.log(size), turn]] * 2), side)

    torch.testing.assert_close(through(0, 0), IMAGES)
    torch.testing.assert_close(through(0.25, -0.125)[..., 2:, :28], IMAGES[..., :30, 4:])
    torch.testing.assert_close(through(0.5, 0.5, side=16, size=0.5), IMAGES[..., 16:, 16:])
    torch.testing.assert_close(through(0, 0, turn=math.pi / 2), IMAGES.rot90(1, (2, 3)), atol=1e-4, rtol=0)


def test_a_window_in_a_window_is_the_composed_one():
    outer, inner = torch.tensor([[0.1, -0.2, -0.6, 0.4]]), torch.tensor([[-0.2, 0.1, -0.7, -0.9]])
    twice = resample_window(resample_window(COORDINATES, outer, 64), inner, 64)
    torch.testing.assert_close(resample_window(COORDINATES, composed(outer, inner), 64), twice)


@pytest.mark.parametrize("turns", [False, True])
def test_a_mirrored_palm_gets_the_mirrored_pose(turns):
    aligner = Aligner(32, turns).eval()
    aligner.offset.data += 0.1
    torch.testing.assert_close(aligner(IMAGES.flip(-1)), aligner(IMAGES) * torch.tensor([-1, 1, 1, -1]))
    assert aligner(IMAGES)[:, 2:].any() == turns


@pytest.mark.parametrize("turns", [False, True])
def test_an_aligner_that_finds_the_true_pose_has_almost_no_loss(monkeypatch, turns):
    """Its thumbnails are ramps that hold their own coordinates, which an oracle reads back."""
    aligner, coordinates = Aligner(32, turns), COORDINATES.expand(40, -1, -1, -1)

    def oracle(views):
        places = torch.complex(*views.unbind(1))
        step = (places[:, 32, 36] - places[:, 32, 27]) * 32 / 9
        centre = -places[:, 31:33, 31:33].mean((1, 2)) / step
        return torch.stack([centre.real, centre.imag, -step.abs().log(), -step.angle()], dim=1)

    monkeypatch.setattr(torch, "randn_like", torch.zeros_like)
    aligner._thumbnails, aligner._locate = lambda _: coordinates, oracle
    assert aligner.loss(coordinates[:20], coordinates[20:]) < 1e-8
    aligner._locate = lambda views: torch.zeros(len(views), 4)
    assert aligner.loss(coordinates[:20], coordinates[20:]) > 0.05


@torch.no_grad()
def test_the_bundled_aligner_rescues_badly_cropped_real_palms(shared):
    paths = sorted((shared / "data" / "tongji" / "session1").glob("*.png"))[3000:4500:30]
    palms, recogniser = (
        to_neg1_pos1(np.stack([read_image(path, 128, 1) for path in paths])),
        load_recogniser("bundled").network,
    )
    shifted = resample_window(palms, torch.tensor([[0.12, 0.12, 0, 0]] * len(palms)), 128, padding="reflection")
    aligned = F.cosine_similarity(recogniser.embed(palms), recogniser.embed(shifted)).mean()
    recogniser.aligner = None
    assert aligned > 0.1 + F.cosine_similarity(recogniser.embed(palms), recogniser.embed(shifted)).mean()
