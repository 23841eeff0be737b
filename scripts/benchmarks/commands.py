"""Whole commands, from the start of the process to files on disk."""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageChops


class Cost(NamedTuple):
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds < 3 else 1}f} s, {self.gigabytes:.1f} GB"


def gigabytes(maxrss: int) -> float:
    return maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def python(work: Path, *arguments: str, statuses: tuple[int, ...] = (0,)) -> Cost:
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *arguments], cwd=work, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        if process.returncode not in statuses:
            log.seek(0)
            sys.exit(log.read()[-2000:])
    return Cost(seconds, gigabytes(usage.ru_maxrss))


def command(work: Path, line: str) -> Cost:
    name, *arguments = line.split()
    arguments += ["check_rois=false"] * ("data=n" in line or name == "verify")  # most inputs are rolled out of shape
    shutil.rmtree(work / "runs", ignore_errors=True)
    return python(work, "-m", f"diffpalm.{name}", *arguments, statuses=(0, 1) if name == "verify" else (0,))


def make_inputs(work: Path) -> None:
    """Folders n200 to n20000 of that many ROIs, ten an identity: 200 generated ones, rolled about to make more."""
    command(work, "generate ids=20 samples=10 seed=777 out=seed")
    originals = [Image.open(path).copy() for path in sorted(work.glob("seed/images/*/*.png"))]
    for number in range(20_000):
        lap, place = divmod(number, len(originals))
        paths = [work / f"n{n}" / str(number // 10) / f"{number}.png" for n in (20_000, 2000, 200) if number < n]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        ImageChops.offset(originals[place], 12 * (lap // 10), 12 * (lap % 10)).save(paths[0], compress_level=1)
        for path in paths[1:]:
            path.hardlink_to(paths[0])


def start_rows(work: Path) -> Iterator[str]:
    pair = ["n200/0/0.png", "n200/0/1.png"]
    for title, arguments in {
        "--help": ["-m", "diffpalm.generate", "--help"],
        "A misspelt key": ["-m", "diffpalm.generate", "smaples=3"],
        "import torch": ["-c", "import torch"],
        "verify on two ROIs": ["-m", "diffpalm.verify", *pair],
    }.items():
        yield f"| {title} | {min(python(work, *arguments, statuses=(0, 1, 2)) for _ in range(3))} |"


def command_rows(work: Path, photos: Path | None) -> Iterator[str]:
    lines = [
        ("generate ids={}", "50", "500"),
        ("fit_creases data={}", "n200", "n2000"),
        ("train_diffusion data={}", "n2000 steps=5", "n20000 steps=50"),
        ("train_recog data={}", "n2000 steps=15", "n20000 steps=150"),
        ("personalize steps=30 shots=3 data=n200 identities={}", "0", "0-9"),
        ("evaluate data={}", "n2000", "n20000"),
        ("assess data={}", "n2000", "n20000"),
        ("export data={}", "n2000", "n20000"),
        ("verify n200/0/0.png {}", "n200", "n2000"),
    ]
    if photos:
        from diffpalm.data.folders import find_images

        for count in (20, 200):
            (work / f"p{count}").mkdir()
            for number, photo in zip(range(count), itertools.cycle(find_images(photos))):
                shutil.copy(photo, work / f"p{count}" / f"{number}{photo.suffix}")
        lines.append(("extract_roi data={}", "p20", "p200"))
    for line, *sizes in lines:
        small, large = (command(work, line.format(size)) for size in sizes)
        yield f"| {line.format(' → '.join(sizes))} | {small} | {large} |"
