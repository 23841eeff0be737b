import pytest
from PIL import Image

from diffpalm.data.config import Source, parse_ranges
from diffpalm.data.datasets import open_palms
from diffpalm.data.lineage import Lineage


def tongji(shared, identities):
    return open_palms(Source(shared / "data" / "tongji", identities=parse_ranges(identities)))


@pytest.fixture(scope="module")
def lineage(shared):
    return Lineage.from_record(Lineage.of([tongji(shared, "1-300")]).to_record())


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
    assert lineage.seen(open_palms(Source(tmp_path))).all()


def test_no_real_stranger_is_known(shared, lineage):
    assert not lineage.seen(tongji(shared, "301-450")).any()


def test_lineages_join_without_repeats(palms, strangers):
    ours, theirs = (open_palms(Source(folder)) for folder in (palms, strangers))
    assert not Lineage.of([ours]).seen(theirs).any()
    both = Lineage.of([ours]) | Lineage.of([theirs, ours])
    assert both.hashes.shape == (100, 32)
    assert both.seen(theirs).all()
