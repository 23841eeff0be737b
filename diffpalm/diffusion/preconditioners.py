"""Preconditioners. As in EDM (Karras et al., 2022), each wraps the U-Net and turns its output into an image."""

from collections.abc import Iterable
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from diffpalm.diffusion.config import GeneratorSpec
from diffpalm.diffusion.generator import Denoiser, Generator, Prediction
from diffpalm.diffusion.noise import SharedNoise
from diffpalm.diffusion.schedule import step_variance
from diffpalm.diffusion.spectrum import dct, idct

LEAST_POWER = 1e-8


class VPrecond(Generator):
    def precondition(self, network: Denoiser, noisy: Tensor, alpha_t: Tensor, sigma_t: Tensor) -> Prediction:
        v, *blend = network(noisy)
        return Prediction(alpha_t * noisy - sigma_t * v, *blend)


class EpsilonPrecond(Generator):
    def precondition(self, network: Denoiser, noisy: Tensor, alpha_t: Tensor, sigma_t: Tensor) -> Prediction:
        epsilon, *blend = network(noisy)
        return Prediction((noisy - sigma_t * epsilon) / alpha_t, *blend)

    def weighted_error(self, v_error: Tensor, alpha_t: Tensor, sigma_t: Tensor) -> Tensor:
        return alpha_t * v_error


class SpectralPrecond(Generator):
    """EDM's preconditioning, frequency by frequency. With `power` = 1 it is v-prediction.

    Shading carries a million times the power of wrinkles. Here the network sees both at unit variance, and
    learns only what the Wiener filter gets wrong.
    """

    power: Tensor

    def __init__(self, spec: GeneratorSpec) -> None:
        super().__init__(spec)
        self.register_buffer("power", torch.ones(self.shape))

    @property
    def spectrum(self) -> Tensor:
        """The variance of each DCT coefficient, to broadcast over a batch."""
        return self.power

    def enlarged(self, side: int) -> Self:
        larger = super().enlarged(side)
        if side != self.spec.size:  # an orthonormal DCT has the same variance at the same wavelength
            planes = F.interpolate(self.power.log().flatten(0, -3)[None], side, mode="bilinear", align_corners=True)
            larger.power = planes.exp().view(*self.power.shape[:-2], side, side)
        return larger

    def precondition(self, network: Denoiser, noisy: Tensor, alpha_t: Tensor, sigma_t: Tensor) -> Prediction:
        power = self.spectrum
        deviation = (alpha_t**2 * power + sigma_t**2).sqrt()
        whitened = dct(noisy) / deviation
        correction = sigma_t * power.sqrt() * dct(network(idct(whitened))[0])
        return Prediction(idct((alpha_t * power * whitened - correction) / deviation))

    def weighted_error(self, v_error: Tensor, alpha_t: Tensor, sigma_t: Tensor) -> Tensor:
        """Every frequency counts alike. Otherwise a few shading terms swamp the gradient."""
        return dct(v_error) * (alpha_t**2 + sigma_t**2 / self.spectrum).sqrt()

    def fit_statistics(self, batches: Iterable[Tensor], looks: Tensor, camera: int = 0) -> None:
        self.power.copy_(torch.stack([dct(batch).square().mean(0) for batch in batches]).mean(0).clamp_min(LEAST_POWER))

    def step_noise(self, noise: SharedNoise, t: int, s: int, blend: Tensor | None, grain: float) -> Tensor:
        """Adds `grain` of the doubt about x_0 that a Gaussian with this spectrum would leave.

        β̃ treats the estimate of x_0 as certain, and long steps then lose about half the variance of fine detail
        (Bao et al., Analytic-DPM, 2022). Each frequency is split between shared and private noise by its own variance.
        """
        if not grain:
            return super().step_noise(noise, t, s, blend, grain)
        power = self.spectrum.cpu()

        def variance(time: int) -> Tensor:
            return step_variance(time, s).lerp(step_variance(time, s, power), grain).to(self.power)

        scaled = [(variance(high) - variance(low)).clamp_min(0).sqrt() * dct(z) for high, low, z in noise.pieces(t, s)]
        return idct(torch.stack(scaled).sum(0))
