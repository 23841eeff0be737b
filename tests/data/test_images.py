import cv2
import numpy as np
import pytest
from PIL import Image

from diffpalm.data import images
from diffpalm.data.images import has_colour, read_image, read_photo, upright_pixels
from diffpalm.errors import InputError

GREY = (4 * np.arange(32)[:, None] + 3 * np.arange(32)).astype(np.uint8)


def sideways(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).save(path, exif=exif, quality=98)


SAVERS = {
    "plain.BMP": Image.fromarray(GREY).save,
    "sixteen.png": Image.fromarray(GREY.astype(np.uint16) * 257).save,
    "big_endian.tiff": Image.fromarray((GREY.astype(np.uint16) * 256).astype(">u2")).save,
    "palette.png": Image.fromarray(GREY).convert("P").save,
    "alpha.png": Image.fromarray(GREY).convert("RGBA").save,
    "cmyk.tiff": Image.fromarray(GREY).convert("CMYK").save,
    "lossless.webp": lambda path: Image.fromarray(GREY).save(path, lossless=True),
    "sideways.jpg": sideways,
}


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("channels", [1, 3])
def test_every_encoding_reads_the_same(tmp_path, name, channels):
    SAVERS[name](tmp_path / name)
    pixels = read_image(tmp_path / name, 32, channels)
    assert pixels.shape == (channels, 32, 32)
    assert np.abs(pixels.astype(int) - GREY).max() <= 1


@pytest.mark.parametrize("suffix", ["png", "tiff", "ppm"])
@pytest.mark.parametrize("gain", [1, 4, 16, 64, 257])
def test_16_bit_colour_reads_as_its_8_bits(tmp_path, suffix, gain):
    colour = np.dstack([GREY, GREY.T, 255 - GREY])
    cv2.imwrite(str(path := tmp_path / f"a.{suffix}"), colour[..., ::-1].astype(np.uint16) * gain)
    assert np.array_equal(read_photo(path), colour)
    assert np.array_equal(upright_pixels(Image.open(path)), colour)


def test_rotate_turns_clockwise(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "a.png")
    assert np.array_equal(read_image(tmp_path / "a.png", 32, 1, rotate=90)[0], np.rot90(GREY, -1))


def test_grey_saved_as_rgb_is_not_colour(tmp_path):
    Image.fromarray(GREY).convert("RGB").save(tmp_path / "grey.jpg")
    Image.new("RGB", (8, 8), (200, 160, 140)).save(tmp_path / "skin.jpg")
    assert not has_colour([tmp_path / "grey.jpg"])
    assert has_colour([tmp_path / "skin.jpg"])


@pytest.mark.parametrize("name", ["cut.png", "cut.jpg", "cut.bmp"])
def test_a_truncated_image_is_named(tmp_path, name):
    Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)).save(path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        read_image(path, 32, 1)


def test_a_huge_image_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    Image.fromarray(GREY).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="more than 1,000 pixels"):
        read_image(tmp_path / "a.png", 32, 1)
