"""Any of timm's networks, convolutional or transformer, as a trunk from images to a feature map."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from diffpalm.errors import InputError, first_line, require
from diffpalm.extras import import_extra, loading


class TimmTrunk(nn.Module):
    """It is built with random weights, so that opening a stored recogniser downloads nothing."""

    def __init__(self, model: str, channels: int, size: int, pretrained: bool) -> None:
        super().__init__()
        timm = import_extra("timm", "features")
        self.name, self.pretrained, self._shape = model.removeprefix("timm/"), pretrained, (channels, size, size)
        require(timm.is_model(self.name), f"backbone={model} is not among timm's models: see timm.list_models()")
        self.network: Any = self._create(pretrained=False)
        try:
            with torch.no_grad():
                self.width, self.side, _ = self.eval()(torch.zeros(1, *self._shape)).shape[1:]
        except (RuntimeError, AssertionError, ValueError) as error:
            raise InputError(f"backbone={model} gives no feature map at size={size}: {first_line(error)}") from error

    def forward(self, images: Tensor) -> Tensor:
        features = self.network.forward_features(images)
        if features.ndim == 4:
            return features.movedim(-1, 1) if getattr(self.network, "output_fmt", None) == "NHWC" else features
        patches = features[:, getattr(self.network, "num_prefix_tokens", 0) :]
        return patches.mT.unflatten(2, [math.isqrt(patches.shape[1])] * 2)

    def prepare_training(self, fresh: bool) -> None:
        if fresh and self.pretrained:
            self.network.load_state_dict(self._create(pretrained=True).state_dict())
        # DDP waits for the gradient of every weight, and some serve only timm's own classifier.
        weights = list(self.parameters())
        gradients = torch.autograd.grad(self.eval()(torch.zeros(1, *self._shape)).sum(), weights, allow_unused=True)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.requires_grad_(gradient is not None)
        self.train()

    def _create(self, pretrained: bool) -> nn.Module:
        timm, (channels, size, _) = import_extra("timm", "features"), self._shape
        with loading(f"backbone=timm/{self.name}"):
            known = timm.models.get_pretrained_cfg(self.name)
            sized = {"img_size": size} if known and known.fixed_input_size else {}
            return timm.create_model(self.name, pretrained, in_chans=channels, num_classes=0, **sized)
