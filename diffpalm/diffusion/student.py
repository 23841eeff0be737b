"""A generator that can also make a palm in one pass, by a student that began as a copy of its denoiser.

The student is trained against a critic (adversarial post-training; Lin et al., 2025), so it draws wrinkles where a
few denoising steps would average them away. Its style says how one photo came out: the log contrast over the mean,
the log power in four octaves of detail, and how closely the image follows its crease map.
"""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from diffpalm.diffusion.cameras import CameraPrecond, clipped_normal, gaussian_factor
from diffpalm.diffusion.config import GeneratorSpec
from diffpalm.diffusion.generator import Generator
from diffpalm.diffusion.noise import SharedNoise, Stream
from diffpalm.diffusion.preconditioners import EpsilonPrecond, SpectralPrecond, VPrecond
from diffpalm.diffusion.spectrum import dct, idct
from diffpalm.diffusion.unet import UNet
from diffpalm.pixels import to_grey

STYLES = 6
_TIME = 150  # where the denoiser draws lines and leaves shading alone, so the student starts from there
_SKIP, _GAIN = 0.6, 0.8  # of the noise and of the student's output; their squares sum to 1
_OCTAVES = (1 / 16, 1 / 8, 1 / 4, 1 / 2)  # their lower ends, as shares of the highest frequency


class DistilledGenerator(CameraPrecond):
    style_mean: Tensor
    style_factor: Tensor

    def __init__(self, spec: GeneratorSpec) -> None:
        super().__init__(spec)
        self.student = UNet(spec.model, spec.channels + 1, spec.channels)
        self.student_embeddings = nn.Parameter(torch.zeros_like(self.embeddings))
        self.style_embeddings = nn.Parameter(torch.zeros(STYLES, self.student.time_width))
        self.register_buffer("style_mean", torch.zeros(spec.cameras, STYLES))
        self.register_buffer("style_factor", torch.eye(STYLES).repeat(spec.cameras, 1, 1))

    @classmethod
    def from_teacher(cls, teacher: Generator, spec: GeneratorSpec) -> "DistilledGenerator":
        """A teacher that has a student already keeps it."""
        generator = cls(spec)
        generator.student.load_state_dict(teacher.unet.state_dict())
        generator.student_embeddings.data.copy_(teacher.get_parameter("embeddings"))
        generator.load_state_dict(teacher.state_dict(), strict=False)
        return generator

    def for_cameras(self, count: int) -> "DistilledGenerator":
        """Our networks, for other cameras. Measure those, and then let it `take_after` us."""
        other = DistilledGenerator(replace(self.spec, cameras=count))
        other.unet, other.student, other.style_embeddings = self.unet, self.student, self.style_embeddings
        return other

    @torch.no_grad()
    def take_after(self, source: "DistilledGenerator") -> None:
        """Give each camera the embeddings of the source's whose spectrum is nearest, grey or colour included."""
        ours, theirs = (F.adaptive_avg_pool2d(each.power.cpu().log(), 8).flatten(1) for each in (self, source))
        nearest = torch.cdist(ours, theirs).argmin(1)
        self.embeddings.copy_(source.embeddings[nearest])
        self.student_embeddings.copy_(source.student_embeddings[nearest])

    def heavy_parts(self) -> list[nn.Module]:
        return [self.unet, self.student]

    def render(self, latent: Tensor, creases: Tensor, styles: Tensor) -> Tensor:
        """From white noise in the DCT's basis (B, C, H, W), crease maps (B, 1, H, W) and styles in deviations."""
        condition = self.student_embeddings.index_select(0, self.cameras) + styles @ self.style_embeddings
        output = self.student(torch.cat([idct(latent), creases], 1), torch.full_like(styles[:, 0], _TIME), condition)
        return self.mean[self.cameras] + idct(self.spectrum.sqrt() * (_SKIP * latent - _GAIN * dct(output)))

    def fit_styles(self, images: Tensor, creases: Tensor, camera: int) -> None:
        tones = self.looks_of(images)[:, 1:]
        contrast = tones[:, self.spec.channels] - tones[:, : self.spec.channels].mean(1)
        styles = torch.cat([contrast[:, None], measure_styles(self.normalise(images), creases)], dim=1)
        self.style_mean[camera], self.style_factor[camera] = gaussian_factor(styles)

    def styles_from(self, normal: Tensor) -> Tensor:
        """Standard normal draws (B, STYLES) to styles, each number in its own deviations from its camera's mean."""
        return (self.style_factor[self.cameras] @ clipped_normal(normal)[..., None])[..., 0] / self._style_deviation

    def draw_styles(self, noise: SharedNoise, private_share: float) -> Tensor:
        palm, sample = (noise.beside((STYLES,), shared, Stream.STYLE) for shared in (True, False))
        return self.styles_from((1 - private_share) ** 0.5 * palm + private_share**0.5 * sample)

    def style_error(self, images: Tensor, creases: Tensor, styles: Tensor) -> Tensor:
        """(B, STYLES - 1) in deviations, of standardised images. Their contrast is `looks_in_style`'s to set."""
        measured = measure_styles(images, creases) - self.style_mean[self.cameras, 1:]
        return measured / self._style_deviation[:, 1:] - styles[:, 1:]

    def looks_in_style(self, styles: Tensor) -> Tensor:
        """Contrast goes with the style, since strong shading leaves less of it to the detail."""
        looks, channels = self._looks.clone(), self.spec.channels
        contrast = self.style_mean[self.cameras, 0] + styles[:, 0] * self._style_deviation[:, 0]
        looks[:, 1 + channels] = contrast + looks[:, 1 : 1 + channels].mean(1)
        return looks

    @property
    def _style_deviation(self) -> Tensor:
        return self.style_factor[self.cameras].norm(dim=-1).clamp_min(0.02)


def measure_styles(standardised: Tensor, creases: Tensor) -> Tensor:
    """(B, STYLES - 1): all but the contrast."""
    image, drawn = dct(to_grey(standardised)), dct(creases)
    bands = _octaves(image)
    powers = [((image * band).square().mean((1, 2, 3)) + 1e-8).log() for band in bands]
    lines = bands[1] | bands[2]
    depth = F.cosine_similarity((image * lines).flatten(1), (drawn * lines).flatten(1))
    return torch.stack([*powers, depth], dim=1)


def strangers_likeness(canvases: Tensor, cameras: Tensor) -> Tensor:
    """The mean square of the positive correlation between one camera's palms, in each octave of detail.

    A critic of patches is content with one good texture, which the student would then paint on every identity.
    """
    spectra = dct(to_grey(canvases))
    details = F.normalize(torch.stack([spectra * band for band in _octaves(spectra)]).flatten(2), dim=2)
    pairs = (cameras[:, None] == cameras).triu(1)
    return ((details @ details.mT).relu().square().mean(0) * pairs).sum() / pairs.sum().clamp_min(1)


def _octaves(spectra: Tensor) -> list[Tensor]:
    frequencies = torch.arange(spectra.shape[-1], device=spectra.device) / spectra.shape[-1]
    radius = torch.hypot(frequencies[:, None], frequencies)
    return [(low <= radius) & (radius < 2 * low) for low in _OCTAVES]


def build_generator(spec: GeneratorSpec) -> Generator:
    spectral = DistilledGenerator if spec.distilled else CameraPrecond if spec.cameras else SpectralPrecond
    return (spectral if spec.model.spectral else {"v": VPrecond, "eps": EpsilonPrecond}[spec.prediction])(spec)
