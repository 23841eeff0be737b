import math

import numpy as np
import pytest
import torch
from omegaconf import OmegaConf

from diffpalm.artifacts.models import load_generator
from diffpalm.composer import CONFIGS
from diffpalm.config import typed_config
from diffpalm.diffusion.config import OFFICIAL_SPEC, UNetConfig
from diffpalm.diffusion.schedule import learned_log_variance, posterior_mean
from diffpalm.diffusion.student import build_generator
from diffpalm.diffusion.unet import Upsample


def test_upsampling_is_a_convolution_on_doubled_pixels():
    layer, maps = Upsample(3), torch.randn(2, 3, 5, 4)
    torch.testing.assert_close(layer(maps), layer.conv(maps.repeat_interleave(2, 2).repeat_interleave(2, 3)))


@pytest.fixture(scope="module")
def checkpoint(shared, tmp_path_factory):
    """The authors' tensors by name and shape, filled as their test vector was."""
    rng, tensors = np.random.RandomState(0), {}
    for line in (shared / "reference" / "official_unet_keys.tsv").read_text().splitlines():
        name, text = line.split("\t")
        shape = tuple(map(int, text.split("x")))
        z = rng.standard_normal(shape)
        value = z / math.sqrt(math.prod(shape[1:])) if len(shape) > 1 else name.endswith("weight") + 0.1 * z
        tensors[name] = torch.from_numpy(value).float()
    path = tmp_path_factory.mktemp("official") / "ema_0.9999.pt"
    torch.save(tensors, path)
    return path


def test_the_preset_is_the_released_network():
    assert typed_config(UNetConfig, OmegaConf.load(CONFIGS / "model" / "official.yaml")) == OFFICIAL_SPEC.model
    assert sum(weight.numel() for weight in build_generator(OFFICIAL_SPEC).parameters()) == 21_719_814


@torch.no_grad()
def test_the_released_checkpoint_gives_the_authors_output_and_step(checkpoint, shared):
    vector = {name: torch.from_numpy(a) for name, a in np.load(shared / "reference" / "official_unet_io.npz").items()}
    x, creases, t = vector["x"], vector["crease"], vector["t"]
    generator = load_generator(str(checkpoint)).network
    clean, blend = generator(x, t, creases)
    ours = {
        "output": generator.unet(torch.cat([x, creases], dim=1), t),
        "step_mean": posterior_mean(clean.clamp(-1, 1), x, t, t - 1),
        "step_log_variance": learned_log_variance(blend, t, t - 1),
    }
    for name, value in ours.items():
        torch.testing.assert_close(value, vector[name], atol=1e-4, rtol=0)


def test_generate_takes_the_released_checkpoint(checkpoint, run, tmp_path):
    from PIL import Image

    run("generate", f"generator={checkpoint}", "ids=1", "samples=1", "steps=2", "share_start=true", "out=s")
    with Image.open(tmp_path / "s" / "images" / "0000001" / "0001.png") as image:
        assert (image.mode, image.size) == ("RGB", (128, 128))
