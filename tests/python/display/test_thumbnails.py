import zipfile

import media
import numpy as np
import pytest
from PIL import Image

from hfbridge.display.thumbnails import RemoteFileError, local_bytes, thumbnail

RED, BLUE = [255, 0, 0], [0, 0, 255]


def shown(image, format="PNG", mode=None, **options):
    """The pixels of a thumbnail that is as large as the image."""
    side = max(image.size if isinstance(image, Image.Image) else image.shape[:2])
    return np.asarray(thumbnail(media.encode(image, format, **options), side, mode)[0]).tolist()


def greys(*values):
    return [[[value] * 3 for value in values]]


def test_small_images_grow_by_a_whole_factor_and_stay_upright():
    pixels = media.pixels(2, 5, 3)
    picture, words = thumbnail(media.encode(pixels), 17)
    assert np.array_equal(picture, pixels.repeat(3, 0).repeat(3, 1))
    assert words == "5 wide, 2 high, RGB"


@pytest.mark.parametrize(("shape", "size"), [((100, 200), (20, 10)), ((900, 1), (1, 20))])
def test_large_images_shrink_in_proportion(shape, size):
    assert thumbnail(media.encode(media.pixels(*shape)), 20)[0].size == size


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([3, 7, 100], "uint8", (3, 7, 100)),
        ([0, 819, 4095], "uint16", (0, 51, 255)),
        ([-5, -3, 5], "int32", (0, 51, 255)),
        ([0.5, 0.6, 1, np.nan, np.inf, -np.inf], "float32", (0, 51, 255, 0, 255, 0)),
        ([np.nan], "float32", (0,)),
        ([0, 0], "uint16", (0, 0)),
        ([True, False], "bool", (255, 0)),
        ([True, True], "bool", (255, 255)),
    ],
)
def test_depths(values, dtype, expected):
    assert shown(np.array([values], dtype), "TIFF") == greys(*expected)


def test_palettes_and_inks_show_their_colours():
    palette = Image.fromarray(np.array([[1, 0]], "uint8"))
    palette.putpalette(RED + BLUE)
    assert shown(palette) == [[BLUE, RED]]
    assert shown(Image.new("CMYK", (1, 1), (0, 255, 255, 0)), "TIFF") == [[RED]]


def test_transparency_shows_the_ground():
    assert shown(np.array([[[*RED, 255], [*RED, 0]]], "uint8")) == [[RED, [238] * 3]]


def test_the_mode_of_the_feature_applies():
    assert shown(np.array([[RED]], "uint8"), mode="L") == greys(76)


def test_orientation_applies():
    exif = Image.Exif()
    exif[274] = 6
    assert shown(np.array([[RED, BLUE]], "uint8"), exif=exif) == [[RED], [BLUE]]


def test_files_on_this_machine_are_read_and_others_are_not(tmp_path):
    (tmp_path / "a").write_bytes(b"plain")
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("inner", b"zipped")
    assert local_bytes({"bytes": None, "path": str(tmp_path / "a")}) == b"plain"
    assert local_bytes({"bytes": None, "path": f"zip://inner::{tmp_path}/b.zip"}) == b"zipped"
    with pytest.raises(RemoteFileError):
        local_bytes({"bytes": None, "path": "zip://inner::elsewhere://b.zip"})
