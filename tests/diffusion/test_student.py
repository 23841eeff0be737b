import math

import pytest
import torch

from diffpalm.diffusion.config import GeneratorSpec, Sharing, T, UNetConfig
from diffpalm.diffusion.critic import critic_loss
from diffpalm.diffusion.noise import SharedNoise
from diffpalm.diffusion.samplers import ancestral
from diffpalm.diffusion.spectrum import dct, idct
from diffpalm.diffusion.student import build_generator, measure_styles

MODEL = UNetConfig([32], 1, 4, [], learned_variance=False, spectral=True, dropout=0.0)


def pair_correlation(values):
    first, second = values[0::2].flatten(), values[1::2].flatten()
    return float(first @ second / first.norm() / second.norm())


def paired_noise(sharing, pairs):
    return SharedNoise(sharing, 0, [i // 2 for i in range(2 * pairs)], [0, 1] * pairs, (1, 16, 16))


@pytest.mark.parametrize("sharing", [Sharing(0), Sharing(100), Sharing(300), Sharing(850, "first")])
def test_one_pass_shares_as_much_as_every_step_would(sharing):
    generator = build_generator(GeneratorSpec(MODEL, 16, 1, "v"))  # untrained, so exactly right for Gaussian images
    generator.unet.forward = lambda x, *_: torch.zeros_like(x[:, :1])
    generator.power.fill_(0.06)
    noise = paired_noise(sharing, 24)
    stepped = ancestral(generator, torch.zeros(48, 1, 16, 16), noise, 200, 1.0, 1.0)
    at_once = noise.at_once(generator.power)
    assert at_once.std() == pytest.approx(1, abs=0.03)
    assert pair_correlation(at_once) == pytest.approx(pair_correlation(stepped), abs=0.04)


def test_sharing_everything_leaves_nothing_private():
    latent = paired_noise(Sharing(T, share_start=True), 1).at_once(torch.logspace(-6, 4, 16))
    torch.testing.assert_close(latent[0], latent[1], atol=2e-3, rtol=0)


def test_a_canvas_has_the_same_power_at_each_wavelength():
    generator = build_generator(GeneratorSpec(MODEL, 64, 1, "v"))
    frequency = torch.arange(64) / 64
    generator.power.copy_((-8 * torch.hypot(frequency[:, None], frequency)).exp())
    canvas = generator.enlarged(80)
    assert generator.power.shape == (1, 64, 64)
    noise = torch.randn(200, 1, 80, 80, generator=torch.Generator().manual_seed(0))
    crops = idct(canvas.power.sqrt() * noise)[..., 8:-8, 8:-8]
    assert (dct(crops).square().mean(0) / generator.power)[:, 4:32, 4:32].mean() == pytest.approx(1, abs=0.1)


def test_styles_of_known_images():
    white = torch.randn(8, 1, 64, 64, generator=torch.Generator().manual_seed(0))
    styles = measure_styles(white, 3 * white + 1).mean(0)
    # A quarter ring from r to 2r covers 3πr²/4 of the DCT's square.
    assert styles[:4].tolist() == pytest.approx([math.log(0.75 * math.pi / n**2) for n in (16, 8, 4, 2)], abs=0.2)
    assert styles[4] == pytest.approx(1)
    assert measure_styles(white, white.flip(0))[:, 4].abs().max() < 0.15


def test_the_hinge_loss():
    ones = torch.ones(2, 3, 3)
    assert [float(critic_loss([a * ones], [-a * ones])) for a in (0, 0.5, 2)] == [2, 1, 0]


def test_sharing_nothing_works_for_a_grey_cameras_colours():
    assert paired_noise(Sharing(0), 4).at_once(torch.tensor(1e-8)).std() == pytest.approx(1, abs=0.1)
