"""Give a recogniser a new aligner: python scripts/train_aligner.py bundled runs/s out.safetensors

An aligner needs more images than train_recog shows it in a short run. Fine-tune the result with train_recog init=.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from named_sets import open_named

from diffpalm.artifacts.lineage import Lineage
from diffpalm.artifacts.models import Stored, load_recogniser, save_model
from diffpalm.composer import load_config
from diffpalm.data.provenance import lineage_of
from diffpalm.pixels import to_neg1_pos1
from diffpalm.recognition.orientation import orient
from diffpalm.recognition.recogniser import Recogniser
from diffpalm.runtime.device import start_runtime
from diffpalm.training.config import TrainRecogConfig
from diffpalm.training.data import batch_indices
from diffpalm.training.loop import Trainer
from diffpalm.training.task import Task, Validator

BATCH = 32


class AlignerTask(Task):
    def __init__(self, network: Recogniser, images: np.ndarray) -> None:
        super().__init__()
        self.network, self.images = network.requires_grad_(False), images
        network.aligner.requires_grad_(True)

    def make_batch(self, step: int, rows: slice) -> torch.Tensor:
        return orient(torch.from_numpy(self.images[batch_indices(len(self.images), BATCH, step, 0)[rows]]), step % 2)

    def forward(self, batch: torch.Tensor, progress: torch.Tensor) -> torch.Tensor:
        return self.network.aligner.loss(to_neg1_pos1(batch, self.network.blur.device))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recogniser")
    parser.add_argument("data", help="FOLDER[:IDENTITIES[:ROTATE]]")
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--width", type=int, default=64)
    arguments = parser.parse_args()
    stored, palms = load_recogniser(arguments.recogniser), open_named(arguments.data)
    torch.manual_seed(0)
    network = Recogniser(replace(stored.network.spec, align=1.0, align_turn=True, aligner_width=arguments.width))
    stored.network.aligner = None
    network.load_state_dict(stored.network.state_dict(), strict=False)
    task = AlignerTask(network, np.concatenate(list(palms.batches(network.spec.size, 1))))
    config = load_config("train_recog", TrainRecogConfig, {"batch_size": BATCH, "lr": 5e-3, "weight_decay": 0.03})
    trainer = Trainer(task, Validator(), config.loop, arguments.steps, start_runtime(config.runtime))
    with tempfile.TemporaryDirectory() as folder:
        summary = trainer.run(Path(folder, arguments.out.name), Lineage())
    summary["trained_on_real"] = stored.training.get("trained_on_real", False) or not palms.synthetic
    save_model(arguments.out, Stored(trainer.ema.network, stored.lineage | lineage_of([palms]), summary))


if __name__ == "__main__":
    main()
