"""PIL images from the store, against those of `datasets`."""

import copy
import pickle

import datasets
import media
import numpy as np
import pytest
from identical import described
from PIL import ExifTags, Image, ImageDraw, ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from torch.utils.data import DataLoader

from hfbridge import compat, vision
from hfbridge.media.images import native

pytestmark = pytest.mark.usefixtures("eager")
PHOTO = Image.fromarray(media.pixels(21, 34, 3))


def turned(format, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return media.encode(PHOTO, format, exif=exif)


PNG = media.encode(PHOTO, dpi=(72, 72))
USUAL = [media.encode(PHOTO, "JPEG", comment="hello"), media.encode(PHOTO.convert("L")), PNG]
FILES = [
    *USUAL,
    PNG[:-12] + media.png_chunk(b"tEXt", b"late\0words") + PNG[-12:],
    media.encode(PHOTO.convert("P"), transparency=3),
    *(media.encode(PHOTO.convert(mode)) for mode in ("1", "LA", "RGBA")),
    media.encode(media.pixels(4, 5, dtype="uint16")),
    media.encode(PHOTO.convert("CMYK"), "JPEG"),
    media.encode(PHOTO, "GIF", save_all=True, append_images=[PHOTO.rotate(9)]),
    *(turned(format, n) for format in ("JPEG", "PNG") for n in (1, 3, 6)),
]


def in_full(value):
    if isinstance(value, dict):
        return [(name, in_full(inner)) for name, inner in value.items()]
    if isinstance(value, list):
        return list(map(in_full, value))
    if not isinstance(value, Image.Image):
        return described(value)
    facts = [getattr(value, name, None) for name in ("info", "filename", "text", "n_frames")]
    return described(value), facts, value.getpalette(), value.readonly, pickle.dumps(value)


def both(cells, **feature):
    hf = media.files(cells, datasets.Image(**feature)).add_column("n", range(len(cells)))
    return compat.Dataset(hf), hf


def with_sizes(batch):
    return batch | {"size": [image.size for image in batch["x"]]}


READS = [
    lambda ds: [ds[0], ds[-1], ds[:], ds[[4, 1, 1]]],
    lambda ds: list(ds),
    lambda ds: list(ds.iter(5)),
    lambda ds: list(DataLoader(ds.shuffle(seed=0), 4, collate_fn=list)),
]


@pytest.mark.parametrize("transform", [None, with_sizes])
@pytest.mark.parametrize("mode", [None, "RGB"])
@pytest.mark.parametrize("as_paths", [False, True])
@pytest.mark.filterwarnings("ignore:Palette images with Transparency")
@pytest.mark.slow
def test_they_cannot_be_told_apart(kernels, transform, mode, as_paths, tmp_path):
    cells = list(FILES)
    for n, data in enumerate(FILES if as_paths else ()):
        (path := tmp_path / str(n)).write_bytes(data)
        cells[n] = {"bytes": None, "path": str(path)}
    ours, theirs = (
        ds.with_transform(transform) if transform else ds for ds in both(cells, mode=mode)
    )
    for read in READS * 2:
        assert in_full(read(ours)) == in_full(read(theirs))


@pytest.mark.parametrize("transform", [None, with_sizes])
def test_a_later_read_decodes_nothing(kernels, transform, monkeypatch):
    ours, theirs = (ds.with_transform(transform) if transform else ds for ds in both(USUAL))
    expected = in_full(theirs[:])
    ours[:]
    monkeypatch.setattr(native, "shapes", None)
    monkeypatch.setattr(ImageFile.ImageFile, "load_seek", None, raising=False)
    assert in_full(ours[:]) == expected


def test_drawing_on_one_changes_no_other():
    ours, theirs = both(USUAL)
    for _ in range(3):
        for image, expected in zip(ours[:]["x"], theirs[:]["x"], strict=True):
            np.testing.assert_array_equal(image, expected)
            image.paste(0, (0, 0, 5, 5))


def test_a_changed_file_is_read_again(tmp_path):
    ours, _ = both([{"bytes": None, "path": str(path := tmp_path / "a.png")}])
    for colour in (1, 2):
        Image.new("L", (4, 4), colour).save(path)
        assert [ours[0]["x"].getpixel((0, 0)) for _ in range(3)] == [colour] * 3


def test_a_bad_image_raises_what_datasets_raises():
    ours, _ = both([PNG, PNG[:60], b"junk"])
    for row, error in (1, OSError), (2, Image.UnidentifiedImageError):
        with pytest.raises(error):
            ours[[0, row]]


USES = [
    lambda image: image.convert("RGB"),
    lambda image: image.convert("RGB").convert("L").rotate(9),
    lambda image: vision.Compose([vision.CenterCrop(9), vision.ToTensor()])(image.convert("RGB")),
    lambda image: vision.RandomInvert(1)(image),
    lambda image: (image.thumbnail((9, 9)), image.putalpha(7), image),
    lambda image: (ImageDraw.Draw(image).line((0, 0, 9, 9)), vision.Resize(9)(image)),
    lambda image: (Image.new("RGB", (9, 9)) == image, image == image.copy(), image == image),
    lambda image: Image.blend(image.convert("RGB"), image.convert("RGB"), 0.5),
    lambda image: media.encode(image, "PNG"),
    lambda image: (image.load()[0, 0], type(image) in (JpegImageFile, PngImageFile)),
    copy.copy,
    copy.deepcopy,
    np.array,
]


@pytest.mark.parametrize("use", USES)
def test_any_first_use_finds_the_pixels(use):
    ours, theirs = both(USUAL)
    for _ in range(2):
        assert described(list(map(use, ours[:]["x"]))) == described(list(map(use, theirs[:]["x"])))
    assert ours[0]["x"] == ours[0]["x"] == theirs[0]["x"] == ours[0]["x"]
