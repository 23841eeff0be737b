import numpy as np
import pytest
import torch
import torch.nn.functional as F

from diffpalm.artifacts.models import load_recogniser
from diffpalm.data.images import read_image
from diffpalm.pixels import to_neg1_pos1
from diffpalm.recognition.alignment import Aligner, resample_window
from diffpalm.training.recogniser_batches import mates_in_class

IMAGES = torch.randn(2, 1, 32, 32, generator=torch.Generator().manual_seed(0))


def test_a_window_has_a_centre_and_a_size():
    def through(x, y, side=32, size=1):
        return resample_window(IMAGES, torch.tensor([[x, y]] * 2).float(), side, size)

    torch.testing.assert_close(through(0, 0), IMAGES)
    torch.testing.assert_close(through(0.25, -0.125)[..., 2:, :28], IMAGES[..., :30, 4:])
    torch.testing.assert_close(through(0.5, 0.5, side=16, size=0.5), IMAGES[..., 16:, 16:])


def test_a_mirrored_palm_gets_the_mirrored_place():
    aligner = Aligner().eval()
    aligner.offset.data += 0.1
    torch.testing.assert_close(aligner(IMAGES.flip(-1)), aligner(IMAGES) * torch.tensor([-1, 1]))


def test_an_aligner_that_finds_the_true_place_has_almost_no_loss(monkeypatch):
    """Its thumbnails are ramps that hold their own coordinates, which an oracle reads back."""
    aligner, ramp = Aligner(), (torch.arange(64) * 2 - 63) / 64
    coordinates = torch.stack(torch.meshgrid(ramp, ramp, indexing="xy")).expand(40, -1, -1, -1)

    def oracle(views):
        size = (views[:, 0, 28, 37] - views[:, 0, 28, 18]) * 32 / 19
        return -views[..., 27:29, 27:29].mean((2, 3)) / size[:, None]

    monkeypatch.setattr(torch, "randn_like", torch.zeros_like)
    aligner._thumbnails, aligner._locate = lambda _: coordinates, oracle
    assert aligner.loss(coordinates[:20], coordinates[20:]) < 1e-8
    aligner._locate = lambda views: torch.zeros(len(views), 2)
    assert aligner.loss(coordinates[:20], coordinates[20:]) > 0.05


@pytest.mark.parametrize("seed", range(5))
def test_each_image_has_another_of_its_class_as_mate(seed):
    classes = np.random.default_rng(seed).integers(30, size=70)
    mates = mates_in_class(classes, seed)
    assert np.array_equal(classes[mates], classes) and len(set(mates)) == 70
    assert np.array_equal(mates == np.arange(70), np.bincount(classes)[classes] == 1)


@torch.no_grad()
def test_the_bundled_aligner_rescues_badly_cropped_real_palms(shared):
    paths = sorted((shared / "data" / "tongji" / "session1").glob("*.png"))[3000:4500:30]
    palms, recogniser = (
        to_neg1_pos1(np.stack([read_image(path, 128, 1) for path in paths])),
        load_recogniser("bundled").network,
    )
    shifted = resample_window(palms, torch.tensor([[0.12, 0.12]] * len(palms)), 128, padding="reflection")
    aligned = F.cosine_similarity(recogniser.embed(palms), recogniser.embed(shifted)).mean()
    recogniser.aligner = None
    assert aligned > 0.1 + F.cosine_similarity(recogniser.embed(palms), recogniser.embed(shifted)).mean()
