"""The `diffpalm` console command: `diffpalm generate …` is `python -m diffpalm.generate …`."""

import ast
import runpy
import sys
from pathlib import Path

from diffpalm import __version__

_DATA_COMMANDS = ("extract_roi", "fit_creases", "train_diffusion", "distil", "generate", "personalize", "assess")
_MATCHING_COMMANDS = ("train_recog", "adapt", "calibrate", "evaluate", "pipeline", "enrol", "verify", "export")
COMMANDS = (*_DATA_COMMANDS, *_MATCHING_COMMANDS, "clean")


def main() -> None:
    verb = sys.argv.pop(1) if len(sys.argv) > 1 else "--help"
    if verb in ("-h", "--help", "help"):
        print("diffpalm COMMAND [key=value ...]\n", *map(_summary, COMMANDS), sep="\n")
        print("\ndiffpalm COMMAND --help explains its keys.")
    elif verb == "--version":
        print(__version__)
    elif (command := verb.replace("-", "_")) in COMMANDS:
        runpy.run_module(f"diffpalm.{command}", run_name="__main__", alter_sys=True)
    else:
        print(f"error: unknown command {verb}: choose one of {', '.join(COMMANDS)}", file=sys.stderr)
        raise SystemExit(2)


def _summary(command: str) -> str:
    """The first line of its docstring, read without importing it."""
    text = ast.get_docstring(ast.parse(Path(__file__).with_name(f"{command}.py").read_bytes())) or ""
    return f"  {command:<17}{text.splitlines()[0]}"


if __name__ == "__main__":
    main()
