"""Train the small network that tells palm ROIs from other pictures, which `verify` uses, and bundle it.

The palms are real and generated ones, as many cameras might see them. The other pictures are drawn here.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F

from diffpalm.artifacts.lineage import Lineage
from diffpalm.artifacts.models import Stored, save_model
from diffpalm.artifacts.paths import ASSETS, PALM_CHECK_FILE
from diffpalm.composer import load_config
from diffpalm.data.config import Source, parse_ranges
from diffpalm.data.datasets import open_palms
from diffpalm.diffusion.spectrum import idct
from diffpalm.pixels import to_bytes, to_neg1_pos1
from diffpalm.recognition.augmentation import augment, draws_needed
from diffpalm.recognition.config import AugmentConfig
from diffpalm.recognition.orientation import orient
from diffpalm.recognition.palm_check import PalmCheck, PalmCheckSpec
from diffpalm.runtime.device import start_runtime
from diffpalm.runtime.seeding import torch_stream
from diffpalm.training.config import TrainRecogConfig
from diffpalm.training.loop import Trainer
from diffpalm.training.task import Task

SIDE = 64
CAMERAS = AugmentConfig(turn=20, shift=0.08, scale=0.2, warp=0.02, light=0.6, blur=1, noise=0.12)


def noise(rng: np.random.Generator) -> np.ndarray:
    """From white to smoother than any palm."""
    rows, columns = np.mgrid[:SIDE, :SIDE] * np.exp(rng.normal(0, 0.3, (2, 1, 1)))
    radius = np.hypot(rows, columns) + 1
    amplitude = radius ** -rng.uniform(0, 2.5) if rng.random() < 0.6 else np.exp(-((radius * rng.uniform(0, 0.2)) ** 2))
    return idct(torch.from_numpy(amplitude * rng.normal(size=radius.shape)).float()[None, None])[0, 0].numpy()


def waves(rng: np.random.Generator) -> np.ndarray:
    """Gradients, stripes and checks."""
    phases = np.tensordot(rng.normal(0, 10 ** rng.uniform(-2.2, 0), (2, 2)), np.mgrid[:SIDE, :SIDE], 1) + rng.uniform(
        0, 6
    )
    pattern = np.sin(phases[: rng.integers(1, 3)]).prod(axis=0)
    return np.sign(pattern) if rng.random() < 0.4 else pattern


def shapes(rng: np.random.Generator) -> np.ndarray:
    """Hard-edged objects, strokes and text, with or without a texture."""
    canvas = np.full((2 * SIDE, 2 * SIDE), rng.integers(256), np.uint8)
    for _ in range(int(2 ** rng.uniform(0, 6))):
        (start, end), shade = rng.integers(-10, 2 * SIDE + 10, (2, 2)).tolist(), (int(rng.integers(256)),)
        match rng.integers(4):
            case 0:
                cv2.rectangle(canvas, start, end, shade, -1)
            case 1:
                cv2.ellipse(canvas, start, rng.integers(2, 50, 2).tolist(), rng.uniform(0, 180), 0, 360, shade, -1)
            case 2:
                cv2.line(canvas, start, end, shade, int(rng.integers(1, 16)))
            case 3:
                cv2.putText(canvas, str(rng.integers(10**9)), start, 0, rng.uniform(0.3, 1.5), shade, 1)
    texture = noise(rng)
    return (
        cv2.resize(canvas, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        + rng.choice([0, 3, 10]) * texture / texture.std()
    )


def not_a_palm(rng: np.random.Generator) -> np.ndarray:
    picture = (noise, noise, waves, shapes, shapes)[rng.integers(5)](rng)
    contrast = rng.choice([0, rng.uniform(0.5, 5), rng.uniform(5, 60)], p=[0.03, 0.17, 0.8])
    pixels = rng.uniform(50, 200) + contrast * (picture - picture.mean()) / (picture.std() + 1e-9)
    return pixels.round().clip(0, 255).astype(np.uint8)[None]


class PalmCheckTask(Task):
    def __init__(self, palms: np.ndarray, others: np.ndarray, batch_size: int) -> None:
        super().__init__()
        self.network, self.batch_size = PalmCheck(PalmCheckSpec(SIDE, [16, 32, 48, 64])), batch_size
        self.images = torch.from_numpy(np.concatenate([palms, others]))
        self.is_palm = (torch.arange(len(self.images)) < len(palms)).float()

    def heavy_parts(self, network: Any) -> list[Any]:
        return [network.trunk]

    def forward(self, step: int, rows: slice, progress: float) -> torch.Tensor:
        stream, device = torch_stream(step), self.network.blur.device
        chosen = torch.randint(len(self.images), (self.batch_size,), generator=stream)[rows]
        draws = torch.rand(self.batch_size, draws_needed(CAMERAS) + 2, generator=stream)[rows]
        plain = to_neg1_pos1(orient(self.images[chosen], (8 * draws[:, -1]).long()), device)
        changed = to_neg1_pos1(to_bytes(augment(plain, draws[:, :-2], CAMERAS)), device)
        images = torch.where(draws[:, -2].to(device).view(-1, 1, 1, 1) < 0.7, changed, plain)
        return F.binary_cross_entropy_with_logits(self.network(images), self.is_palm[chosen].to(device))

    def review(self, *_: Any) -> dict[str, float]:
        return {}

    def keep(self, average: Any, summary: dict[str, Any]) -> None:
        if summary["progress"] == 1:
            save_model(ASSETS / PALM_CHECK_FILE, Stored(average, Lineage(), summary), half=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path)
    parser.add_argument("generated", type=Path)
    parser.add_argument("--identities", type=parse_ranges, default="1-300")
    arguments = parser.parse_args()
    datasets = [
        open_palms(Source(arguments.real, identities=arguments.identities)),
        open_palms(Source(arguments.generated)).balanced(2000),
    ]
    palms = np.concatenate([batch for each in datasets for batch in each.batches(SIDE, 1)])
    rng = np.random.default_rng(0)
    others = np.stack([not_a_palm(rng) for _ in palms])
    config = load_config("train_recog", TrainRecogConfig, {"batch_size": 64, "compile": "false"})
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        Trainer(
            PalmCheckTask(palms, others, config.batch_size), config, 1500, start_runtime(config), Path(folder)
        ).run()


if __name__ == "__main__":
    main()
