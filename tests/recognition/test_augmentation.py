import pytest
import torch
from torchvision.transforms.v2 import functional as reference

from diffpalm.recognition.augmentation import augment, draws_needed
from diffpalm.recognition.config import AugmentConfig
from diffpalm.recognition.orientation import orient_each
from diffpalm.recognition.randaugment import OPS

NONE = {
    "mirror": False,
    "turn": 0,
    "shift": 0,
    "scale": 0,
    "warp": 0,
    "light": 0,
    "blur": 0,
    "noise": 0,
    "damage": 0,
    "rand_ops": 0,
    "rand_magnitude": 4,
}


@pytest.fixture
def images():
    return torch.randint(256, (8, 3, 33, 33), generator=torch.Generator().manual_seed(0)) / 255


def test_there_are_eight_distinct_orientations(images):
    views = orient_each(images[:1].expand(8, -1, -1, -1), torch.arange(8))
    assert torch.equal(views[0], images[0])
    assert torch.equal(views[1], images[0].flip(-1))
    assert len(views.unique(dim=0)) == 8


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, lambda x: x),
        ({"turn": 90}, lambda x: x.rot90(1, (2, 3))),
        ({"shift": 0.125}, lambda x: x.roll((-4, -4), (2, 3))),
        ({"warp": 0.125}, lambda x: x.roll((-4, -4), (2, 3))),
    ],
)
def test_the_largest_draw_moves_by_the_stated_amount(images, change, expected):
    config = AugmentConfig(**NONE | change)
    moved = augment(images, torch.ones(8, draws_needed(config)), config)
    torch.testing.assert_close(moved[..., :28, :28], expected(images)[..., :28, :28], atol=1e-4, rtol=0)


def test_mirror_flips_half_of_the_images(images):
    config, many = AugmentConfig(**NONE | {"mirror": True}), images[:1].expand(400, -1, -1, -1)
    changed = augment(many, torch.rand(400, draws_needed(config), generator=torch.Generator().manual_seed(0)), config)
    flipped, kept = ((changed == each).flatten(1).all(1).sum() for each in (many.flip(-1), many))
    assert flipped + kept == 400 and 170 < flipped < 230


def test_each_image_follows_its_own_draws(images):
    config = AugmentConfig(False, 5, 0.05, 0.05, 0.02, 0.3, 1, 0, 0, 4, 30)
    draws = torch.rand(8, draws_needed(config), generator=torch.Generator().manual_seed(1))
    whole = augment(2 * images - 1, draws, config)
    assert (whole[3:5] - augment(2 * images[3:5] - 1, draws[3:5], config)).abs().mean() < 1e-3
    assert (whole - (2 * images - 1)).abs().mean() > 0.1


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("shear", lambda x: reference.affine(x, 0, [0, 0], 1, [8.5308, 0], center=[0, 0])),  # atan(0.15)
        ("translate", lambda x: reference.affine(x, 0, [7, 0], 1, [0, 0])),
        ("rotate", lambda x: reference.rotate(x, 15)),
        ("brightness", lambda x: reference.adjust_brightness(x, 1.45)),
        ("colour", lambda x: reference.adjust_saturation(x, 1.45)),
        ("contrast", lambda x: reference.adjust_contrast(x, 1.45)),
        ("sharpness", lambda x: reference.adjust_sharpness(x, 1.45)),
        ("posterize", lambda x: reference.posterize((255 * x).round().byte(), 6) / 255),
        ("solarize", lambda x: reference.solarize(x, 0.5)),
    ],
)
def test_randaugment_ops_match_torchvision_at_half_strength(images, name, expected):
    ours = OPS[name](images, torch.full((8, 1, 1, 1), 0.5))
    assert ((ours - expected(images)).abs() < 1e-4).float().mean() > 0.99
