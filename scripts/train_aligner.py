"""Train an aligner for train_recog aligner=: python scripts/train_aligner.py aligner.safetensors

It learns from palms that are generated for the occasion, whose every crop has a known pose. The file is an untrained
recogniser that holds the aligner.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from diffpalm.artifacts.lineage import Lineage
from diffpalm.artifacts.models import Stored, save_model
from diffpalm.composer import load_config
from diffpalm.generation.config import GenerateConfig
from diffpalm.generation.synthesis import Synthesiser
from diffpalm.pixels import send, to_bytes, to_grey, to_neg1_pos1
from diffpalm.recognition.orientation import orient
from diffpalm.runtime.device import start_runtime
from diffpalm.training.config import TrainRecogConfig
from diffpalm.training.data import batch_indices
from diffpalm.training.initialisation import starting_recogniser
from diffpalm.training.loop import Trainer
from diffpalm.training.task import Task, Validator

PALMS = {"K": 300, "variation": {"rough": 1.0, "camera": 0.5, "relief": 0.5, "blotches": 0.4}}
TRAINING = {"batch_size": 128, "lr": 4e-3, "weight_decay": 0.03, "aligner_width": 64, "ema": 0.995, "whiten": 0}
REACH = 0.6  # the crops themselves make the rest of the move


class PalmPairs(NamedTuple):
    pixels: np.ndarray  # uint8 (2, N, 1, H, W)
    crops: np.ndarray  # (2, N, 4)
    lineage: Lineage


class AlignerTask(Task):
    replays = reads_ahead = True

    def __init__(self, pairs: PalmPairs, config: TrainRecogConfig) -> None:
        super().__init__()
        self.network = starting_recogniser(config.spec, None, config.loop.seed).network.requires_grad_(False)
        self.network.aligner.requires_grad_(True)
        self.pairs, self.loop = pairs, config.loop

    def make_batch(self, step: int, rows: slice) -> tuple[Tensor, Tensor]:
        chosen = batch_indices(self.pairs.pixels.shape[1], self.loop.batch_size, step, self.loop.seed)[rows]
        return torch.from_numpy(self.pairs.pixels[:, chosen]), torch.from_numpy(self.pairs.crops[:, chosen])

    def forward(self, batch: tuple[Tensor, Tensor], progress: Tensor) -> Tensor:
        aligner = self.network.aligner
        pixels, crops = (send(each, aligner.blur.device) for each in batch)
        mirrored = torch.rand_like(crops[:1, :, :1]) < 0.5
        pixels = torch.where(mirrored[..., None, None], orient(pixels, 1), pixels)
        return aligner.loss(to_neg1_pos1(pixels), torch.where(mirrored, aligner.mirror * crops, crops), REACH)


def generate_pairs(ids: int, keys: dict[str, Any]) -> PalmPairs:
    config = load_config("generate", GenerateConfig, keys | {"ids": ids})
    synthesiser = Synthesiser(config, runtime := start_runtime(config.runtime))
    runtime.accelerate(synthesiser.network)
    wanted = [(identity, sample) for identity in range(1, ids + 1) for sample in (1, 2)]
    pixels = np.concatenate([to_bytes(to_grey(images)) for _, images in synthesiser.batches(wanted)])
    crops = synthesiser.crop_poses(wanted).numpy()
    return PalmPairs(*(np.stack([each[::2], each[1::2]]) for each in (pixels, crops)), synthesiser.lineage)


def train_aligner(pairs: PalmPairs, steps: int, keys: dict[str, Any]) -> Stored:
    config = load_config("train_recog", TrainRecogConfig, keys)
    trainer = Trainer(AlignerTask(pairs, config), Validator(), config.loop, steps, start_runtime(config.runtime))
    with tempfile.TemporaryDirectory() as folder:
        summary = trainer.run(Path(folder, "weights"), Lineage())
    return Stored(trainer.ema.network, pairs.lineage, summary)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--ids", type=int, default=20_000)
    parser.add_argument("--steps", type=int, default=12_000)
    arguments = parser.parse_args()
    save_model(arguments.out, train_aligner(generate_pairs(arguments.ids, PALMS), arguments.steps, TRAINING))


if __name__ == "__main__":
    main()
