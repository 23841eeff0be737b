"""Damaged input either reads or gives an InputError. Any other exception is a traceback for the user."""

import contextlib
import io
import json
import pickle
import random

import numpy as np
import pytest
from PIL import Image

from diffpalm import cli
from diffpalm.artifacts.paths import ASSETS
from diffpalm.artifacts.priors import read_deformations
from diffpalm.data.config import DataKeys, parse_ranges
from diffpalm.data.crease_labels import read_labels
from diffpalm.data.images import read_image
from diffpalm.data.lists import read_list
from diffpalm.data.naming import detect_rule, find_rule
from diffpalm.data.pair_lists import open_pair_lists
from diffpalm.errors import InputError
from diffpalm.evaluation.external import ExternalFile
from diffpalm.generation.config import GenerateConfig

ROUNDS = 150
PIECES = [*b"0179-,;:=[]{}()\"'\\/ \t\n#$*.+~e\x00\xff", b"null", b"9" * 5000, "²掌".encode(), b"1e999", b"${", b"../"]


def mutations(original):
    rng = random.Random(0)
    for _ in range(ROUNDS):
        data = bytearray(original)
        for _ in range(rng.randint(1, 3)):
            start, piece = rng.randrange(len(data) + 1), rng.choice(PIECES)
            piece = piece if isinstance(piece, bytes) else bytes([piece])
            data[start : start + rng.choice([0, 1, 1, 1, 4, 999])] = piece
        yield bytes(data)


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def read_pairs(path):
    with open_pair_lists(str(path), DataKeys(None, "auto", None, "all", 0)) as lists:
        return lists


PICTURE, LINE = Image.linear_gradient("L").resize((8, 8)), [[x / 9, x / 19] for x in range(5)]
FILES = {
    "list.txt": (b"a_0001.png 0\na_0002.png,1\n", read_list),
    "pairs.txt": (b"2 1\na 1 2\na 1 a 2\na_0001.png a_0002.png 1\na 2 a 1\n", read_pairs),
    "pairs.bin": (pickle.dumps(([b"x", np.zeros(2, np.uint8)] * 10, [True, False] * 5), 2), read_pairs),
    "labels.json": (json.dumps({"palms": [[LINE] * 3] * 5}).encode(), read_labels),
    "fields.json": ((ASSETS / "deformations.json").read_bytes(), lambda path: read_deformations(path, 50)),
    "scores.npz": (
        saved(lambda f: np.savez_compressed(f, scores=np.eye(2))),
        lambda p: ExternalFile.read(p).numbers("scores", 2),
    ),
    **{
        f"image.{kind}": (saved(lambda file, kind=kind: PICTURE.save(file, kind)), lambda path: read_image(path, 8, 1))
        for kind in ("png", "jpeg", "tiff", "bmp", "webp")
    },
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FILES)
def test_damaged_files(name, tmp_path):
    original, read = FILES[name]
    for image in ("a_0001.png", "a_0002.png"):
        PICTURE.save(tmp_path / image)
    (path := tmp_path / name).write_bytes(original)
    read(path)
    refusals = 0
    for data in mutations(original):
        path.write_bytes(data)
        try:
            read(path)
        except InputError as error:
            assert name in str(error) and "\n" not in str(error)
            refusals += 1
    assert refusals > 10


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("original", "parse"),
    [
        ("1-100,201-300", parse_ranges),
        (r"(?P<session>\d)/(\d+)_([LR]){1}", lambda text: find_rule(text)("d/1/20_L.png")),
        ("session1/00011.bmp", lambda text: detect_rule([f"d/{text[:255]}", "d/session2/00012.bmp"])),
    ],
)
def test_damaged_text(original, parse):
    results = []
    for data in mutations(original.encode()):
        with contextlib.suppress(InputError):
            results.append(parse(data.decode(errors="surrogateescape")))
    assert 0 < len(results) < ROUNDS


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("in_file", [False, True])
def test_damaged_settings(in_file, tmp_path, capsys):
    original = (
        b"K: 200\nprior: joint\nsampler: {grain: 0.5}\nout: a\n"
        if in_file
        else b"--K 200 prior=joint sampler.grain=0.5 out=a"
    )
    for data in list(mutations(original))[:60]:
        (tmp_path / "c.yaml").write_bytes(data)
        words = data.replace(b"\0", b"").decode(errors="replace").split(" ")
        with contextlib.suppress(SystemExit):
            cli.run("generate", GenerateConfig, id, [f"config={tmp_path / 'c.yaml'}"] if in_file else words)
        errors = capsys.readouterr().err
        assert not errors or (errors.startswith("error: ") and errors.count("\n") == 1), data[:200]
