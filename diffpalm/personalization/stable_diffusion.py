"""Stable Diffusion 2.1 and XL, through diffusers, as a model family."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from diffpalm.artifacts.files import digest_files
from diffpalm.config import typed_config
from diffpalm.diffusion.config import T
from diffpalm.errors import require, require_range
from diffpalm.extras import import_extra, loading
from diffpalm.generation.config import GenerateConfig
from diffpalm.personalization.faces import FaceEmbedder
from diffpalm.personalization.family import Example
from diffpalm.personalization.prompts import Prompts
from diffpalm.pixels import to_bytes
from diffpalm.runtime.device import Runtime
from diffpalm.runtime.seeding import derive_seed, torch_stream


class StableDiffusionFamily:
    def __init__(
        self,
        runtime: Runtime,
        recogniser: str,
        sampling: GenerateConfig,
        model: str,
        sampling_steps: int,
        guidance: float,
        prompts: dict[str, Any],
        detector: dict[str, Any],
        alignment: str,
    ) -> None:
        require_range("family.sampling_steps", sampling_steps, 1, T - 1)
        require_range("family.guidance", guidance, 0)
        self._prompts, self._seed, self._device = typed_config(Prompts, prompts), sampling.seed, runtime.device
        self._sampling = {"num_inference_steps": sampling_steps, "guidance_scale": guidance, "output_type": "latent"}
        self.embed = FaceEmbedder(detector, alignment, recogniser, runtime)
        self.pipeline, folder = _load_pipeline(model, runtime)
        self.network: nn.Module = self.pipeline.unet
        self.targets = ["to_q", "to_k", "to_v", "to_out.0"]
        side = self.pipeline.unet.config.sample_size * self.pipeline.vae_scale_factor
        self.shape, self.lineage = (3, side, side), self.embed.lineage
        # A name with a second dot is a variant, such as fp16, which is not loaded.
        files = (path for path in folder.glob("*/*") if path.suffixes in ([".safetensors"], [".json"]))
        self.inputs = {"model": digest_files(sorted(files)), "recogniser": self.embed.digest}
        self._encoded = functools.lru_cache(2)(self._encode_prompt)

    def prior_images(self, numbers: Sequence[int]) -> Iterator[np.ndarray]:
        return (self._render(self._prompts.of_class(), None, derive_seed(self._seed, number)) for number in numbers)

    def encode(self, image: Tensor, subject: str | int) -> tuple[Tensor, dict[str, Tensor]]:
        vae = self.pipeline.vae
        latent = vae.encode(image[None].to(vae.dtype)).latent_dist.mode()[0].float() * vae.config.scaling_factor
        prompt = self._prompts.of_class() if isinstance(subject, int) else self._prompts.of_identity(subject)
        return latent, self._encoded(prompt)

    def diffusion_loss(self, examples: Sequence[Example], t: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        scheduler, clean = self.pipeline.scheduler, torch.stack([example.clean for example in examples])
        added = {key: torch.cat([example.condition[key] for example in examples]) for key in examples[0].condition}
        alpha_bar = scheduler.alphas_cumprod.cpu()[t].view(-1, 1, 1, 1).to(clean)
        alpha_t, sigma_t = alpha_bar.sqrt(), (1 - alpha_bar).sqrt()
        noisy = alpha_t * clean + sigma_t * noise
        output = self.network(noisy, t.to(self._device), added.pop("tokens"), added_cond_kwargs=added).sample.float()
        if scheduler.config.prediction_type == "v_prediction":
            target, estimate = alpha_t * noise - sigma_t * clean, alpha_t * noisy - sigma_t * output
        else:
            target, estimate = noise, (noisy - sigma_t * output) / alpha_t
        return (output - target).square().mean(), estimate

    def decode(self, clean: Tensor) -> Tensor:
        vae = self.pipeline.vae
        return vae.decode((clean[None] / vae.config.scaling_factor).to(vae.dtype)).sample[0].float()

    def sample(self, own: Sequence[Example], name: str, seed: int, samples: Sequence[int]) -> Iterator[np.ndarray]:
        for sample in samples:
            prompt = self._prompts.of_sample(name, np.random.default_rng([seed, sample]))
            yield self._render(prompt, self._prompts.negative, derive_seed(seed, sample))

    @torch.no_grad()
    def _render(self, prompt: str, negative: str | None, seed: int) -> np.ndarray:
        latents = self.pipeline(prompt, negative_prompt=negative, generator=torch_stream(seed), **self._sampling).images
        image = self.decode(latents[0])
        require(image.isfinite().all(), "family.model produced values that are not finite")
        return to_bytes(image)

    def _encode_prompt(self, prompt: str) -> dict[str, Tensor]:
        tokens, _, *pooled = self.pipeline.encode_prompt(
            prompt, device=self._device, num_images_per_prompt=1, do_classifier_free_guidance=False
        )
        if not pooled:
            return {"tokens": tokens}
        side = self.shape[1]  # XL is also told the original size, the crop's corner and the target size
        framing = tokens.new_tensor([[side, side, 0, 0, side, side]])
        return {"tokens": tokens, "text_embeds": pooled[0], "time_ids": framing}


def _load_pipeline(model: str, runtime: Runtime) -> tuple[Any, Path]:
    diffusers = import_extra("diffusers", "diffusers")
    kinds = {kind: getattr(diffusers, kind) for kind in ("StableDiffusionPipeline", "StableDiffusionXLPipeline")}
    with loading(f"family.model={model}"):
        folder = Path(model).expanduser()
        if not folder.is_dir():
            require(model.count("/") == 1, "it is neither a folder nor an owner/name on Hugging Face")
            folder = Path(diffusers.DiffusionPipeline.download(model, use_safetensors=True))
        kind = diffusers.DiffusionPipeline.load_config(folder)["_class_name"]
        require(kind in kinds, f"it is a {kind}, not Stable Diffusion 2.1 or XL")
        pipeline = kinds[kind].from_pretrained(folder, use_safetensors=True, dtype=runtime.dtype)
    pipeline.scheduler = diffusers.DDPMScheduler.from_config(pipeline.scheduler.config, clip_sample=False)
    pipeline.set_progress_bar_config(disable=True)
    pipeline.vae.requires_grad_(False)
    for network in (pipeline.unet, pipeline.vae):  # or a step holds every activation of a full-size decoding
        network.enable_gradient_checkpointing()
    if runtime.dtype == torch.float16 and kind == "StableDiffusionXLPipeline":
        pipeline.vae.float()  # XL's autoencoder overflows in float16
    return pipeline.to(runtime.device), folder
