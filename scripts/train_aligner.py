"""Give a recogniser a new aligner: python scripts/train_aligner.py bundled runs/still out.safetensors

It needs what `generate` makes with capture=0, whose samples lie alike and differ in their shading. That teaches more
than the two views of one image that train_recog has. Fine-tune the result with train_recog init=.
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
    def __init__(self, network: Recogniser, pairs: np.ndarray) -> None:
        """`pairs` is uint8 (N, 2, 1, H, W): two samples of each palm."""
        super().__init__()
        self.network, self.pairs = network.requires_grad_(False), pairs
        network.aligner.requires_grad_(True)

    def make_batch(self, step: int, rows: slice) -> torch.Tensor:
        return orient(torch.from_numpy(self.pairs[batch_indices(len(self.pairs), BATCH, step, 0)[rows]]), step % 2)

    def forward(self, batch: torch.Tensor, progress: torch.Tensor) -> torch.Tensor:
        return self.network.aligner.loss(*to_neg1_pos1(batch, self.network.blur.device).unbind(1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recogniser")
    parser.add_argument("data", help="FOLDER[:IDENTITIES]")
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--width", type=int, default=64)
    arguments = parser.parse_args()
    stored, palms = load_recogniser(arguments.recogniser), open_named(arguments.data)
    settings = palms.manifest["settings"] if palms.synthetic else {"capture": None}
    if settings.get("capture", 0) != 0 or settings.get("deform") or np.bincount(palms.classes()).min() < 2:
        parser.error(f"{arguments.data} must come from generate capture=0, with two samples or more")
    torch.manual_seed(0)
    network = Recogniser(replace(stored.network.spec, align=1.0, align_turn=True, aligner_width=arguments.width))
    stored.network.aligner = None
    network.load_state_dict(stored.network.state_dict(), strict=False)
    samples = (palms.take(np.flatnonzero(palms.places() == place)) for place in (0, 1))
    pairs = np.stack([np.concatenate(list(each.batches(network.spec.size, 1))) for each in samples], axis=1)
    task = AlignerTask(network, pairs)
    config = load_config("train_recog", TrainRecogConfig, {"batch_size": BATCH, "lr": 5e-3, "weight_decay": 0.03})
    trainer = Trainer(task, Validator(), config.loop, arguments.steps, start_runtime(config.runtime))
    with tempfile.TemporaryDirectory() as folder:
        summary = trainer.run(Path(folder, arguments.out.name), Lineage())
    summary["trained_on_real"] = stored.training.get("trained_on_real", False)
    save_model(arguments.out, Stored(trainer.ema.network, stored.lineage | lineage_of([palms]), summary))


if __name__ == "__main__":
    main()
