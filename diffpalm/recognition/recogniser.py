"""A recogniser: preprocessing, a backbone, and one embedding an image that is compared by cosine."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from diffpalm.config import configured
from diffpalm.errors import require
from diffpalm.network import Network
from diffpalm.recognition.alignment import Aligner, resample_window
from diffpalm.recognition.backbones import BACKBONES
from diffpalm.recognition.config import RecogniserSpec
from diffpalm.recognition.filters import blur_matrix, local_contrast
from diffpalm.recognition.orientation import orient
from diffpalm.recognition.whitening import Whitening


def _parts_head(width: int, side: int, spec: RecogniserSpec) -> nn.Module:
    """One small embedding for each of parts × parts overlapping windows, all with the same weights."""
    parts, norm = spec.parts, nn.BatchNorm2d(spec.part_size, affine=False)
    require(parts <= side, f"parts={parts} is more than this backbone's {side}×{side} feature map allows")
    stride = max(1, side // (parts + 1), side // parts * (side % parts == 1))
    return nn.Sequential(nn.Conv2d(width, spec.part_size, side - (parts - 1) * stride, stride, bias=False), norm)


class Recogniser(Network):
    spec: RecogniserSpec
    blur: Tensor

    def __init__(self, spec: RecogniserSpec) -> None:
        super().__init__()
        self.spec = spec
        self.shape = (1 if spec.colour == "grey" else 3, spec.size, spec.size)
        self.trunk, self.head = configured("backbone", BACKBONES, spec.backbone)(*self.shape[:2])
        self.register_buffer("blur", blur_matrix(spec.size, spec.local_contrast), persistent=False)
        with torch.no_grad():
            features = self.trunk.eval()(torch.zeros(1, *self.shape))
            if spec.parts > 1:
                self.head = _parts_head(features.shape[1], features.shape[2], spec)
            self.part_shape = (spec.parts**2, self.head.eval()(features).shape[1])
        self.embedding_size = self.part_shape[0] * self.part_shape[1] * spec.views
        self.whitening = Whitening(self.embedding_size, spec.whiten) if spec.whiten else None
        self.quality = nn.Linear(self.part_shape[0] * self.part_shape[1], 1) if spec.quality_head else None
        self.aligner = Aligner(spec.aligner_width, spec.align_turn) if spec.align else None
        self.train()

    def heavy_parts(self) -> list[nn.Module]:
        return [self.trunk, self.aligner.trunk] if self.aligner else [self.trunk]

    def aligned(self, images: Tensor) -> Tensor:
        """Only part of the way: the aligner's own error would part two photos that were cropped well."""
        if self.aligner is None:
            return images
        with torch.no_grad():
            pose = self.spec.align * self.aligner(images)
        return resample_window(images, pose, self.spec.size)

    def feature_map(self, images: Tensor) -> Tensor:
        """(B, C, H, W) in [-1, 1] to the backbone's features, in float32: all that follows stays in it."""
        return self._features(self._normalised(images))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """A unit vector for each part (B, parts², D), and each image's quality (B,): NaN without that head."""
        return self._parts(self._normalised(images))

    def describe(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Unit embeddings (B, D) and qualities (B,)."""
        images = self._normalised(self.aligned(images))
        parts, qualities = zip(*(self._parts(orient(images, view)) for view in range(self.spec.views)), strict=True)
        joined = F.normalize(torch.cat(parts, dim=1).flatten(1))  # never summed: each view is another palm
        return joined if self.whitening is None else F.normalize(self.whitening(joined)), qualities[0]

    def qualities(self, images: Tensor) -> Tensor:
        """Those of `describe`, without the other views."""
        return self(self.aligned(images))[1]

    def embed(self, images: Tensor) -> Tensor:
        return self.describe(images)[0]

    def _normalised(self, images: Tensor) -> Tensor:
        return local_contrast(images, self.blur) if self.spec.local_contrast else images

    def _features(self, normalised: Tensor) -> Tensor:
        return self.trunk(normalised.contiguous(memory_format=torch.channels_last)).float()

    def _parts(self, normalised: Tensor) -> tuple[Tensor, Tensor]:
        raw = self.head(self._features(normalised))
        raw = raw.reshape(raw.shape[0], raw.shape[1], -1).mT
        quality = self.quality(raw.flatten(1))[:, 0] if self.quality else torch.full_like(raw[:, 0, 0], torch.nan)
        return F.normalize(raw, dim=-1), quality
