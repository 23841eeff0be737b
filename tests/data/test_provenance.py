import base64
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from diffpalm.artifacts.models import load_generator, load_recogniser
from diffpalm.artifacts.output import read_manifest
from diffpalm.artifacts.paths import ASSETS, PRIOR_FILE, PRIVATE_FILE, RECOGNISER_FILE
from diffpalm.artifacts.priors import read_fit
from diffpalm.artifacts.templates import image_hashes
from diffpalm.data.config import Source, parse_ranges
from diffpalm.data.datasets import open_palms
from diffpalm.data.fingerprints import fingerprints
from diffpalm.data.provenance import lineage_of, own_lineage, seen_by


def tongji(shared, identities):
    return open_palms(Source(shared / "data" / "tongji", identities=parse_ranges(identities)))


@pytest.fixture(scope="module")
def lineage(shared):
    """As a recogniser in its run folder has it, with the private templates."""
    return lineage_of([tongji(shared, "1-300")])


def changed_copies(palms, folder, change, suffix, **options):
    for number, path in enumerate(palms.paths[::60]):
        with Image.open(path) as image:
            change(image).save(folder / f"{number}_1.{suffix}", **options)
    return open_palms(Source(folder))


@pytest.mark.parametrize(
    ("change", "quality"),
    [
        (lambda image: image, 50),
        (lambda image: image.resize((224, 224)).convert("RGB"), 75),
        (lambda image: image.resize((112, 112), Image.Resampling.BILINEAR), 75),
        (lambda image: image.transpose(Image.Transpose.TRANSPOSE).point(lambda value: 0.8 * value + 20), 90),
    ],
)
def test_the_private_templates_know_altered_copies(shared, lineage, tmp_path, change, quality):
    assert seen_by(lineage, changed_copies(tongji(shared, "1-300"), tmp_path, change, "jpg", quality=quality)).all()


@pytest.mark.parametrize(
    ("change", "suffix"),
    [
        (lambda image: image, "bmp"),
        (lambda image: image.rotate(90).convert("RGB"), "tiff"),
        (lambda image: image.transpose(Image.Transpose.TRANSVERSE), "webp"),
        (lambda image: Image.fromarray(np.array(image, np.uint16) * 257), "png"),
    ],
)
def test_the_bundled_weights_know_lossless_copies(shared, tmp_path, change, suffix):
    copies = changed_copies(tongji(shared, "1-300"), tmp_path, change, suffix, lossless=True)
    assert seen_by(load_recogniser("bundled").lineage, copies).all()


def test_no_real_stranger_is_known(shared, lineage):
    assert not seen_by(lineage, tongji(shared, "301-450")).any()


def test_the_bundled_files_record_their_training_palms_and_no_others(shared, lineage):
    assert load_generator("bundled_grey").lineage.digests == lineage.digests
    assert read_fit(ASSETS / PRIOR_FILE)[1].digests == lineage.digests
    scanner = [Source(shared / "data" / "polyu_ms", identities=parse_ranges(each)) for each in ("1-20", "251-270")]
    trained, unseen = map(open_palms, scanner)
    for stored in (load_generator("bundled"), load_recogniser("bundled")):
        assert stored.lineage.digests > lineage.digests
        assert seen_by(stored.lineage, trained).all() and not seen_by(stored.lineage, unseen).any()


def test_another_photo_finds_its_palm_among_templates_but_not_among_digests(shared):
    """The attack on 0.1.0: enrol one session, and look for the record that is nearest to a photo from the other."""
    palms = tongji(shared, "1-300")
    enrolled = palms.take([row for row, label in enumerate(palms.labels) if label.session == "1"])
    probes = palms.take(np.flatnonzero(palms.places() == 10))
    known, asked = fingerprints(enrolled.paths), fingerprints(probes.paths)

    def found_first(records, queries):
        ours, theirs = (np.unpackbits(each, axis=1) * 2.0 - 1 for each in (records, queries))
        return (enrolled.classes()[(theirs @ ours.T).argmax(axis=1)] == probes.classes()).sum()

    assert found_first(image_hashes(known.thumbnails), image_hashes(asked.thumbnails)) > 200
    assert found_first(*(np.array([list(digest) for digest in each.digests], np.uint8) for each in (known, asked))) <= 5
    stored = base64.b64decode(own_lineage(enrolled).to_record()["digests"])
    assert stored == b"".join(sorted(known.digests))


def test_nothing_in_the_repository_holds_a_real_palms_template(lineage):
    root = Path(__file__).parents[2]
    files = [path for folder in ("diffpalm/assets", "tests/formats") for path in (root / folder).rglob("*.*")]
    assert len(files) > 30 and not [path for path in files if holds_any(path, lineage.templates)]


def holds_any(path, templates):
    data = path.read_bytes()
    blobs = [
        data,
        *(base64.b64decode(text + b"AAA"[: -len(text) % 4]) for text in re.findall(rb"[A-Za-z0-9+/]{40,}", data)),
    ]
    return any(bytes(template) in blob for template in templates[:: max(1, len(templates) // 50)] for blob in blobs)


def test_only_the_private_file_holds_templates(run, generator, recogniser, palms, tmp_path):
    run("generate", f"generator={generator}", "ids=2", "samples=1", "out=s")
    run("personalize", f"data={palms}", f"family.generator={generator}", "steps=0", "samples=1", "out=p")
    templates = lineage_of([open_palms(Source(palms))]).templates
    files = [path for folder in (tmp_path, generator, recogniser) for path in folder.rglob("*.*") if path.is_file()]
    assert [path for path in files if holds_any(path, templates)] == [recogniser / PRIVATE_FILE]
    assert (recogniser / PRIVATE_FILE).stat().st_mode & 0o077 == 0


def test_weights_that_left_their_folder_still_refuse_their_palms(refused, recogniser, palms, tmp_path):
    shutil.copy(recogniser / RECOGNISER_FILE, tmp_path)
    assert "10 identities of palms went" in refused("evaluate", f"recogniser={RECOGNISER_FILE}", f"data={palms}")


def test_lineages_join_without_repeats(palms, strangers):
    ours, theirs = (open_palms(Source(folder)) for folder in (palms, strangers))
    assert not seen_by(lineage_of([ours]), theirs).any()
    both = lineage_of([ours]) | lineage_of([theirs, ours])
    assert len(both.digests) == len(both.templates) == 100
    assert seen_by(both, theirs).all()


@pytest.mark.parametrize("name", ["ann_left", "0000002"])
def test_real_palms_put_into_a_generated_dataset_stay_real(
    run, refused, generator, recogniser_training, strangers, tmp_path, name
):
    run("generate", f"generator={generator}", "ids=4", "samples=2", "out=s")
    (folder := tmp_path / "s" / "images" / name).mkdir(exist_ok=True)
    for number in (1, 2):
        shutil.copy(strangers / "palm3" / f"{number}.png", folder / f"000{number}.png")
    run(*recogniser_training, "data=s", "steps=1", "out=r")
    assert load_recogniser("r").training["trained_on_real"]
    assert b"ann_left" not in (tmp_path / "r" / RECOGNISER_FILE).read_bytes()
    assert "1 identities of strangers went" in refused("evaluate", "recogniser=r", f"data={strangers}")


def test_an_identity_is_known_however_it_is_rendered(run, refused, generator, recogniser_training, tmp_path):
    generate = ["generate", f"generator={generator}", "ids=3", "samples=2"]
    run(*generate, "save_creases=true", "out=drawn")
    run(*generate, "creases=drawn/creases", "seed=5", "out=given")
    run(*recogniser_training, "data=[drawn,given]", "steps=1", "out=r")
    for number, change in enumerate(["steps=3", "K=250", "prior=joint", "creases=drawn/creases seed=1"]):
        run(*generate, *change.split(), f"out={number}")
        assert "3 identities" in refused("evaluate", "recogniser=r", f"data={number}")
    for path in tmp_path.glob("0/images/*/*"):
        Image.open(path).save(path)  # which loses its mark
    assert "3 identities" in refused("evaluate", "recogniser=r", "data=0")
    run(*generate, "seed=1", "out=other")
    run("evaluate", "recogniser=r", "data=other")
    assert "0000001.png" not in json.dumps(read_manifest(tmp_path / "given"))  # a map's name could be a person's
