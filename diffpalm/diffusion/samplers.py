"""Samplers: plain functions from a denoiser, crease maps and a noise source to images in [-1, 1]."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from diffpalm.config import configured
from diffpalm.diffusion.generator import Generator
from diffpalm.diffusion.noise import SharedNoise
from diffpalm.diffusion.schedule import CLEAN, posterior_mean, sampling_times
from diffpalm.errors import require_range


@torch.no_grad()
def ancestral(
    generator: Generator, creases: Tensor, noise: SharedNoise, steps: int, spacing: float, grain: float
) -> Tensor:
    """DDPM sampling (Eq. 7 and 8) over `steps` of the T times. With steps = T and grain = 0 it is the paper's."""
    require_range("sampler.spacing", spacing, 1, 10)
    require_range("sampler.grain", grain, 0, 2)
    times = sampling_times(steps, spacing)
    x = noise.start()
    for t, s in zip(times, [*times[1:], CLEAN], strict=True):
        clean, blend = generator(x, torch.full((len(x),), t), creases)
        x = posterior_mean(clean.clamp(-1, 1), x, t, s)
        if s != CLEAN:
            x += generator.step_noise(noise, t, s, blend, grain)
    return x


# A sampler takes (generator, creases, noise, steps), then the keys of its file in configs/sampler/.
SAMPLERS: dict[str, Callable[..., Tensor]] = {"ancestral": ancestral}


def build_sampler(options: Mapping[str, Any], steps: int) -> Callable[[Generator, Tensor, SharedNoise], Tensor]:
    return configured("sampler", SAMPLERS, options, steps=steps)
