"""The training objective (Eq. 6)."""

from typing import NamedTuple

from torch import Tensor

from diffpalm.diffusion.generator import Generator
from diffpalm.diffusion.schedule import learned_log_variance, posterior_mean, signal_and_noise, step_variance
from diffpalm.diffusion.spectrum import dct


class Denoised(NamedTuple):
    loss: Tensor
    estimate: Tensor  # of the clean images


def denoise(generator: Generator, clean: Tensor, creases: Tensor, t: Tensor, epsilon: Tensor) -> Denoised:
    """The mean squared error of ε or of v, plus the variational term where the variance is learned."""
    signal, noise = signal_and_noise(t, clean)
    noisy = signal * clean + noise * epsilon
    estimate, blend = generator(noisy, t, creases)
    v_error = (estimate - clean) / noise
    if generator.power is not None:
        # Every frequency counts alike. Otherwise a few shading terms swamp the gradient.
        v_error = dct(v_error) * (signal**2 + noise**2 / generator.power).sqrt()
    loss = (v_error if generator.spec.prediction == "v" else signal * v_error).square().mean()
    if blend is not None:
        loss = loss + _variance_loss(clean, estimate.detach(), blend, noisy, t)
    return Denoised(loss, estimate)


def _variance_loss(clean: Tensor, estimate: Tensor, blend: Tensor, noisy: Tensor, t: Tensor) -> Tensor:
    """KL from the true posterior to the model's step (Nichol and Dhariwal, 2021). Time 0 adds no noise."""
    log_variance = learned_log_variance(blend, t, t - 1)
    true_variance = step_variance(t, t - 1).to(clean)
    gap = posterior_mean(clean, noisy, t, t - 1) - posterior_mean(estimate, noisy, t, t - 1)
    kl = 0.5 * (log_variance - true_variance.clamp_min(1e-20).log() - 1 + (true_variance + gap**2) / log_variance.exp())
    return (kl * (true_variance > 0)).mean()
