"""The training objective (Eq. 6)."""

from typing import NamedTuple

from torch import Tensor

from diffpalm.diffusion.generator import Generator
from diffpalm.diffusion.schedule import alpha_and_sigma, learned_log_variance, posterior_mean, step_variance


class DiffusionLoss(NamedTuple):
    loss: Tensor
    estimate: Tensor  # of the clean images


def diffusion_loss(generator: Generator, clean: Tensor, creases: Tensor, t: Tensor, epsilon: Tensor) -> DiffusionLoss:
    """The mean squared error of ε or of v, plus the variational term where the variance is learned."""
    alpha_t, sigma_t = alpha_and_sigma(t, clean)
    noisy = alpha_t * clean + sigma_t * epsilon
    estimate, blend = generator(noisy, t, creases)
    loss = generator.weighted_error((estimate - clean) / sigma_t, alpha_t, sigma_t).square().mean()
    if blend is not None:
        loss = loss + _variance_loss(clean, estimate.detach(), blend, noisy, t)
    return DiffusionLoss(loss, estimate)


def _variance_loss(clean: Tensor, estimate: Tensor, blend: Tensor, noisy: Tensor, t: Tensor) -> Tensor:
    """KL from the true posterior to the model's step (Nichol and Dhariwal, 2021). Time 0 adds no noise."""
    log_variance = learned_log_variance(blend, t, t - 1)
    true_variance = step_variance(t, t - 1).to(clean)
    gap = posterior_mean(clean, noisy, t, t - 1) - posterior_mean(estimate, noisy, t, t - 1)
    kl = 0.5 * (log_variance - true_variance.clamp_min(1e-20).log() - 1 + (true_variance + gap**2) / log_variance.exp())
    return (kl * (true_variance > 0)).mean()
