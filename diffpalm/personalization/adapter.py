"""One LoRA adapter on a frozen network, trained afresh for each identity."""

import math
import statistics
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from tqdm import trange

from diffpalm.diffusion.config import T
from diffpalm.errors import require
from diffpalm.extras import import_extra
from diffpalm.personalization.config import PersonalizeConfig
from diffpalm.personalization.family import Example, Family
from diffpalm.personalization.objectives import OBJECTIVES, booth_loss
from diffpalm.runtime.seeding import torch_stream

_DIVERGED = 1.5  # the identity term may cost some accuracy, but not this much


class Adapter:
    def __init__(self, network: nn.Module, targets: list[str], rank: int) -> None:
        peft = import_extra("peft", "personalize")
        config = peft.LoraConfig(r=rank, lora_alpha=rank, init_lora_weights="gaussian", target_modules=targets)
        peft.inject_adapter_in_model(config, network.requires_grad_(False))
        self._layers = [layer for layer in network.modules() if isinstance(layer, peft.tuners.lora.LoraLayer)]
        # Named as diffusers' load_lora_weights expects them.
        trained = ((name, weight) for name, weight in network.named_parameters() if weight.requires_grad)
        self.weights = {"unet." + name.replace(".default", ""): weight for name, weight in trained}
        for weight in self.weights.values():  # updates this small vanish in half precision
            weight.data = weight.data.float()

    def reset(self, seed: int) -> None:
        """To a new random start, at which the network is its base."""
        torch.manual_seed(seed)
        for layer in self._layers:
            layer.reset_lora_parameters("default", "gaussian")

    @torch.no_grad()
    def load(self, tensors: dict[str, Tensor]) -> None:
        for name, weight in self.weights.items():
            weight.copy_(tensors[name])

    def fit(
        self,
        family: Family,
        own: Sequence[Example],
        priors: Sequence[Example],
        config: PersonalizeConfig,
        seed: int,
        scaler: torch.amp.GradScaler,
    ) -> int:
        """Each step takes one image of the identity and one prior image. Returns how many had an identity term."""
        self.reset(seed)
        start = _probe(family, own[0], priors[0])
        weights = list(self.weights.values())
        optimiser = torch.optim.AdamW(weights, config.lr, weight_decay=config.weight_decay, fused=True)
        stream, recognised = torch_stream(seed), 0
        order = torch.randperm(len(priors), generator=stream).tolist()
        for step in trange(config.steps, desc="Fine-tuning", unit="step", leave=False, delay=30, mininterval=1):
            optimiser.param_groups[0]["lr"] = config.lr * (1 + math.cos(math.pi * step / config.steps)) / 2
            image, prior = own[step % len(own)], priors[order[step % len(priors)]]
            t = torch.randint(T, (2,), generator=stream)
            noise = torch.randn(2, *image.clean.shape, generator=stream).to(image.clean)
            loss = booth_loss(OBJECTIVES[config.objective], family, image, prior, t, noise)
            scaler.scale(loss.total).backward()
            scaler.unscale_(optimiser)
            norm = nn.utils.clip_grad_norm_(weights, config.clip)
            require(norm.isfinite() or scaler.get_scale() > 1, f"the loss is not finite at step {step + 1}: lower lr")
            scaler.step(optimiser)
            scaler.update()
            optimiser.zero_grad()
            recognised += loss.has_identity_term
        end = _probe(family, own[0], priors[0])
        require(
            end <= _DIVERGED * start, f"an adapter has diverged: its error rose from {start:.3g} to {end:.3g}. Lower lr"
        )
        return recognised


@torch.no_grad()
def _probe(family: Family, own: Example, prior: Example) -> float:
    """The squared error of the estimates, at fixed times and noise. Unlike the loss, it feels wrong shading."""
    clean = torch.stack([own.clean, prior.clean])
    noise = torch.randn(clean.shape, generator=torch_stream(0)).to(clean)
    estimates = (family.diffusion_loss([own, prior], torch.tensor([t, t]), noise)[1] for t in (300, 600, 900))
    return statistics.geometric_mean(float((each - clean).square().mean()) for each in estimates)
