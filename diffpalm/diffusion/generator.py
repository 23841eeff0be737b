"""The crease-conditioned denoiser (§3.2): a U-Net, and the meaning of what it predicts."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from diffpalm.diffusion.config import GeneratorSpec
from diffpalm.diffusion.schedule import signal_and_noise
from diffpalm.diffusion.spectrum import dct, idct
from diffpalm.diffusion.unet import UNet

# Crease maps are +1 on skin and -1 on creases, so 0 is free to mean "no map".
NO_CREASES = 0.0


class Prediction(NamedTuple):
    clean: Tensor
    variance_blend: Tensor | None = None  # see schedule.learned_log_variance


class Generator(nn.Module):
    power: Tensor | None

    def __init__(self, spec: GeneratorSpec) -> None:
        super().__init__()
        self.spec = spec
        self.unet = UNet(spec.model, spec.channels + 1, spec.channels * (2 if spec.model.learned_variance else 1))
        self.register_buffer("power", torch.ones(self.shape) if spec.model.spectral else None)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.spec.channels, self.spec.size, self.spec.size

    def forward(self, noisy: Tensor, t: Tensor, creases: Tensor) -> Prediction:
        """Estimate x_0 from x_t (B, C, H, W), times (B,) and crease maps (B, 1, H, W)."""

        def network(x: Tensor) -> Tensor:
            return self.unet(torch.cat([x, creases], dim=1), t.to(x.device))

        signal, noise = signal_and_noise(t, noisy)
        if self.power is not None:
            return Prediction(_wiener_denoise(network, noisy, signal, noise, self.power))
        output, *blend = network(noisy).split(self.spec.channels, dim=1)
        clean = signal * noisy - noise * output if self.spec.prediction == "v" else (noisy - noise * output) / signal
        return Prediction(clean, *blend)


def _wiener_denoise(
    network: Callable[[Tensor], Tensor], noisy: Tensor, signal: Tensor, noise: Tensor, power: Tensor
) -> Tensor:
    """Karras et al.'s preconditioning, frequency by frequency. With `power` = 1 it is v-prediction.

    Shading carries a million times the power of wrinkles. Here the network sees both at unit variance, and
    learns only what the best linear filter gets wrong.
    """
    deviation = (signal**2 * power + noise**2).sqrt()
    whitened = dct(noisy) / deviation
    correction = dct(network(idct(whitened)))
    return idct((signal * power * whitened - noise * power.sqrt() * correction) / deviation)
