"""A second whitening, fitted to one camera's palms, after the one that a recogniser was trained with."""

import torch.nn.functional as F
from torch import Tensor, nn

from diffpalm.recognition.recogniser import Recogniser
from diffpalm.recognition.whitening import Whitening


class _Stacked(nn.Module):
    def __init__(self, first: nn.Module | None, second: Whitening) -> None:
        super().__init__()
        self.first, self.second = first or nn.Identity(), second

    def forward(self, embeddings: Tensor) -> Tensor:
        return self.second(F.normalize(self.first(embeddings)))


def add_whitening(recogniser: Recogniser, whitening: Whitening) -> None:
    """In place. The result runs and exports, but cannot be saved or trained."""
    recogniser.add_module("whitening", _Stacked(recogniser.whitening, whitening))
