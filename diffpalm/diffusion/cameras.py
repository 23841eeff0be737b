"""A generator for colour, and for several cameras at once.

Skin tone and exposure are a few numbers that would take most of the power, and that a zero-mean model gets wrong:
to it the opposite hue is as likely. So the network learns standardised images, and what was taken out is drawn back
from a Gaussian that was fitted to each camera. A look is the camera's index, then that tone: the log of each
channel's mean, the log contrast, how each channel follows the luminance, and the log size of the colour that is left.
"""

import copy
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from diffpalm.diffusion.config import GeneratorSpec
from diffpalm.diffusion.generator import Denoiser, Prediction
from diffpalm.diffusion.noise import SharedNoise, Stream
from diffpalm.diffusion.preconditioners import LEAST_POWER, SpectralPrecond
from diffpalm.diffusion.spectrum import dct, idct
from diffpalm.pixels import to_grey

_CONTRAST = 0.25  # of a standardised image, so that the samplers' clamp lies at four deviations
_CHROMA, _LEAST_CHROMA = 0.05, 0.004  # the colour that is left, after and before; grey images have none
_BLACK = 0.02  # keeps the log of a dark channel finite
_PALMS_SPREAD = 0.85  # of the tones' deviation; the capture adds the rest, as exposure and white balance
_MEAN_FREQUENCIES = 8  # finer detail of the mean image would be that of single palms
_LOSS_SHARES = (0.8, 0.1, 0.1)  # luminance carries the palm


class CameraPrecond(SpectralPrecond):
    """The spectral preconditioner, with a mean image, a spectrum and an embedding for each camera."""

    mean: Tensor
    tone_mean: Tensor
    tone_factor: Tensor
    loss_weights: Tensor
    _looks: Tensor

    def __init__(self, spec: GeneratorSpec) -> None:
        super().__init__(spec)
        self.embeddings = nn.Parameter(torch.zeros(spec.cameras, self.unet.time_width))
        self.power = torch.ones(spec.cameras, *self.shape)
        self.register_buffer("mean", torch.zeros(spec.cameras, *self.shape))
        self.register_buffer("tone_mean", torch.zeros(spec.cameras, tones := 2 * spec.channels + 2))
        self.register_buffer("tone_factor", torch.zeros(spec.cameras, tones, tones))
        shares = torch.tensor(_LOSS_SHARES if spec.channels == 3 else (1.0,))
        self.register_buffer("loss_weights", (spec.channels * shares).sqrt().view(-1, 1, 1), persistent=False)

    @property
    def spectrum(self) -> Tensor:
        return self.power[self.cameras]

    def condition(self) -> Tensor:
        return self.embeddings.index_select(0, self.cameras)

    def precondition(self, network: Denoiser, noisy: Tensor, alpha_t: Tensor, sigma_t: Tensor) -> Prediction:
        mean = self.mean[self.cameras]
        return Prediction(mean + super().precondition(network, noisy - alpha_t * mean, alpha_t, sigma_t).clean)

    def weighted_error(self, v_error: Tensor, alpha_t: Tensor, sigma_t: Tensor) -> Tensor:
        error = super().weighted_error(v_error, alpha_t, sigma_t)
        return error * self.loss_weights

    def fit_statistics(self, batches: Iterable[Tensor], looks: Tensor, camera: int = 0) -> None:
        moments = torch.stack([torch.stack([x.mean(0), x.square().mean(0)]) for x in map(dct, batches)])
        first, second = moments.mean(0)
        mean = torch.zeros_like(first)
        mean[:, :_MEAN_FREQUENCIES, :_MEAN_FREQUENCIES] = first[:, :_MEAN_FREQUENCIES, :_MEAN_FREQUENCIES]
        self.mean[camera], self.power[camera] = idct(mean), (second - mean**2).clamp_min(LEAST_POWER)
        self.tone_mean[camera], self.tone_factor[camera] = gaussian_factor(looks[:, 1:])

    def normalise(self, images: Tensor) -> Tensor:
        return _standardised(images)[0]

    def looks_of(self, images: Tensor, cameras: Tensor | None = None) -> Tensor:
        """Without `cameras`, each image gets the one whose tones are nearest."""
        tones = _standardised(images)[1]
        cameras = torch.cdist(tones, self.tone_mean.to(tones)).argmin(1) if cameras is None else cameras
        return torch.cat([cameras.to(tones)[:, None], tones], dim=1)

    def draw_looks(self, noise: SharedNoise, cameras: Sequence[int] | None = None) -> Tensor:
        """Each identity has one of `cameras`, in turn, and a tone of its own."""
        choices = np.array(range(self.spec.cameras) if cameras is None else cameras)
        chosen = torch.from_numpy(choices[(np.array(noise.identities) - 1) % len(choices)])
        normal = _PALMS_SPREAD * clipped_normal(noise.beside(self.tone_mean.shape[1:], True, Stream.TONE))
        tones = self.tone_mean[chosen] + (self.tone_factor[chosen] @ normal[..., None])[..., 0]
        return torch.cat([chosen.to(tones)[:, None], tones], dim=1)

    def with_looks(self, looks: Tensor) -> Self:
        bound = copy.copy(self)
        bound._looks = looks
        return bound

    def enlarged(self, side: int) -> Self:
        larger = super().enlarged(side)
        larger.mean = F.pad(self.mean, [(side - self.spec.size) // 2] * 4, mode="replicate")
        return larger

    def restore(self, samples: Tensor) -> Tensor:
        channels, grey = self.spec.channels, to_grey(samples)
        means, contrast, slopes, chroma = self._looks[:, 1:, None, None].split([channels, 1, channels, 1], dim=1)
        varying = contrast.exp() * slopes * grey / _CONTRAST + chroma.exp() * (samples - grey) / _CHROMA
        return varying + 2 * (means.exp() - _BLACK) - 1  # highlights may pass 1, for the capture to meter

    @property
    def cameras(self) -> Tensor:
        return self._looks[:, 0].long()


def _standardised(images: Tensor) -> tuple[Tensor, Tensor]:
    """The images, and their tones. Creases are darker and redder together, so that much colour counts as luminance."""
    centred = images - (means := images.mean((2, 3), keepdim=True))
    contrast = to_grey(centred).square().mean((1, 2, 3), keepdim=True).sqrt().clamp_min(1e-3)
    luminance = to_grey(centred) / contrast
    slopes = (centred * luminance).mean((2, 3), keepdim=True) / contrast
    rest = centred - slopes * contrast * luminance
    chroma = rest.var((1, 2, 3), keepdim=True).clamp_min(_LEAST_CHROMA**2).sqrt()
    tones = torch.cat([(means / 2 + 0.5 + _BLACK).log(), contrast.log(), slopes, chroma.log()], dim=1)
    return _CONTRAST * luminance + _CHROMA * rest / chroma, tones.flatten(1)


def gaussian_factor(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The mean of (N, D), and the matrix that gives standard normal draws their covariance, which may be singular."""
    rows = rows.cpu().double()
    variances, axes = torch.linalg.eigh(torch.cov(rows.T, correction=0))
    return rows.mean(0), axes * variances.clamp_min(0).sqrt()


def clipped_normal(normal: Tensor) -> Tensor:
    """Real tones and styles lie on a curve, and a Gaussian's tails leave it."""
    return normal.clamp(-2, 2)
