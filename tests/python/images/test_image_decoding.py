"""Pixels equal those of `datasets`, whichever decoder makes them."""

import io
import struct
import zlib

import datasets
import imagecodecs
import media
import numpy as np
import pytest
from datasets import Image as ImageFeature
from PIL import Image, PngImagePlugin

from hfbridge import Dataset, RowError

RGB = media.pixels(19, 35, 3)
PICTURE = Image.fromarray(RGB)
CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by PNG colour type
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4)]
ADAM7 += [(2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]


def png(colour, depth=8, before=(), after=(), interlaced=False, pieces=1):
    """Written here because Pillow writes few of the kinds that it reads."""
    values = media.pixels(9, 11, CHANNELS[colour], dtype="uint16") >> (16 - depth)
    lines = b""
    for y, x, down, across in ADAM7 if interlaced else [(0, 0, 1, 1)]:
        for line in values[y::down, x::across]:
            bits = line.reshape(-1, 1) >> np.arange(depth)[::-1] & 1
            lines += b"\0" + np.packbits(bits).tobytes()
    data = np.array_split(np.frombuffer(zlib.compress(lines), np.uint8), pieces)
    chunks = [
        (b"IHDR", struct.pack(">IIBB2xB", 11, 9, depth, colour, interlaced)),
        *[(b"PLTE", media.pixels(3 << depth).tobytes()) for _ in range(colour == 3)],
        *before,
        *[(b"IDAT", piece.tobytes()) for piece in data],
        *after,
        (b"IEND", b""),
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(media.png_chunk(*chunk) for chunk in chunks)


def jpeg(image=PICTURE, **options):
    return media.encode(image, "JPEG", **options)


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags.tobytes()


def xmp(orientation):
    return f'<x:xmpmeta><rdf:Description tiff:Orientation="{orientation}"/></x:xmpmeta>'.encode()


def png_text(key, value):
    info = PngImagePlugin.PngInfo()
    info.add_text(key, value, zip=True)
    return media.encode(PICTURE, pnginfo=info)


FILES = {}
DEPTHS = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}
for colour, depths in DEPTHS.items():
    for depth in depths:
        FILES[f"png-{colour}-{depth}"] = png(colour, depth)
        FILES[f"png-{colour}-{depth}-interlaced"] = png(colour, depth, interlaced=True)
for colour in (0, 2, 6):
    FILES[f"png-{colour}-gamma"] = png(colour, before=[(b"gAMA", struct.pack(">I", 20000))])
    FILES[f"png-{colour}-sbit"] = png(colour, before=[(b"sBIT", b"\3" * CHANNELS[colour])])
    FILES[f"png-{colour}-pieces"] = png(colour, pieces=3)
for colour, key in {0: b"\0\7", 2: b"\0\1\0\2\0\3", 3: b"\0\x80"}.items():
    FILES[f"png-{colour}-transparent"] = png(colour, before=[(b"tRNS", key)])
FILES["png-bad-pixel-crc"] = png(2)[:-16] + bytes(4) + png(2)[-12:]
FILES["png-trailing-bytes"] = png(2) + b"trailing"
FILES["png-without-end"] = png(2)[:-12]
FILES["png-animated"] = media.encode(PICTURE, save_all=True, append_images=[PICTURE.rotate(9)])
for progressive in (False, True):
    FILES[f"jpeg-grey-{progressive}"] = jpeg(PICTURE.convert("L"), progressive=progressive)
    for sampling in ("4:4:4", "4:2:2", "4:2:0"):
        FILES[f"jpeg-{sampling}-{progressive}"] = jpeg(
            subsampling=sampling, progressive=progressive
        )
for sampling in ("411", "440"):
    FILES[f"jpeg-{sampling}"] = imagecodecs.jpeg8_encode(RGB, subsampling=sampling)
FILES["jpeg-cmyk"] = jpeg(PICTURE.convert("CMYK"))
FILES["jpeg-rgb"] = jpeg(keep_rgb=True)
FILES["jpeg-restarts"] = jpeg(restart_marker_blocks=1)
FILES["jpeg-one-pixel"] = jpeg(PICTURE.crop((0, 0, 1, 1)))
FILES["jpeg-trailing-bytes"] = jpeg() + b"trailing"
FILES["jpeg-two-pictures"] = media.encode(PICTURE, "MPO", save_all=True, append_images=[PICTURE])
for mode in ("1", "P", "CMYK", "I", "F", "I;16", "I;16B"):
    source = PICTURE.convert("L") if mode.startswith("I") else PICTURE
    FILES[f"tiff-{mode}"] = media.encode(source.convert(mode), "TIFF")
for format in ("BMP", "GIF", "WEBP", "PPM", "JPEG2000", "TGA"):
    FILES[format] = media.encode(PICTURE, format)
FILES["ICO"] = media.encode(PICTURE, "ICO", sizes=[(16, 16)])
for turn in range(10):
    for format in ("JPEG", "PNG", "TIFF", "WEBP"):
        FILES[f"{format}-exif-{turn}"] = media.encode(PICTURE, format, exif=exif(turn))
for turn in (3, 6):
    FILES[f"jpeg-xmp-{turn}"] = jpeg(xmp=xmp(turn))
    FILES[f"png-late-exif-{turn}"] = png(2, after=[(b"eXIf", exif(turn)[6:])])
    FILES[f"png-xmp-{turn}"] = png(
        2, after=[(b"iTXt", b"XML:com.adobe.xmp" + bytes(5) + xmp(turn))]
    )
    FILES[f"png-raw-{turn}"] = png_text("Raw profile type exif", f"\nexif\n9\n{exif(turn).hex()}")


@pytest.mark.filterwarnings("ignore:Palette images with Transparency")
@pytest.mark.parametrize("name", FILES)
@pytest.mark.slow
def test_pixels_equal_those_of_datasets(name):
    other = media.encode(media.pixels(2, 3))
    for mode in (None, "RGB", "L"):
        # Among its like an image is decoded into the batch; beside another, on its own.
        for values in ([FILES[name]] * 2, [FILES[name], other]):
            hf = media.files(values, ImageFeature(mode=mode))
            expected = np.asarray(hf[0]["x"])
            batch = Dataset(hf)[:]["x"]
            assert isinstance(batch, list) == (other in values)
            assert batch[0].dtype.name == expected.dtype.name
            np.testing.assert_array_equal(batch[0], expected)


@pytest.mark.parametrize(
    "name", ["png-0-8", "png-6-8", "png-2-gamma", "jpeg-grey-False", "jpeg-4:2:0-True"]
)
def test_usual_files_never_reach_pillow(name, monkeypatch):
    hf = media.files([FILES[name]])
    expected = np.asarray(hf[0]["x"])
    monkeypatch.delattr(Image, "open")
    np.testing.assert_array_equal(Dataset(hf)[0]["x"], expected)


def test_orientation_six_is_a_quarter_turn_clockwise():
    image = media.pixels(4, 6, 3)
    upright, turned = Dataset(media.files([jpeg(image), jpeg(image, exif=exif(6))]))[:]["x"]
    np.testing.assert_array_equal(turned, np.rot90(upright, -1))


def test_a_sound_png_with_a_junk_exif_block_decodes_with_a_warning():
    ds = Dataset(media.files([png(2, before=[(b"eXIf", b"junk junk")]), png(2)]))
    with pytest.warns(UserWarning, match="unreadable EXIF"):
        junk, clean = ds[:]["x"]
    np.testing.assert_array_equal(junk, clean)


@pytest.mark.filterwarnings("ignore:.*ends before its last pixels")
@pytest.mark.parametrize("name", ["png-2-8", "jpeg-4:2:0-False", "jpeg-4:2:0-True"])
@pytest.mark.slow
def test_damaged_files_fail_or_decode_as_in_datasets(name, kernels):
    rng, good = np.random.default_rng(0), FILES[name]
    damaged = [good[:at] for at in range(0, len(good), 29)]
    for at in rng.integers(len(good) // 2, len(good), 40).tolist():
        damaged.append(good[:at] + bytes([good[at] ^ 4]) + good[at + 1 :])
    hf = media.files([good, *damaged])
    ds = Dataset(hf)
    for row in range(len(hf)):
        try:
            expected = np.asarray(hf[row]["x"])
        except (OSError, SyntaxError):
            with pytest.raises(RowError, match=f"column 'x', row {row}: the image"):
                ds[row]
            continue
        np.testing.assert_array_equal(ds[row]["x"], expected)


@pytest.mark.parametrize("colour", [2, 3])
def test_a_decompression_bomb_is_refused_from_its_header(colour):
    good = png(colour)
    header = media.png_chunk(b"IHDR", struct.pack(">II", 60_000, 60_000) + good[24:29])
    ds = Dataset(media.files([good, good[:8] + header + good[33:]]))
    assert ds[:1]["x"].shape[:3] == (1, 9, 11)
    with pytest.raises(RowError, match=r"row 1: .*178,956,970 pixels.*decompression bomb"):
        ds[:]


@pytest.mark.parametrize("name", ["png-2-8", "jpeg-cmyk", "jpeg-4:2:0-False", "BMP"])
def test_the_pixel_limit_can_be_set(name):
    ds = Dataset(media.files([FILES[name]]))
    height, width, _ = ds[0]["x"].shape
    assert ds.with_images("x", max_pixels=height * width)[:]["x"].shape[1:3] == (height, width)
    for options in ({}, {"mode": "RGB", "size": (height, width)}):
        with pytest.raises(RowError, match="max_pixels"):
            ds.with_images("x", max_pixels=height * width - 1, **options)[0]


def test_small_plain_pngs_are_decoded_without_parsing_each(monkeypatch):
    images = media.pixels(40, 6, 5)
    ds = Dataset(media.files([media.encode(image) for image in images]))
    ds[0]  # the scan parses a few
    monkeypatch.delattr("hfbridge.media.images.codec.ImageCodec.decode")
    np.testing.assert_array_equal(ds[::-1]["x"], images[::-1])


def test_a_short_png_among_plain_ones_is_blamed_and_spoils_no_other():
    images = media.pixels(5, 6, 5)
    values = [media.encode(image) for image in images]
    pixels = media.png_chunk(b"IDAT", zlib.compress(bytes(36))[:5])
    values[2] = values[2][:33] + pixels + values[2][-12:]
    ds = Dataset(media.files(values))
    with pytest.raises(RowError, match="column 'x', row 2: the image"):
        ds[:]
    np.testing.assert_array_equal(ds[[0, 1, 3, 4]]["x"], images[[0, 1, 3, 4]])


def in_lists(hf):
    cells = hf.cast_column("x", datasets.Image(decode=False))[:]["x"]
    features = datasets.Features(x=datasets.List(datasets.Image()))
    return datasets.Dataset.from_dict({"x": [cells[:2], cells[2:]]}, features)


SHORT_SCAN_READS = {
    "rows": (lambda hf: Dataset(hf)[:]["x"][2], 2),
    "a cell": (lambda hf: Dataset(hf)[2]["x"], 2),
    "no store": (lambda hf: Dataset(hf).with_images("x", store=False)[:]["x"][2], 2),
    "transformed": (lambda hf: Dataset(hf).with_image_transforms("x", [])[:]["x"][2], 2),
    "selected": (lambda hf: Dataset(hf).select([2, 0])[:]["x"][0], 0),
    "in lists": (lambda hf: Dataset(in_lists(hf))[:]["x"][1][0], 1),
    "a stream": (lambda hf: list(Dataset(hf).to_iterable_dataset(3))[2]["x"], 2),
}


@pytest.mark.parametrize("read", SHORT_SCAN_READS)
def test_a_jpeg_whose_scan_ends_early_reads_as_in_datasets_with_a_warning(kernels, read):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    Image.fromarray(noise).save(file := io.BytesIO(), "JPEG")
    short = (good := file.getvalue())[: len(good) // 2] + b"\xff\xd9"
    hf = media.files([good, good + read.encode() + kernels.encode(), short])
    take, row = SHORT_SCAN_READS[read]
    with pytest.warns(UserWarning, match=f"column 'x', row {row}: .*ends before its last pixels"):
        found = take(hf)
    np.testing.assert_array_equal(found, np.asarray(hf[2]["x"]))
