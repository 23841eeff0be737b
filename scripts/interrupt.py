"""Kill, interrupt and starve each long command, run it again, and compare the result with an unbroken run's."""

import argparse
import json
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from safetensors.numpy import load_file

# These record times or paths, which differ between any two runs.
UNCOMPARED = ("checkpoint.pt", "config.yaml", "manifest.json", "events.out", ".lock")


def commands(palms: Path, generated: Path, photos: Path | None) -> dict[str, list[str]]:
    few = [f"data={palms}", "identities=1-20"]
    saving = ["save_minutes=0.01", "held_out=0.2"]
    lines = {
        "fit_creases": few,
        "train_diffusion": [*few, *saving, "size=32", "model.widths=[32,32]", "steps=60", "batch_size=4"],
        "generate": ["ids=20", "samples=4"],
        "personalize": [f"data={palms}", "identities=1-3", "shots=2", "steps=5", "prior_images=4", "samples=2"],
        "train_recog": [*few, *saving, "steps=50", "batch_size=16", "size=64", "parts=2"],
        "evaluate": [f"data={palms}", "identities=1-60", "allow_seen=true"],
        "assess": [f"data={generated}"],
    }
    return lines | ({"extract_roi": [f"data={photos}"]} if photos else {})


def contents(folder: Path) -> dict[str, object]:
    assert json.loads((folder / "manifest.json").read_bytes())["complete"]
    files = (path for path in folder.rglob("*") if path.is_file() and not path.name.startswith(UNCOMPARED))
    return {
        str(path.relative_to(folder)): {name: tensor.tobytes() for name, tensor in load_file(path).items()}
        if path.suffix == ".safetensors"
        else path.read_bytes()
        for path in files
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("palms", type=Path, help="a folder of ROIs, with 60 identities or more")
    parser.add_argument("--photos", type=Path, help="hand photos, to try extract_roi too")
    parser.add_argument("--small-disk", type=Path, help="an empty folder on a disk of 100 MB or so, which it fills")
    parser.add_argument("--only", nargs="*", help="the commands to try; assess needs generate")
    parser.add_argument("--seed", type=int, default=0)
    options, failures = parser.parse_args(), 0
    rng = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as scratch:
        for command, arguments in commands(options.palms, Path(scratch, "generate"), options.photos).items():
            if options.only and command not in options.only:
                continue
            line, whole = [sys.executable, "-m", f"diffpalm.{command}", *arguments], Path(scratch, command)
            start = time.monotonic()
            subprocess.run([*line, f"out={whole}"], check=True, capture_output=True)
            seconds, out = time.monotonic() - start, Path(options.small_disk or scratch, "broken")
            line.append(f"out={out}")
            endings = [fill_disk(line, out, whole, rng)] if options.small_disk else []
            for number in rng.sample([signal.SIGKILL, signal.SIGTERM, signal.SIGINT], 3):
                endings.append(stop(line, number, rng.uniform(0.25, 0.7) * seconds))
            subprocess.run(line, check=True, capture_output=True)
            ours, theirs = contents(out), contents(whole)
            differing = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
            failures += bool(differing) or "traceback" in str(endings)
            print(
                f"{command}: {', '.join(endings)}; {f'differs in {differing[:3]}' if differing else 'same result'}",
                flush=True,
            )
            shutil.rmtree(out)
    sys.exit(failures)


def stop(line: list[str], number: signal.Signals, after: float) -> str:
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        time.sleep(after)
        process.send_signal(number)
        return ending(number.name, process.communicate(timeout=60)[1], process.returncode)


def fill_disk(line: list[str], out: Path, whole: Path, rng: random.Random) -> str:
    """Leave room for only a part of what the command writes."""
    room = int(rng.uniform(0.1, 0.8) * sum(path.stat().st_size for path in whole.rglob("*")))
    filler = out.with_name("filler")
    filler.write_bytes(bytes(max(0, shutil.disk_usage(out.parent).free - room)))
    result = subprocess.run(line, capture_output=True, text=True, timeout=120)
    filler.unlink()
    return ending("full disk", result.stderr, result.returncode)


def ending(cause: str, errors: str, status: int) -> str:
    if "Traceback" in errors:
        print(errors[-2000:], file=sys.stderr)
    return f"{cause} → {status}" + " with a traceback" * ("Traceback" in errors)


if __name__ == "__main__":
    main()
