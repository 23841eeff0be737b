import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageFilter

from diffpalm.artifacts.models import load_recogniser
from diffpalm.assessment.features import load_extractor
from diffpalm.data import parallel
from diffpalm.data.config import Source
from diffpalm.data.datasets import open_palms
from diffpalm.evaluation.embedding import embed_palms
from diffpalm.evaluation.profiles import profile_palms

HOSTILE = "<img src=x onerror=document.title=1> $\\frac$ {{7}}"


def record(folder):
    return json.loads((Path(folder) / "metrics.json").read_text("utf-8"))


def palm_pictures(folder):
    return (Path(folder) / "report.html").read_text("utf-8").count("data:image/jpeg")


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    from diffpalm import cli, generate

    folder = tmp_path_factory.mktemp("generated")
    cli.run("generate", generate.GenerateConfig, generate.main, ["ids=16", "samples=3", "capture=0", f"out={folder}"])
    return folder


def test_without_real_palms_it_gives_what_needs_none(run, generated, capsys):
    run("assess", f"data={generated}", "out=a")
    found = record("a")
    assert (found["uniqueness"], found["consistency"], found["eer"]) == (1, 1, 0)
    assert (found["precision"], found["recall"], found["leak"]) == (None, None, None)
    printed = capsys.readouterr().out
    assert "Realism and leaks were not checked" in printed
    assert "16 are too few to judge whether identities are distinct" in printed
    for damage in ("blur", "noise"):
        quality = found["quality"][damage]["quality"]
        assert quality[0] > quality[2] > quality[-1]


def test_faulty_sets_score_worse_side_by_side(run, generated, tmp_path, capsys):
    files = sorted(generated.glob("images/*/*.png"))
    for number, path in enumerate(files):
        for target, source in ((f"clones/{number // 3}", files[0]), (f"mixed/{number % 16}", path)):
            (tmp_path / target).mkdir(parents=True, exist_ok=True)
            shutil.copy(source, tmp_path / target / f"{number}.png")
    run("assess", f"data=[{generated},clones,mixed]", f"baseline={generated}", "threshold=0.8", "out=a")
    good, clones, mixed = record("a")["datasets"].values()
    assert (good["diversity"], clones["diversity"], clones["uniqueness"]) == (1, 0, 1 / 16)
    assert mixed["consistency"] < 0.2 < mixed["eer"]
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("Many identities look alike", "Identities drift", "Samples do not vary"))


@pytest.fixture(scope="module")
def few_of_tongji(shared, tmp_path_factory):
    """Two images a session of each palm, where the whole has ten."""
    folder = tmp_path_factory.mktemp("few") / "tongji"
    shutil.copytree(shared / "data" / "tongji", folder, ignore=shutil.ignore_patterns("*[1-46-9].png"))
    return folder


def test_the_audit_finds_planted_palms_and_the_page_hides_them(run, generated, few_of_tongji, tmp_path):
    tongji = few_of_tongji
    control = [f"real={tongji}", "identities=1-40", "unseen_identities=301-360"]
    shutil.copytree(generated, tmp_path / "planted")
    changes = {
        7: lambda image: image.rotate(2, Image.Resampling.BICUBIC, translate=(2, -1)),
        19: lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT).filter(ImageFilter.GaussianBlur(0.7)),
        33: lambda image: image.crop((3, 3, 126, 126)).point(lambda value: 0.8 * value + 30),
    }
    for palm, change in changes.items():  # one image each, inside a synthetic identity
        change(Image.open(tongji / "session2" / f"{10 * palm:05d}.png")).save(
            tmp_path / "planted" / "images" / f"{palm // 4:07d}" / "0001.png"
        )
    run("assess", f"data=[{generated},planted]", *control, "out=a")
    clean, planted = (each["leak"] for each in record("a")["datasets"].values())
    assert (clean["found"], planted["found"]) == (False, True)
    assert {(pair["real"], pair["mirrored"]) for pair in planted["closest"][:3]} == {
        ("7", False),
        ("19", True),
        ("33", False),
    }
    assert (planted["unseen"]["palms"], planted["unseen"]["seen_matches"] >= 3) == (40, True)

    page = (tmp_path / "a" / "report.html").read_text("utf-8")
    assert len(re.findall(r'<div class="strip"><span>not shown</span><span>not shown</span></div>', page)) >= 3
    run("assess", "data=planted", f"real={tongji}", "identities=7-9", "show_real=true", "out=b")
    assert "not shown" not in (tmp_path / "b" / "report.html").read_text("utf-8")


def test_real_strangers_are_as_realistic_as_the_other_half_and_textures_are_not(
    run, few_of_tongji, strangers, tmp_path
):
    tongji = few_of_tongji
    lines = [f"{tongji}/session1/{10 * palm:05d}.png {palm}" for palm in range(301, 321)]
    (tmp_path / "others.txt").write_text("\n".join(lines))
    run("assess", f"data=[others.txt,{strangers}]", f"real={tongji}", "identities=1-40", "out=a")
    others, textures = record("a")["datasets"].values()
    assert others["fid"] < 2 * others["realism"]["real_halves"]["fid"] < textures["fid"]
    assert others["precision"] > 0.75 > textures["precision"]  # of 12 points, whose neighbourhoods are wide
    assert others["recall"] > 0.75 and textures["recall"] < 0.25


def test_real_palms_given_as_data_are_not_pictured(run, shared, tmp_path):
    for name in ("00001.png", "00002.png", "03001.png", "03002.png"):
        (tmp_path / "session1").mkdir(exist_ok=True)
        shutil.copy(shared / "data" / "tongji" / "session1" / name, tmp_path / "session1")
    run("assess", "data=session1", "out=a")
    assert palm_pictures("a") == 0


def test_no_picture_or_name_of_a_real_palm_is_in_the_report(run, strangers, palms, tmp_path):
    for source, name in ((strangers, "ann"), (palms, "bob")):
        for folder in source.iterdir():
            shutil.copytree(folder, tmp_path / name[0] / folder.name.replace("palm", f"{name}_smith"))
    run("assess", "data=a", "real=b", "out=hidden")
    run("assess", "data=a", "real=b", "show_real=true", "out=shown")
    hidden, shown = (
        "".join(path.read_text("utf-8") for path in (tmp_path / out).glob("[!.]*")) for out in ("hidden", "shown")
    )
    assert palm_pictures("hidden") == 0 < palm_pictures("shown")
    assert "_smith" not in hidden and "ann_smith" in shown and "bob_smith" in shown


def test_variation_is_judged_by_the_recogniser_and_not_by_contrast(run, palms, tmp_path, capsys):
    for path in palms.glob("*/*.png"):
        for name in ("faint", "relit"):
            (tmp_path / name / path.parent.name).mkdir(parents=True, exist_ok=True)
        Image.open(path).point(lambda value: 96 + value // 4).save(tmp_path / "faint" / path.parent.name / path.name)
        ramp = np.linspace(-1, 1, 64) * 25 * (int(path.stem) - 1.5)
        relit = np.array(Image.open(path.with_stem("0"))) * 0.7 + 38 + ramp
        Image.fromarray(relit.clip(0, 255).astype(np.uint8)).save(tmp_path / "relit" / path.parent.name / path.name)
    run("assess", f"data=[relit,{palms}]", "real=faint", "out=a")
    assert record("a")["datasets"]["palms"]["diversity"] == pytest.approx(record("a")["real"]["diversity"], rel=0.05)
    assert "Samples vary too little" in capsys.readouterr().out.partition("\nrelit\n")[2].partition("\n\n")[0]


def test_a_biased_or_overlapping_audit_is_refused(refused, recogniser, palms, strangers):
    command = ["assess", f"data={strangers}", f"real={palms}"]
    assert "biases the audit" in refused(*command, f"leak_recogniser={recogniser}")
    assert "unseen= must be other palms" in refused(*command, "identities=1-6", "unseen_identities=6-10")
    assert "needs real=" in refused("assess", f"data={strangers}", "identities=1-3")


def test_identities_of_one_image_are_reported_and_not_scored(run, strangers, palms, recogniser):
    run("assess", f"data={strangers}", "naming=single", f"real={palms}", f"recogniser={recogniser}", "out=a")
    assert (record("a")["identities"], record("a")["eer"], record("a")["consistency"]) == (60, None, None)


def test_a_profile_does_not_depend_on_where_batches_end(strangers, recogniser, monkeypatch):
    monkeypatch.setattr(parallel, "READ_BATCH", 3)
    palms, network = open_palms(Source(strangers)), load_recogniser(str(recogniser)).network
    profile = profile_palms(palms.take(np.random.default_rng(0).permutation(60)), network)
    means = embed_palms(network, palms).reshape(12, 5, -1).mean(axis=1)
    np.testing.assert_allclose(profile.centres, means / np.linalg.norm(means, axis=1, keepdims=True), atol=1e-5)


@pytest.mark.parametrize("kind", ["clip", "dinov2"])
@torch.no_grad()
def test_public_extractors_give_their_own_features(kind, palms, tmp_path):
    import transformers

    tiny = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 14}
    palms = open_palms(Source(palms)).take([0])
    if kind == "clip":
        text = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
        model = transformers.CLIPModel(
            transformers.CLIPConfig(text_config=text, vision_config=tiny | {"image_size": 28}, projection_dim=6)
        )
        processor = transformers.CLIPImageProcessor(size={"shortest_edge": 28}, crop_size=28)
    else:
        model = transformers.Dinov2Model(transformers.Dinov2Config(**tiny))
        colour = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
        processor = transformers.CLIPImageProcessor(size={"shortest_edge": 224}, crop_size=224, **colour)
    model.eval().save_pretrained(tmp_path)
    pixels = processor(Image.open(palms.paths[0]), return_tensors="pt").pixel_values
    expected = (
        model.visual_projection(model.vision_model(pixels).pooler_output)
        if kind == "clip"
        else model(pixels).pooler_output
    )
    np.testing.assert_allclose(load_extractor(str(tmp_path), None, "", torch.device("cpu"))(palms), expected, atol=0.02)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on PATH")
@pytest.mark.parametrize("width", [360, 1300])
def test_the_page_fits_a_browser_and_names_stay_text(run, strangers, palms, tmp_path, width):
    folder = shutil.copytree(strangers, tmp_path / HOSTILE)
    (folder / "palm1").rename(folder / f"{HOSTILE}1")
    run("assess", f"data='{folder}'", f"real={palms}", "show_real=true", "out=a")
    probe = """<script>onload = () => { const page = frames[0].document, root = page.documentElement;
        document.body.textContent = JSON.stringify({overflow: root.scrollWidth - root.clientWidth,
        heading: page.querySelector("h3").textContent, images: [...page.images].map(i => i.naturalWidth)}) }</script>"""
    report = html.escape((tmp_path / "a" / "report.html").read_text("utf-8"))
    (tmp_path / "frame.html").write_text(
        f'<meta charset="utf-8">{probe}<iframe width={width} srcdoc="{report}"></iframe>', "utf-8"
    )
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
        "--no-first-run",
    ]
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    line = [
        "chromium",
        "--headless",
        "--disable-gpu",
        *quiet,
        *as_root,
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
    ]
    dom = subprocess.run(
        [*line, (tmp_path / "frame.html").as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert (seen["overflow"], seen["heading"]) == (0, HOSTILE)
    assert len(seen["images"]) > 20
    assert min(seen["images"]) > 0


def test_generate_drops_identities_near_real_palms_or_each_other(run, generated, tmp_path):
    for identity in ("0000002", "0000005"):
        shutil.copytree(generated / "images" / identity, tmp_path / "real" / identity)
    command = ["generate", "samples=1", "capture=0", "max_similarity=0.7", "avoid=real", "out=s"]
    run(*command, "ids=3")
    run(*command, "ids=6")
    assert json.loads((tmp_path / "s" / "manifest.json").read_text())["dropped"] == [2, 5]
    assert sorted(int(path.name) for path in (tmp_path / "s" / "images").iterdir()) == [1, 3, 4, 6]
    run("generate", "ids=4", "samples=1", "max_similarity=-1", "out=one")
    assert [path.name for path in (tmp_path / "one" / "images").iterdir()] == ["0000001"]
