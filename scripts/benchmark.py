"""Time every feature beside its baseline, and at ten times its usual size. It prints the tables of docs/performance.md.

Each case runs in a process of its own, on palms that are generated for the occasion.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.commands import command_rows, make_inputs, start_rows

KERNELS = ("generation", "official", "train_diffusion", "train_recog", "classes", "scoring", "api", "matching")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of start, commands, {', '.join(KERNELS)}; by default all")
    parser.add_argument("--photos", type=Path, help="a folder of hand photos, to time extract_roi too")
    options = parser.parse_args()
    parts = options.parts or ("start", *KERNELS, "commands")
    if unknown := set(parts) - {"start", "commands", *KERNELS}:
        parser.error(f"unknown part {unknown.pop()}")
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(work / "compiled")  # a first run pays for compiling
        make_inputs(work)
        for part in parts:
            print(f"\n## {part}", flush=True)
            if part in KERNELS:
                line = [sys.executable, "-m", "benchmarks.kernels", part, name]
                subprocess.run(line, cwd=Path(__file__).parent, check=True)
            else:
                for row in start_rows(work) if part == "start" else command_rows(work, options.photos):
                    print(row, flush=True)


if __name__ == "__main__":
    main()
