import importlib.util
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from diffpalm import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("diffpalm/assets/*.md")]


@pytest.mark.parametrize("page", ["extending.md", "python.md"])
def test_the_examples_run(page, tmp_path):
    blocks = re.findall(r"```(\w+)(?: file=(\S+))?\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)
    commands = []
    for _, name, text in blocks:
        if name:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, "utf-8")
        else:
            commands += text.splitlines()
    assert len(commands) >= 2
    if not importlib.util.find_spec("onnxruntime"):
        commands = [command for command in commands if "onnx" not in command]
    for command in commands:
        result = subprocess.run(
            [sys.executable, *shlex.split(command)[1:]], cwd=tmp_path, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
    assert list(tmp_path.glob("runs/*/images/0000001/0002.png"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_use_real_keys(page):
    jobs, text = [], page.read_text("utf-8")
    for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", text):
        titles = re.findall(r"^#+ (.*)", (page.parent / (link or page.name)).read_text("utf-8"), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], anchor
    for command, rest in re.findall(r"^python -m diffpalm\.(\w+)(.*)", text.replace("\\\n", ""), re.MULTILINE):
        arguments = shlex.split(rest, comments=True)
        if not any(a.startswith("config=") and "." in a for a in arguments):
            schema = getattr(
                importlib.import_module(f"diffpalm.{command}"), command.title().replace("_", "") + "Config"
            )
            cli.run(command, schema, jobs.append, arguments)  # a bad key or value exits
    assert len(jobs) >= len(re.findall(r"^python -m diffpalm\.(?!.*config=\S*\.)", text, re.MULTILINE))
