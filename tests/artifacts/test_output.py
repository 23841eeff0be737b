from dataclasses import dataclass

import pytest

from diffpalm.artifacts.files import write_text
from diffpalm.artifacts.output import Output
from diffpalm.config import added, typed_config
from diffpalm.errors import InputError


def test_a_folder_outlives_a_new_key(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    @dataclass
    class Before:
        out: str | None
        size: int

    @dataclass
    class After(Before):
        blur: float = added(0.0)

    first, runs = Output("toy", Before(None, 3), "toy"), []
    first.produce(lambda folder: write_text(folder / "result", "made"))
    again = Output("toy", typed_config(After, {"out": None, "size": 3}), "toy")
    again.produce(runs.append, "result")
    assert (again.folder, runs) == (first.folder, [])
    with pytest.raises(InputError, match="blur"):
        Output("toy", After(str(first.folder), 3, blur=1.0), "toy").produce(runs.append, "result")
