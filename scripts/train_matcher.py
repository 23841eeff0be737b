"""Train and bundle a network of the registered matcher, on FOLDER[:IDENTITIES[:ROTATE]] datasets.

The descriptor needs what `generate` makes with capture=0, whose samples correspond. The skin mask takes any ROIs.
Afterwards scripts/calibrate.py must set the matcher's thresholds again.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from named_sets import open_named

from diffpalm.artifacts.lineage import Lineage
from diffpalm.artifacts.models import Stored, save_model
from diffpalm.artifacts.paths import ASSETS, DESCRIPTOR_FILE, SKIN_MASK_FILE
from diffpalm.composer import load_config
from diffpalm.data.datasets import joint_classes
from diffpalm.registration.descriptor import SIDE, Descriptor, DescriptorSpec
from diffpalm.registration.skin import SkinMask, SkinMaskSpec
from diffpalm.runtime.device import start_runtime
from diffpalm.training.config import TrainRecogConfig
from diffpalm.training.descriptor_task import DescriptorTask
from diffpalm.training.loop import Trainer
from diffpalm.training.skin_task import SkinTask
from diffpalm.training.task import Validator

BATCH = 12
FILES = {"descriptor": DESCRIPTOR_FILE, "skin_mask": SKIN_MASK_FILE}
DESCRIPTOR = DescriptorSpec([16, 48, 96], [0, 0, 1, 1, 2, 2, 3, 4], [0] * 6 + [1] * 6 + [2] * 6 + [3, 4] * 3)
SKIN_MASK = SkinMaskSpec([16, 32, 32])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=FILES)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--out", type=Path, help="a weights file to write, in place of the bundled one")
    arguments = parser.parse_args()
    datasets = [open_named(text) for text in arguments.data]
    if arguments.network == "skin_mask":  # so that no camera outweighs the others
        datasets = [palms.balanced(400) for palms in datasets]
    images = np.concatenate([batch[:, 0] for palms in datasets for batch in palms.batches(SIDE, 1)])
    config = load_config("train_recog", TrainRecogConfig, {"batch_size": BATCH, "lr": 6e-3, "weight_decay": 0.02})
    torch.manual_seed(0)
    if arguments.network == "descriptor":
        task = DescriptorTask(Descriptor(DESCRIPTOR), images, joint_classes(datasets), BATCH)
    else:
        task = SkinTask(SkinMask(SKIN_MASK), images, BATCH)
    trainer = Trainer(task, Validator(), config.loop, arguments.steps, start_runtime(config.runtime))
    with tempfile.TemporaryDirectory() as folder:
        summary = trainer.run(Path(folder, FILES[arguments.network]), Lineage())
    out = arguments.out or ASSETS / FILES[arguments.network]
    summary |= {"data": [Path(text).name for text in arguments.data]}
    save_model(out, Stored(trainer.ema.network, training=summary), half=True)


if __name__ == "__main__":
    main()
