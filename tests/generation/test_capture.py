from dataclasses import replace

import numpy as np
import pytest
import torch

import diffpalm
from diffpalm.composer import load_config
from diffpalm.diffusion.config import Sharing
from diffpalm.diffusion.noise import SharedNoise
from diffpalm.generation.capture import POSE_DRAWS, Capture, canvas_side, metered
from diffpalm.generation.config import GenerateConfig, Variation

NOTHING = Variation(*[0.0] * 14)


def only(strength=1.0, **ranges):
    return Capture(replace(NOTHING, **ranges), strength, None, 0)


def noise(count, size=32):
    return SharedNoise(Sharing(0), 0, [1] * count, range(count), (3, size, size))


def skin(count, colour=(0.1, -0.1, -0.3), size=32):
    texture = 0.05 * torch.randn(1, 1, size, size, generator=torch.Generator().manual_seed(0))
    return (texture + torch.tensor(colour).view(3, 1, 1)).expand(count, -1, -1, -1)


def test_a_quarter_turn_of_the_pose_is_a_quarter_turn_of_the_image():
    normal, canvas = torch.zeros(1, POSE_DRAWS), torch.rand(1, 1, 40, 40)
    normal[0, 2] = 2
    turned = (capture := only(turn=45)).crop(canvas, capture.poses(normal), 32)
    torch.testing.assert_close(turned, canvas[..., 4:-4, 4:-4].rot90(1, (2, 3)), atol=1e-4, rtol=0)


@pytest.mark.parametrize("strength", [1, 2])
def test_shifts_have_the_stated_spread(strength):
    shifts = only(strength, shift=0.02).draw_poses(noise(4000))[..., 2, 2]
    assert shifts.std() == pytest.approx(0.02 * strength, rel=0.04)


def test_rough_crops_lie_up_to_a_quarter_apart_and_inside_the_canvas():
    shifts = only(3, rough=0.25).draw_poses(noise(4000))[..., 2, 2]
    assert (shifts != 0).float().mean() == pytest.approx(0.25, abs=0.02)
    assert shifts.max() - shifts.min() == pytest.approx(0.25)
    assert all(canvas_side(size, stride) >= 1.25 * size for size, stride in [(128, 16), (32, 4), (112, 16), (17, 1)])


def test_with_no_ranges_a_photo_is_its_palm():
    torch.testing.assert_close(only().photograph(skin(3), noise(3)), skin(3), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    "key", ["exposure", "shading", "white_balance", "line_depth", "relief", "blotches", "focus", "noise", "compression"]
)
def test_each_range_changes_the_photo(key):
    photos = only(**{key: 3 if key == "focus" else 0.5}).photograph(skin(16), noise(16))
    assert (photos - skin(16)).abs().amax((1, 2, 3)).max() > 0.01
    assert (photos[1:] - photos[:-1]).abs().max() > 0.01


def test_exposure_has_the_stated_spread_and_bright_skin_is_not_burnt_out():
    brightness = (only(exposure=0.1).photograph(skin(2000), noise(2000)) + 1).mean((1, 2, 3)).log()
    assert brightness.std() == pytest.approx(0.1, rel=0.06)
    bright = only(exposure=0.5).photograph(skin(200, (0.9, 0.9, 0.9)), noise(200))
    assert (bright == 1).float().mean((1, 2, 3)).max() < 0.25


def test_a_grey_camera_stays_grey():
    capture = Capture(load_config("generate", GenerateConfig).variation, 3, None, 0)
    photos = capture.photograph(skin(20, (0, 0, 0)), noise(20))
    assert (photos.amax(1) - photos.amin(1)).max() < 1e-5


def test_capture_alone_parts_samples_that_share_all_their_noise(generator):
    settings = {"K": 1000, "share_start": True, "precision": "float32"}
    gaps = []
    for capture in (0, 0.3, 2):
        images = diffpalm.load_generator(generator, capture=capture, **settings).generate(4, 2).float()
        gaps.append(float((images[:, 0] - images[:, 1]).abs().mean()))
    assert gaps[0] < 0.1 < gaps[1] < gaps[2]


def test_the_margin_continues_the_map(generator):
    synthesiser = diffpalm.load_generator(generator)._synthesiser
    plain, wide = synthesiser.crease_map(1).astype(int), synthesiser.crease_map(1, 40).astype(int)
    assert np.abs(wide[:, 4:-4, 4:-4] - plain).mean() < 1
    assert wide[:, :, [0, 1, -2, -1]].min() < 200


def test_metering_dims_skin_that_would_burn_out_and_leaves_the_rest_alone():
    plain, burnt = skin(1, size=128), skin(1, (1.4, 1.4, 1.4), 128)
    assert torch.equal(metered(plain), plain)
    assert (metered(skin(1, (1.3, 0.6, 0.4), 48))[:, 0] == 1).float().mean() < 0.2
    assert (metered(burnt) == 1).float().mean() < 0.25
    assert torch.corrcoef(torch.stack([metered(burnt).flatten(), burnt.flatten()]))[0, 1] > 0.95


def test_no_bundled_scanner_palm_has_a_burnt_out_patch():
    palms = diffpalm.load_generator(cameras=[3, 1], colour="grey").generate(16, 1)[:, 0]
    assert (palms == 255).float().mean((1, 2, 3)).max() < 0.02
