"""The image features that realism is measured in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from diffpalm.data.datasets import Palms
from diffpalm.errors import require
from diffpalm.extras import import_extra, loading
from diffpalm.pixels import to_neg1_pos1
from diffpalm.recognition.recogniser import Recogniser

PUBLISHED_CMMD = "openai/clip-vit-large-patch14-336"
_PUBLIC_NAMES = {"inception_v3": "timm/inception_v3.tv_in1k", "clip": PUBLISHED_CMMD, "dinov2": "facebook/dinov2-small"}
_CLIP_COLOUR = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
_IMAGENET_COLOUR = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass
class Extractor:
    name: str
    size: int
    channels: int
    network: Callable[[Tensor], Tensor]  # images in [-1, 1] to (B, D)
    device: torch.device

    @torch.no_grad()
    def __call__(self, palms: Palms) -> np.ndarray:
        batches = palms.batches(self.size, self.channels, f"Features of {palms.name}")
        chunks = (chunk for batch in batches for chunk in torch.from_numpy(batch).split(32))
        return torch.cat([self.network(to_neg1_pos1(chunk, self.device)).float().cpu() for chunk in chunks]).numpy()


def load_extractor(features: str, recogniser: Recogniser, recogniser_name: str, device: torch.device) -> Extractor:
    """`features` is recogniser, a short name, a public name on Hugging Face, or a folder saved by transformers."""
    if features == "recogniser":
        # The embedding is trained to ignore style. The pooled feature map still describes the skin's texture.
        channels, size, _ = recogniser.shape
        name = f"pooled features of the recogniser ({recogniser_name})"
        return Extractor(name, size, channels, lambda images: recogniser.feature_map(images).mean((2, 3)), device)
    name = _PUBLIC_NAMES.get(features, features)
    from_timm = name.startswith("timm/")
    library = import_extra("timm" if from_timm else "transformers", "features")
    with loading(f"features={name}"):
        model, size, colour, output = (_timm_model if from_timm else _transformers_model)(library, name)
    model.to(device).eval()
    mean, deviation = torch.tensor(colour, device=device).view(2, 3, 1, 1)

    def network(images: Tensor) -> Tensor:
        result = model((images / 2 + 0.5 - mean) / deviation)
        return getattr(result, output) if output else result

    return Extractor(name, size, 3, network, device)


def _timm_model(timm: Any, name: str) -> tuple[Any, int, Any, str | None]:
    model = timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0)
    trained = model.pretrained_cfg
    return model, trained["input_size"][-1], (trained["mean"], trained["std"]), None


def _transformers_model(transformers: Any, name: str) -> tuple[Any, int, Any, str | None]:
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    if config.model_type == "dinov2":
        return transformers.Dinov2Model.from_pretrained(name), 224, _IMAGENET_COLOUR, "pooler_output"
    require(config.model_type in ("clip", "clip_vision_model"), f"it is a {config.model_type}, not CLIP or DINOv2")
    vision = getattr(config, "vision_config", config)
    vision.projection_dim = config.projection_dim  # a whole CLIP keeps the true size at its top level
    model = transformers.CLIPVisionModelWithProjection.from_pretrained(name, config=vision)
    return model, vision.image_size, _CLIP_COLOUR, "image_embeds"
