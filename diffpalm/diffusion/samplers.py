"""Samplers: plain functions from a denoiser, crease maps and a noise source to images in [-1, 1]."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from diffpalm.config import configured
from diffpalm.diffusion.generator import Generator
from diffpalm.diffusion.noise import SharedNoise
from diffpalm.diffusion.schedule import CLEAN, learned_log_variance, posterior_mean, sampling_times, step_variance
from diffpalm.diffusion.spectrum import dct, idct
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
        if s == CLEAN:
            break
        if generator.power is not None and grain:
            x += _grainy_noise(noise, t, s, generator.power, grain)
        else:
            variance = step_variance(t, s).to(x) if blend is None else learned_log_variance(blend, t, s).exp()
            x += variance.sqrt() * noise.step(t, s)
    return x


def _grainy_noise(noise: SharedNoise, t: int, s: int, power: Tensor, grain: float) -> Tensor:
    """A step's noise, plus `grain` of the doubt about x_0 that a Gaussian with this spectrum would leave.

    β̃ treats the estimate of x_0 as certain, and long steps then lose about half the variance of fine detail
    (Bao et al., Analytic-DPM, 2022). Each frequency is split between shared and private noise by its own variance.
    """
    power_on_cpu = power.cpu()

    def variance_from(time: int) -> Tensor:
        return step_variance(time, s).lerp(step_variance(time, s, power_on_cpu), grain).to(power)

    scaled = [
        (variance_from(high) - variance_from(low)).clamp_min(0).sqrt() * dct(z) for high, low, z in noise.pieces(t, s)
    ]
    return idct(torch.stack(scaled).sum(0))


# A sampler takes (generator, creases, noise, steps), then the keys of its file in configs/sampler/.
SAMPLERS: dict[str, Callable[..., Tensor]] = {"ancestral": ancestral}


def build_sampler(options: Mapping[str, Any], steps: int) -> Callable[[Generator, Tensor, SharedNoise], Tensor]:
    return configured("sampler", SAMPLERS, options, steps=steps)
