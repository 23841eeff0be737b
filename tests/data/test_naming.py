import re
from pathlib import Path

import numpy as np
import pytest

from diffpalm.data.config import Source, parse_ranges
from diffpalm.data.datasets import open_datasets, open_palms
from diffpalm.errors import InputError


def touch(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def groups(palms, root):
    found = {}
    for path, label in zip(palms.paths, palms.labels, strict=True):
        found.setdefault(label.identity, set()).add(path.relative_to(root).as_posix())
    return sorted(map(sorted, found.values()))


LAYOUTS = {
    "tongji": [["session1/00001.bmp", "session1/00010.bmp", "Session2/00003_ROI.BMP"], ["session1/00011.bmp"]],
    "casia": [["0001/0001_m_l_01.jpg", "0001/0001_M_L_02.JPG"], ["0001/0001_m_r_01.jpg"], ["0002/0002_f_l_01.jpg"]],
    "polyu": [["PolyU_004_F_07.bmp", "polyu_4_S_01_ROI.bmp"], ["PolyU_005_F_07.bmp"]],
    "polyu_ms": [["Blue/001/1_01.jpg", "NIR/001/2_01.jpg"], ["Blue/002/1_01.jpg"]],
    "iitd": [["Segmented/Left/001_1.bmp", "Segmented/Left/001_2.bmp"], ["Segmented/Right/001_1.bmp"]],
    "mpd": [["001_1_h_l_01.jpg", "001_2_m_l_03.jpg"], ["001_1_h_r_01.jpg"]],
    "xjtu_up": [["iPhone/Flash/L_001/a.jpg", "huawei/Nature/L_001/b.jpg"], ["iPhone/Flash/R_001/a.jpg"]],
    "numbered": [["train/0001_0007.bmp", "test/0001_0008.bmp"], ["train/0002_0007.bmp"]],
    "folders": [["Zoë, 2/a.png", "Zoë, 2/b.png"], ["=sum/a.png"]],
}


@pytest.mark.parametrize("naming", LAYOUTS)
def test_published_layouts_are_recognised_among_clutter(tmp_path, naming):
    names = [name for palm in LAYOUTS[naming] for name in palm]
    touch(tmp_path, [*names, "Thumbs.db", "._00001.bmp", ".ipynb_checkpoints/x.png", "__MACOSX/x.png"])
    palms = open_palms(Source(tmp_path))
    assert palms.naming == naming
    assert groups(palms, tmp_path) == sorted(map(sorted, LAYOUTS[naming]))


def test_a_folder_for_each_hand_keeps_hands_and_people_apart(tmp_path):
    touch(tmp_path, ["ann/left/a.png", "ann/Right/a.png", "bob/left/a.png"])
    assert open_palms(Source(tmp_path)).identities == ["ann/Right", "ann/left", "bob/left"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["00001.bmp", "00011.bmp"], "cannot tell"),
        (["session1/a.png", "session2/a.png"], "cannot tell"),
        (["ann/left_1.png", "ann/right_1.png", "bob/left_1.png"], "cannot tell"),
        (["day one/ann/a.png", "day two/ann/a.png"], "cannot tell"),
        (["nikon/001_1.png", "nikon/002_1.png", "canon/001_1.png"], "ambiguous: set naming=numbered or naming=folders"),
        (["ann/session1/01.png", "bob/session1/01.png"], "cannot tell"),
        (["L/001_1.bmp", "R/001_1.bmp"], "cannot tell"),
        (["001/LeftPalm1.png", "001/RightPalm1.png"], "cannot tell"),
        (["ann/day1/20240101_120011.jpg", "bob/day1/20240102_120011.jpg"], "cannot tell"),
        (["001/LH/001_1.png", "001/RH/001_1.png", "002/LH/002_1.png"], "ambiguous"),
        (["ann/left/1_1.png", "bob/left/1_1.png"], "ambiguous"),
        (["session1/00001.bmp", "session1/00002.bmp", "session1/cover.png"], "cover.png does not fit naming=tongji"),
    ],
)
def test_an_unclear_layout_is_not_guessed(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        open_palms(Source(touch(tmp_path, names)))


@pytest.mark.parametrize("layout", ["session{s}/p{p}/a.png", "p{p}/Session_0{s}/a.png", "p{p}_day{s}/a.png"])
def test_a_session_folder_makes_no_second_palm(tmp_path, layout):
    touch(tmp_path, [layout.format(s=s, p=p) for s in (1, 2) for p in (1, 2)])
    assert sorted(open_palms(Source(tmp_path, "folders")).labels) == [(f"p{p}", s) for p in "12" for s in "12"]


def test_sessions_may_spell_a_palm_differently(tmp_path):
    touch(tmp_path, ["session1/p01/a.png", "session2/P1/a.png", "session2/P10/a.png"])
    assert [label.identity for label in open_palms(Source(tmp_path, "folders")).labels] == ["p01", "p01", "P10"]


def test_a_name_under_two_unknown_folders_is_not_guessed(tmp_path):
    touch(tmp_path, ["blue/p1/a.png", "red/p1/a.png", "red/p2/a.png"])
    with pytest.raises(InputError, match="whether blue/p1 and red/p1 are one palm") as error:
        open_palms(Source(tmp_path, "folders"))
    last, every = re.findall(r"'naming=(.*?)'", str(error.value))
    assert [len(open_palms(Source(tmp_path, naming)).identities) for naming in (last, every)] == [2, 3]


def test_a_generator_needs_no_identities(tmp_path):
    assert open_palms(Source(touch(tmp_path, ["a.jpg", "b.jpg"])), need_identities=False).naming == "single"


def test_a_regular_expression_names_identity_and_session(tmp_path):
    touch(tmp_path, ["v1-p07L.png", "v2-p7L.png", "v1-p07R.png"])
    palms = open_palms(Source(tmp_path, r"^v(?P<session>\d)-p(\d+)([LR])"))
    assert sorted(palms.labels) == [("7_L", "1"), ("7_L", "2"), ("7_R", "1")]


@pytest.mark.parametrize("line", ["./a b/{}.png {}", "a b\\{}.png\t{}\r", '"a b/{}.png",{}', "a b/{}.png; 00{} \n"])
def test_list_files_as_people_write_them(tmp_path, line):
    touch(tmp_path, ["a b/x.png", "a b/y.png", "a b/z.png"])
    lines = [line.format(*entry) for entry in (("x", 0), ("y", 1), ("z", 0))]
    (tmp_path / "list.txt").write_text("\n".join(lines), encoding="utf-8-sig")
    palms = open_palms(Source(tmp_path / "list.txt"))
    assert [(path.stem, label.identity) for path, label in zip(palms.paths, palms.labels, strict=True)] == [
        ("x", "0"),
        ("y", "1"),
        ("z", "0"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x.png 0\ngone.png 1", "line 2: gone.png"),
        ("x.png", "line 1"),
        ("x.png NaN", "missing value"),
        ("x.png 0\nx.png 1", "twice"),
    ],
)
def test_a_bad_list_line_is_named(tmp_path, text, message):
    (touch(tmp_path, ["x.png"]) / "list.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        open_palms(Source(tmp_path / "list.txt"))


def test_ranges_select_exactly_their_numbers():
    rng = np.random.default_rng(0)
    for _ in range(50):
        spans = np.sort(rng.integers(0, 60, (3, 2)), axis=1)
        parsed = parse_ranges(", ".join(f"{low}-{high}" if low < high else f"{low}" for low, high in spans))
        assert {n for span in parsed for n in span} == {
            n for n in range(60) if ((spans[:, 0] <= n) & (n <= spans[:, 1])).any()
        }
    for bad in ("", "5-1", "1-", "1-2-3", "1.5"):
        with pytest.raises(InputError, match="identities"):
            parse_ranges(bad)


def test_selection_is_by_number_and_the_split_shares_no_identity(tmp_path):
    touch(tmp_path, [f"p{number}/a.png" for number in (2, 9, 10, 11, 30)])
    assert open_palms(Source(tmp_path, identities=parse_ranges("3-10,30"))).identities == ["p9", "p10", "p30"]
    train, test = open_datasets([Source(tmp_path, split="train"), Source(tmp_path, split="test")])
    assert (train.identities, test.identities) == (["p2", "p9"], ["p10", "p11", "p30"])
    assert train.name != test.name


def test_names_without_numbers_are_selected_by_position(tmp_path):
    touch(tmp_path, ["ann/a.png", "bob/a.png", "cat/a.png"])
    assert open_palms(Source(tmp_path, identities=parse_ranges("2-3"))).identities == ["bob", "cat"]


def test_the_real_tongji_folder(shared):
    palms = open_palms(Source(shared / "data" / "tongji", identities=parse_ranges("301-450")))
    assert str(palms) == "tongji: 150 identities, 3,000 images, 20 per identity (naming=tongji)"
    assert (Path(*palms.paths[0].parts[-2:]), palms.labels[0]) == (Path("session1/03001.png"), ("301", "1"))


def test_a_list_from_a_spreadsheet(tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.png").touch()
    (tmp_path / "list.csv").write_text(";a.png;007;\n;b.png;7.0;\n;;;\n;c.png;70;\n")
    assert [label.identity for label in open_palms(Source(tmp_path / "list.csv")).labels] == ["7", "7", "70"]
