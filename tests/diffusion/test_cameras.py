import pytest
import torch

import diffpalm
from diffpalm.diffusion.config import GeneratorSpec, Sharing, UNetConfig
from diffpalm.diffusion.noise import SharedNoise
from diffpalm.diffusion.student import build_generator, strangers_likeness
from diffpalm.training.initialisation import _carry_over


def generator(channels, cameras=0):
    torch.manual_seed(0)
    return build_generator(
        GeneratorSpec(UNetConfig([32], 1, 2, [], False, True, 0.0), 16, channels, "v", cameras=cameras)
    )


@pytest.mark.parametrize("channels", [1, 3])
def test_a_look_restores_what_standardising_took(channels):
    network = generator(channels, cameras=1)
    images = 0.3 * torch.rand(5, channels, 16, 16) + torch.rand(5, channels, 1, 1) - 0.7
    standard = network.normalise(images)
    torch.testing.assert_close(network.with_looks(network.looks_of(images)).restore(standard), images)
    torch.testing.assert_close(network.normalise(0.5 * images - 0.2), standard, atol=1e-5, rtol=0)


def test_the_mean_image_is_the_estimate_from_pure_noise():
    network = generator(1, cameras=2)
    ramp = torch.linspace(-0.5, 0.5, 16).expand(64, 1, 16, 16)
    for camera, sign in enumerate((1, -1)):
        network.fit_statistics([sign * ramp + 0.01 * torch.randn_like(ramp)], network.looks_of(ramp), camera)
    bound = network.with_looks(network.looks_of(ramp[:2], torch.tensor([1, 0])))
    estimate = bound(torch.randn(2, 1, 16, 16), torch.tensor([999, 999]), ramp[:2]).clean
    torch.testing.assert_close(estimate, torch.stack([-ramp[0], ramp[0]]), atol=0.02, rtol=0)


def test_a_palm_keeps_its_tone_in_any_batch():
    network = generator(3, cameras=2)
    network.tone_factor.copy_(torch.eye(8))

    def looks(identities, samples):
        return network.draw_looks(SharedNoise(Sharing(0), 3, identities, samples, network.shape))

    first, second = (looks(range(1, 401), [sample] * 400) for sample in (1, 2))
    assert torch.equal(first, second) and torch.equal(looks([7], [2])[0], second[6])
    assert first[:, 1:].std() == pytest.approx(0.85 * 0.959, abs=0.03)  # a normal clipped at 2 has that deviation


def test_likeness_is_the_squared_correlation_among_one_cameras_palms():
    own, common = torch.randn(2, 6, 1, 256, 256, generator=torch.Generator().manual_seed(0))
    cameras = torch.tensor([0, 0, 1, 1, 2, 2])
    assert strangers_likeness(own + common[0], cameras) == pytest.approx(0.5**2, abs=0.02)
    assert strangers_likeness(own + common[[0, 1] * 3], cameras) < 0.002
    assert strangers_likeness(own + common[0], torch.arange(6)) == 0


@pytest.mark.parametrize("camera", [1, 3, 4, 5])
def test_the_bundled_generator_paints_no_one_texture_on_every_palm(camera):
    palms = diffpalm.load_generator(capture=0, cameras=[camera]).generate(8, 1)[:, 0].float()
    assert strangers_likeness(palms, torch.zeros(8)) < 0.15**2


@torch.no_grad()
def test_a_grey_network_carries_over_to_colour():
    grey, colour = generator(1), generator(3)
    torch.nn.init.normal_(grey.unet.out[2].weight, std=0.1)
    _carry_over(grey, colour)
    noisy, creases, t = torch.randn(2, 1, 16, 16), torch.randn(2, 1, 16, 16), torch.tensor([10, 500])
    expected = grey(noisy, t, creases).clean.expand(-1, 3, -1, -1) / 3**0.5
    torch.testing.assert_close(
        colour(noisy.expand(-1, 3, -1, -1) / 3**0.5, t, creases).clean, expected, atol=1e-4, rtol=0
    )
