"""Draw the README's picture: two identities, each at four values of K (the paper's Fig. 7)."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from matplotlib.figure import Figure

from diffpalm import generate
from diffpalm.composer import load_config
from diffpalm.data.images import read_image
from diffpalm.data.sheets import contact_sheet
from diffpalm.diffusion.config import Sharing

VALUES = (0, 200, 500, 800)
IDENTITIES, SAMPLES = (1, 2), (1, 2, 3)


def main(target: str) -> None:
    defaults = load_config("generate", generate.GenerateConfig, {"prior": "polynomial", "steps": 32})
    figure = Figure((10.8, 5.4), layout="constrained")
    for K, axes in zip(VALUES, figure.subplots(len(VALUES)), strict=True):
        with tempfile.TemporaryDirectory() as out:
            generate.main(
                replace(
                    defaults, sharing=Sharing(K), ids=len(IDENTITIES), samples=len(SAMPLES), save_creases=True, out=out
                )
            )
            paths = [
                path
                for i in IDENTITIES
                for path in sorted(Path(out).glob(f"*/{i:07d}.png")) + sorted(Path(out).glob(f"*/{i:07d}/*"))
            ]
            axes.imshow(contact_sheet([[read_image(path, 128, 1) for path in paths]])[0], "gray", vmin=0, vmax=255)
        axes.set(ylabel=f"K = {K}", xticks=[], yticks=[], frame_on=False)
    figure.savefig(target, dpi=100, pil_kwargs={"quality": 92})


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "docs/k_sheet.jpg")
