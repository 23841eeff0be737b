import csv
import re
import shlex
import shutil
from pathlib import Path

from PIL import Image

RECOGNISER = ["size=64", "backbone.widths=[8,8,16,16]", "parts=2", "steps=2", "batch_size=8"]
SMALLER = {
    "train_diffusion": ["size=32", "batch_size=2", "minutes=0.01"],
    "generate": ["ids=6", "samples=2", "steps=2"],
    "train_recog": RECOGNISER,
    "pipeline": [
        *[
            "seeds=[0]",
            "disturb=false",
            "+stages.generate.ids=6",
            "+stages.generate.samples=2",
            "+stages.generate.steps=2",
        ],
        *(f"+stages.train_recog.{key}" for key in RECOGNISER),
        *(f"+stages.fine_tune.{key}" for key in RECOGNISER[-2:]),
    ],
}


def test_the_walkthrough_runs_from_photos_to_a_table_and_a_gallery(run, shared, landmarker, strangers, capsys):
    folders = [each for each in sorted(shared.glob("data/photos/hands11k/*")) if len(list(each.iterdir())) > 2]
    for number, folder in enumerate(folders[:14]):
        Path(f"photos/{101 + 3 * number}").mkdir(parents=True)  # numbered with gaps, as subjects are
        for shot, photo in enumerate(sorted(folder.iterdir())[:2]):
            Image.open(photo).save(f"photos/{101 + 3 * number}/{shot}.jpg", quality=90)
    shutil.copytree(strangers, "other_rois")
    Image.open("photos/104/0.jpg").rotate(5).save("new_photo.jpg")

    text = (Path(__file__).parents[1] / "docs/walkthrough.md").read_text("utf-8")
    for command, rest in re.findall(r"^python -m diffpalm\.(\w+)(.*)", text, re.MULTILINE):
        run(command, *shlex.split(rest), *SMALLER.get(command, ()))

    assert '"identity": "104"' in capsys.readouterr().out
    with Path("runs/table/table.csv").open(encoding="utf-8") as file:
        rows = {(row["Dataset"], row["Recogniser"]) for row in csv.DictReader(file)}
    assert {("rois", "bocv"), ("other_rois", "runs/recogniser"), ("rois", "bundled less runs/recogniser")} <= rows
    assert len(list(Path("runs/table").glob("*/PRIVATE-worst_pairs.png"))) == 4
    table = Path("runs/experiment/table.md").read_text("utf-8")
    assert r"other\_rois: EER" in table and "| bocv" in table and "Paper" not in table
