"""Train a denoiser and distil it, from one recipe: python scripts/train_generator.py scripts/bundled_generator.yaml

Each stage has a folder under runs/, so a second call goes on where the first stopped.
"""

import argparse
from pathlib import Path

from diffpalm import distil, train_diffusion
from diffpalm.composer import load_config, read_yaml
from diffpalm.training.config import DistilConfig, TrainDiffusionConfig


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", type=Path)
    recipe = read_yaml(parser.parse_args().recipe)
    palms = recipe["palms"]
    run = train_diffusion.main(load_config("train_diffusion", TrainDiffusionConfig, palms, recipe["train_diffusion"]))
    for keys in recipe["distil"]:
        run = distil.main(load_config("distil", DistilConfig, palms, keys, {"generator": str(run)}))
    print(f"To bundle it: python scripts/bundle.py generator {run}")


if __name__ == "__main__":
    main()
