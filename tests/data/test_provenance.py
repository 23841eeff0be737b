import pytest
from PIL import Image

from diffpalm.artifacts.lineage import Lineage
from diffpalm.data.config import Source, parse_ranges
from diffpalm.data.datasets import open_palms
from diffpalm.data.provenance import lineage_of, seen_by


def tongji(shared, identities):
    return open_palms(Source(shared / "data" / "tongji", identities=parse_ranges(identities)))


@pytest.fixture(scope="module")
def lineage(shared):
    return Lineage.from_record(lineage_of([tongji(shared, "1-300")]).to_record())


@pytest.mark.parametrize(
    ("change", "quality"),
    [
        (lambda image: image, 50),
        (lambda image: image.resize((224, 224)).convert("RGB"), 75),
        (lambda image: image.resize((112, 112), Image.Resampling.BILINEAR), 75),
        (lambda image: image.transpose(Image.Transpose.TRANSPOSE).point(lambda value: 0.8 * value + 20), 90),
    ],
)
def test_altered_copies_of_real_palms_are_known(shared, lineage, tmp_path, change, quality):
    for number, path in enumerate(tongji(shared, "1-300").paths[::40]):
        with Image.open(path) as image:
            change(image).save(tmp_path / f"{number}_1.jpg", quality=quality)
    assert seen_by(lineage, open_palms(Source(tmp_path))).all()


def test_no_real_stranger_is_known(shared, lineage):
    assert not seen_by(lineage, tongji(shared, "301-450")).any()


def test_lineages_join_without_repeats(palms, strangers):
    ours, theirs = (open_palms(Source(folder)) for folder in (palms, strangers))
    assert not seen_by(lineage_of([ours]), theirs).any()
    both = lineage_of([ours]) | lineage_of([theirs, ours])
    assert both.hashes.shape == (100, 32)
    assert seen_by(both, theirs).all()
