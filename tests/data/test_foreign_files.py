import json
import shutil

import pytest
from PIL import Image

from diffpalm.data.config import DataKeys, Source, parse_ranges
from diffpalm.data.datasets import open_palms
from diffpalm.data.images import read_photo
from diffpalm.data.pair_lists import open_pair_lists
from diffpalm.data.score_lists import read_scores
from diffpalm.errors import InputError

NAMES = ["session1/00001.png", "session2/00001.png", "session1/00011.png", "session2/00011.png"]


@pytest.fixture
def listed(tmp_path):
    for name in NAMES:
        (tmp_path / "my set" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "my set" / name).touch()

    def write(line, header=None):
        rows = [line.format(path=f"my set/{name}", palm=n // 2, row=n, shot=n % 2) for n, name in enumerate(NAMES)]
        (tmp_path / "list.txt").write_text("\r\n".join([*filter(None, [header]), *rows]))
        return tmp_path / "list.txt"

    return write


def classes(path, naming="auto"):
    return open_palms(Source(path, naming)).classes().tolist()


@pytest.mark.parametrize(
    ("line", "header"),
    [
        ("{path},{palm}", "path,label"),
        ("{path} {palm}", "file who"),
        ("{palm};{path}", None),
        ("{palm} {path}", None),
        ("{row}\t{palm}.000\t{path}", None),
        ("{row},{path},{palm},{shot}", ",filename,palm_id,shot"),
        ("{row},{path},{palm}", "id,path,Class"),
        ("{path} | {palm} | train", None),
        ("7,{path},{palm}", "subject,path,hand"),
        ("E:\\lab\\sets/{path} {palm}", None),
        ("/home/lab/{path} {palm}", None),
        ("{path}", None),
    ],
)
def test_lists_in_other_tools_forms(listed, line, header):
    assert classes(listed(line, header)) == [0, 0, 1, 1]


def test_a_name_may_stand_before_its_path(listed, tmp_path):
    (tmp_path / "my set" / "a.txt").write_text(
        "\n".join(f"{'ann' if n < 2 else 'bob'} {x}" for n, x in enumerate(NAMES))
    )
    assert classes(tmp_path / "my set" / "a.txt") == [0, 0, 1, 1]


def test_two_hands_of_a_subject_stay_apart(tmp_path):
    rows = [(f"{n}.png", n // 4, "LR"[n % 2]) for n in range(8)]
    for name, *_ in rows:
        (tmp_path / name).touch()
    (tmp_path / "a.csv").write_text("\n".join(["file,subject_id,hand", *(",".join(map(str, row)) for row in rows)]))
    assert classes(tmp_path / "a.csv") == [0, 1, 0, 1, 2, 3, 2, 3]


def test_an_unclear_column_is_chosen_by_naming(listed):
    path = listed("{path} {shot} {palm}")
    with pytest.raises(InputError, match="naming=column:2 or naming=column:3"):
        classes(path)
    assert (classes(path, "column:3"), classes(path, "column:2+3")) == ([0, 0, 1, 1], [0, 2, 1, 3])
    with pytest.raises(InputError, match=r"columns of .* are 1, 2, 3"):
        classes(path, "column:9")


def test_a_rule_applies_to_a_list_unless_they_disagree(listed):
    assert open_palms(Source(listed("{path} {palm}"), "tongji")).labels == [(p, s) for p in "12" for s in "12"]
    with pytest.raises(InputError, match="disagree"):
        classes(listed("{path} {shot}"), "tongji")


def test_labels_from_zero_are_not_counted_from_one(listed):
    path = listed("{path} {row}")
    for text, advice in (("1-2", "write 0-1"), ("3-4", "write 2-3")):
        with pytest.raises(InputError, match=advice):
            open_palms(Source(path, identities=parse_ranges(text)))
    assert open_palms(Source(path, identities=parse_ranges("0-1"))).identities == ["0", "1"]


def test_session_folders_need_no_rule_and_palms_go_by_name(tmp_path):
    for name in (f"session{s}/{who}/{side}/1.png" for s in "12" for who in ("ann", "anna") for side in "LR"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    palms = open_palms(Source(tmp_path, identities=parse_ranges("ann,anna/R")))
    assert (palms.identities, len(palms.paths)) == (["ann/L", "ann/R", "anna/R"], 6)
    with pytest.raises(InputError, match="names bob"):
        open_palms(Source(tmp_path, identities=parse_ranges("bob")))


@pytest.mark.parametrize(
    ("line", "header"),
    [
        ("{flag} {a} {b}", None),
        ("{a},{b},{word}", "first,second,same"),
        ("{n};{a};{b};{sign}", None),
        ("D:/x/{a}\tD:/x/{b}\t{flag}", None),
        ("{a} {flag}\n{b} {flag}", None),
    ],
)
def test_pair_lists_in_other_tools_forms(listed, tmp_path, line, header):
    lines = [header] if header else []
    for n in range(12):
        flag, b = 1 - n % 2, f"my set/{NAMES[1 + n % 2]}"
        lines.append(line.format(a=f"my set/{NAMES[0]}", b=b, n=n, flag=flag, word=bool(flag), sign=2 * flag - 1))
    (tmp_path / "pairs.txt").write_text("\n".join(lines))
    with open_pair_lists(tmp_path / "pairs.txt", DataKeys(None, check_rois=False)) as (pairs,):
        seconds = [pairs.palms.paths[row].stem for row in pairs.rows[:, 1]]
        assert (pairs.same.sum(), pairs.same.tolist()) == (6, [stem == "00001" for stem in seconds])


@pytest.mark.parametrize(
    "text",
    [
        "1 0.9\n0 0.25\n0 1e-1",
        "score,label\n0.9,genuine\n.25,impostor\n0.1,impostor",
        "0,9;1\n0,25;-1\n0,1;-1",
        "a.png b.png 0.9 True\na.png c.png 0.25 False\nb.png c.png 0.1 False",
        "5 5 x 0.9\n5 6 y 0.25\n6 7 z 0.1",
        "probe_subject_id,bio_ref_subject_id,score\nann,ann,0.9\nann,bob,0.25\nbob,ann,0.1",
    ],
)
def test_scores_as_text(tmp_path, text):
    (tmp_path / "s.txt").write_text(text)
    assert {k: v.tolist() for k, v in read_scores(tmp_path / "s.txt").items()} == {
        "genuine": [0.9],
        "impostor": [0.25, 0.1],
    }


@pytest.mark.parametrize(("text", "cause"), [("0.9\n0.1", "marks genuine"), ("1 0.9 0.8\n0 0.1 0.2", "2 columns")])
def test_unclear_scores_are_refused(tmp_path, text, cause):
    (tmp_path / "s.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_scores(tmp_path / "s.txt")


def test_a_phones_photos(tmp_path):
    Image.new("L", (12_000, 9000), 90).save(tmp_path / "large.jpg")
    assert read_photo(tmp_path / "large.jpg").shape == (1125, 1500, 3)
    (tmp_path / "a.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    with pytest.raises(InputError, match="export it as a JPEG"):
        read_photo(tmp_path / "a.HEIC")


@pytest.mark.parametrize(
    ("case", "arguments", "expected"),
    [
        ("list_header", "data=all.csv", {"genuine_pairs": 36, "impostor_pairs": 240}),
        ("list_label_first", "data=all.txt", {"genuine_pairs": 36, "impostor_pairs": 240}),
        ("list_foreign_root", "data=all.txt", {"genuine_pairs": 36, "impostor_pairs": 240}),
        ("list_sessions", "data=all.txt naming=tongji protocol=cross_session", {"genuine_pairs": 24}),
        ("pairs_csv_header", "pairs=pairs.csv data=palms", {"genuine_pairs": 12, "impostor_pairs": 12}),
        ("pairs_one_fold", "pairs=pairs.txt data=palms", {"genuine_pairs": 12, "impostor_pairs": 12}),
        ("scores_text", "scores=scores.txt", {"eer": 0, "genuine_pairs": 20, "impostor_pairs": 40}),
    ],
)
def test_the_collected_cases(shared, run, tmp_path, case, arguments, expected):
    shutil.copytree(shared / "cases" / case, tmp_path, dirs_exist_ok=True)
    run("evaluate", *arguments.split(), "resamples=0", "out=e")
    (metrics,) = json.loads((tmp_path / "e" / "metrics.json").read_text())["datasets"].values()
    assert {key: metrics[key] for key in expected} == expected


def test_the_collected_cases_that_must_be_refused(shared, refused):
    cases = shared / "cases"
    assert "write 0-5" in refused("evaluate", f"data={cases}/list_zero_based/all.txt", "identities=1-6")
    assert "0.json is not text in UTF-8" in refused("fit_creases", f"labels={cases}/labelme_gbk/labels")
