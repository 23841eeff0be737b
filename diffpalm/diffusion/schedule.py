"""The linear noise schedule (Eq. 5). Times are the integers 0..T-1, and CLEAN stands for the image itself."""

import functools

import torch
from torch import Tensor

from diffpalm.diffusion.config import T

CLEAN = -1

# The final 1 is what index CLEAN reads.
ALPHA_BAR = torch.cat([torch.cumprod(1 - torch.linspace(1e-4, 0.02, T, dtype=torch.float64), 0), torch.ones(1)])


def alpha_bar(t: Tensor | int) -> Tensor:
    """ᾱ in float64, shaped to broadcast over (B, C, H, W). It is on the CPU unless `t` is on a CUDA device."""
    t = t if isinstance(t, Tensor) and t.is_cuda else torch.as_tensor(t).cpu()
    return _table_on(t.device)[t].view(-1, 1, 1, 1)


@functools.cache
def _table_on(device: torch.device) -> Tensor:
    return ALPHA_BAR.to(device)


def alpha_and_sigma(t: Tensor | int, like: Tensor) -> tuple[Tensor, Tensor]:
    """The scales in x_t = alpha_t·x_0 + sigma_t·ε."""
    return alpha_bar(t).sqrt().to(like), (1 - alpha_bar(t)).sqrt().to(like)


def posterior_mean(clean: Tensor, noisy: Tensor, t: Tensor | int, s: Tensor | int) -> Tensor:
    """The mean of q(x_s | x_t, x_0) for s < t. With s = t - 1 this is Eq. 7 without its noise."""
    at_t, at_s = alpha_bar(t), alpha_bar(s)
    clean_weight = at_s.sqrt() * (1 - at_t / at_s) / (1 - at_t)
    noisy_weight = (at_t / at_s).sqrt() * (1 - at_s) / (1 - at_t)
    return clean_weight.to(clean) * clean + noisy_weight.to(noisy) * noisy


def step_variance(t: Tensor | int, s: Tensor | int, power: Tensor | float = 0.0) -> Tensor:
    """Var(x_s | x_t) when x_0 is Gaussian with variance `power`: 0 gives DDPM's β̃, and 1 gives its β."""
    at_t, at_s = alpha_bar(t), alpha_bar(s)
    return (1 - at_t / at_s) * (at_s * power + 1 - at_s) / (at_t * power + 1 - at_t)


def learned_log_variance(blend: Tensor, t: Tensor | int, s: Tensor | int) -> Tensor:
    """Nichol and Dhariwal's interpolation: `blend` = -1 gives log β̃, and +1 gives log β."""
    low = step_variance(t, s)
    low = torch.where(low > 0, low, step_variance(1, 0))  # β̃ is 0 on the last step
    share = (blend + 1) / 2
    return share * step_variance(t, s, 1.0).log().to(blend) + (1 - share) * low.log().to(blend)


def sampling_times(steps: int, spacing: float) -> list[int]:
    """`steps` distinct times from T-1 downwards, at (T-1)·u^spacing: most go where fine detail forms."""
    return [max(int((T - 1) * (k / steps) ** spacing), k - 1) for k in range(steps, 0, -1)]
