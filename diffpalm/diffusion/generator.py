"""The crease-conditioned denoiser (§3.2)."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from diffpalm.diffusion.augmentation import stretch
from diffpalm.diffusion.config import GeneratorSpec
from diffpalm.diffusion.noise import SharedNoise
from diffpalm.diffusion.schedule import alpha_and_sigma, learned_log_variance, step_variance
from diffpalm.diffusion.unet import UNet
from diffpalm.network import Network

# Crease maps are +1 on skin and -1 on creases, so 0 is free to mean "no map".
NO_CREASES = 0.0


type Denoiser = Callable[[Tensor], Sequence[Tensor]]  # its output, and any variance blend


class Prediction(NamedTuple):
    clean: Tensor
    variance_blend: Tensor | None = None  # see schedule.learned_log_variance


class Generator(Network):
    """The U-Net. Each subclass in preconditioners.py says what it sees and what its output means."""

    spec: GeneratorSpec

    def __init__(self, spec: GeneratorSpec) -> None:
        super().__init__()
        self.spec, self.shape = spec, (spec.channels, spec.size, spec.size)
        self.unet = UNet(spec.model, spec.channels + 1, spec.channels * (2 if spec.model.learned_variance else 1))

    def heavy_parts(self) -> list[nn.Module]:
        return [self.unet]

    def forward(self, noisy: Tensor, t: Tensor, creases: Tensor) -> Prediction:
        """Estimate x_0 from x_t (B, C, H, W), times (B,) and crease maps (B, 1, H, W)."""

        def network(x: Tensor) -> Sequence[Tensor]:
            output = self.unet(torch.cat([x, creases], dim=1), t.to(x.device), self.condition())
            return output.split(self.spec.channels, dim=1)

        return self.precondition(network, noisy, *alpha_and_sigma(t, noisy))

    def precondition(self, network: Denoiser, noisy: Tensor, alpha_t: Tensor, sigma_t: Tensor) -> Prediction:
        raise NotImplementedError

    def weighted_error(self, v_error: Tensor, alpha_t: Tensor, sigma_t: Tensor) -> Tensor:
        """The error whose square is the loss, from the error of v."""
        return v_error

    def fit_statistics(self, batches: Iterable[Tensor], looks: Tensor, camera: int = 0) -> None:
        """Measure what the preconditioner needs to know of one camera: its normalised images, and their looks."""

    def condition(self) -> Tensor | None:
        """What the U-Net is told besides the time and the creases."""
        return None

    def normalise(self, images: Tensor) -> Tensor:
        """Real images as it learns them."""
        return stretch(images) if self.spec.stretch else images

    # A look is a row of numbers: what `normalise` took from an image and `restore` puts back. cameras.py has them.

    def looks_of(self, images: Tensor, cameras: Tensor | None = None) -> Tensor:
        return images.new_zeros(len(images), 0)

    def draw_looks(self, noise: SharedNoise, cameras: Sequence[int] | None = None) -> Tensor:
        return torch.zeros(len(noise.identities), 0)

    def with_looks(self, looks: Tensor) -> Self:
        """The generator for a batch of these looks. It shares our weights."""
        return self

    def enlarged(self, side: int) -> Self:
        """The generator for a canvas that shows more skin at the same scale. It shares our weights."""
        larger = copy.copy(self)
        larger.shape, larger._buffers = (self.spec.channels, side, side), dict(self._buffers)
        return larger

    def restore(self, samples: Tensor) -> Tensor:
        return samples

    def step_noise(self, noise: SharedNoise, t: int, s: int, blend: Tensor | None, grain: float) -> Tensor:
        """What a sampler adds on its step from t down to s (Eq. 8)."""
        unit = noise.step(t, s)
        variance = step_variance(t, s).to(unit) if blend is None else learned_log_variance(blend, t, s).exp()
        return variance.sqrt() * unit
