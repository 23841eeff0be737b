"""ID-Booth's prompts (supplement §B)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from diffpalm.errors import require, require_choice


@dataclass
class Prompts:
    token: str
    noun: str
    descriptors: dict[Any, str]
    style: str
    environments: list[str]
    expressions: list[str]
    negative: str

    def __post_init__(self) -> None:
        require_choice("family.prompts.style", self.style, ("base", "complex"))
        require(self.environments and self.expressions, "family.prompts needs an environment and an expression")

    def of_class(self) -> str:
        return f"photo of a {self.noun}"

    def of_identity(self, name: str) -> str:
        descriptor = {str(key): word for key, word in self.descriptors.items()}.get(name)
        return " ".join(filter(None, ("photo of", self.token, descriptor, self.noun)))

    def of_sample(self, name: str, rng: np.random.Generator) -> str:
        base = f"{self.of_identity(name)}, close-up portrait"
        if self.style == "base":
            return base
        return f"{base}, busy {rng.choice(self.environments)} environment, {rng.choice(self.expressions)} expression"
