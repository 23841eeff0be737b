import numpy as np
import pytest
import scipy.fft
import torch
from omegaconf import OmegaConf

from diffpalm.composer import CONFIGS
from diffpalm.config import typed_config
from diffpalm.diffusion.augmentation import stretch, zoom_and_mirror
from diffpalm.diffusion.config import GeneratorSpec, UNetConfig
from diffpalm.diffusion.losses import diffusion_loss
from diffpalm.diffusion.spectrum import dct, idct
from diffpalm.diffusion.student import build_generator

KEPT = torch.cumprod(1 - torch.linspace(1e-4, 0.02, 1000, dtype=torch.float64), 0).float()


def untrained(prediction, learned_variance=False, spectral=False):
    """Its network outputs zeros."""
    return build_generator(
        GeneratorSpec(UNetConfig([32], 1, 2, [], learned_variance, spectral, 0.0), 16, 3, prediction)
    )


@pytest.fixture
def batch():
    torch.manual_seed(0)
    return (
        torch.rand(4, 3, 16, 16),
        torch.ones(4, 1, 16, 16),
        torch.tensor([0, 40, 500, 999]),
        torch.randn(4, 3, 16, 16),
    )


def test_the_dct_is_scipys_and_inverts():
    x = torch.randn(2, 3, 8, 12, generator=torch.Generator().manual_seed(0))
    np.testing.assert_allclose(dct(x), scipy.fft.dctn(x.numpy(), axes=(1, 2, 3), norm="ortho"), atol=1e-5)
    torch.testing.assert_close(idct(dct(x)), x)


def test_the_losses_are_the_squared_errors_of_epsilon_and_v(batch):
    clean, _, t, epsilon = batch
    kept = KEPT[t].view(-1, 1, 1, 1)
    v = kept.sqrt() * epsilon - (1 - kept).sqrt() * clean
    assert diffusion_loss(untrained("eps"), *batch).loss.item() == pytest.approx(
        epsilon.square().mean().item(), rel=1e-3
    )
    assert diffusion_loss(untrained("v"), *batch).loss.item() == pytest.approx(v.square().mean().item(), rel=1e-3)
    assert diffusion_loss(untrained("v", spectral=True), *batch).loss.item() == pytest.approx(
        v.square().mean().item(), rel=1e-3
    )


def test_the_spectral_loss_is_one_on_gaussian_data_at_every_time():
    torch.manual_seed(0)
    generator = untrained("v", spectral=True)
    generator.power.copy_(10 ** (4 * torch.rand(3, 16, 16) - 3))
    clean = idct(generator.power.sqrt() * torch.randn(32, 3, 16, 16))
    for t in (0, 100, 999):
        loss = diffusion_loss(
            generator, clean, torch.ones(32, 1, 16, 16), torch.full((32,), t), torch.randn_like(clean)
        )
        assert loss.loss.item() == pytest.approx(1, abs=0.04)


def test_the_variance_term_trains_only_the_variance(batch):
    gradients = []
    for learned_variance in (False, True):
        generator = untrained("eps", learned_variance)
        diffusion_loss(generator, *batch).loss.backward()
        gradients.append(generator.unet.out[2].bias.grad)
    torch.testing.assert_close(gradients[1][:12], gradients[0])
    assert (gradients[1][12:] < 0).all()  # a network that knows nothing should widen its steps


@pytest.mark.parametrize("preset", ["tiny", "small", "paper", "official"])
@pytest.mark.parametrize("channels", [1, 3])
def test_every_preset_trains_on_grey_and_colour(preset, channels):
    model = typed_config(UNetConfig, OmegaConf.load(CONFIGS / "model" / f"{preset}.yaml"))
    generator, images = build_generator(GeneratorSpec(model, 32, channels, "v")), torch.rand(2, channels, 32, 32)
    diffusion_loss(
        generator, images, torch.ones(2, 1, 32, 32), torch.tensor([0, 700]), torch.randn_like(images)
    ).loss.backward()
    assert all(weight.grad.isfinite().all() for weight in generator.parameters())


def test_augmentation_stretches_crops_and_mirrors():
    images = stretch(torch.rand(2, 3, 16, 16))
    assert images.amin((1, 2, 3)).tolist() == [-1, -1]
    assert images.amax((1, 2, 3)).tolist() == [1, 1]
    draws = torch.tensor([[0.5, 0.9, 0, 0], [0.5, 0.1, 0, 0]])
    same, mirrored = zoom_and_mirror(images, draws, [1, 1], mirror=True)
    torch.testing.assert_close(same, images[0])
    torch.testing.assert_close(mirrored, images[1].flip(-1))
    enlarged = torch.nn.functional.interpolate(images, scale_factor=2, mode="bicubic").clamp(-1, 1)
    torch.testing.assert_close(zoom_and_mirror(images, draws, [2, 2], mirror=False), enlarged[..., :16, :16])
