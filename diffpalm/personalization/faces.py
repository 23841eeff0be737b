"""From an image to its face's embedding: a detector, an alignment and a recogniser, each chosen by name."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from diffpalm.artifacts.lineage import Lineage
from diffpalm.artifacts.paths import BUNDLED, RECOGNISER_FILE
from diffpalm.artifacts.records import digest_named
from diffpalm.config import configured
from diffpalm.errors import require, require_choice
from diffpalm.evaluation.embedding import ready_recogniser
from diffpalm.extras import import_extra, loading
from diffpalm.personalization.alignment import ALIGNMENTS, cut_face
from diffpalm.personalization.detectors import DETECTORS
from diffpalm.pixels import fit_images, to_bytes
from diffpalm.runtime.device import Runtime


class FaceEmbedder:
    def __init__(self, detector: dict[str, Any], alignment: str, recogniser: str, runtime: Runtime) -> None:
        require_choice("family.alignment", alignment, ALIGNMENTS)
        require(recogniser != BUNDLED, "recogniser=bundled knows palms, not faces")
        self._detect, self._alignment = configured("family.detector", DETECTORS, detector)(), alignment
        self._recognise: Callable[[Tensor], Tensor]
        if recogniser.startswith(("hf-hub:", "local-dir:")):
            self._recognise, self.digest, self.lineage = _timm_model(recogniser, runtime), recogniser, Lineage()
        else:
            stored = ready_recogniser(recogniser, runtime)
            network = stored.network.requires_grad_(False)
            self._recognise = lambda faces: network.embed(fit_images(faces, network.shape))
            self.digest, self.lineage = digest_named("recogniser", recogniser, RECOGNISER_FILE), stored.lineage

    def __call__(self, image: Tensor) -> Tensor | None:
        face = self._detect(to_bytes(image.detach()).transpose(1, 2, 0))
        return face and self._recognise(cut_face(image, face, self._alignment))[0].float()


def _timm_model(name: str, runtime: Runtime) -> torch.nn.Module:
    """It must take 112×112 RGB in [-1, 1], as ArcFace models do."""
    timm = import_extra("timm", "diffusers")
    with loading(f"recogniser={name}"):
        model = timm.create_model(name, pretrained=True)
    return model.to(runtime.device).eval().requires_grad_(False)
