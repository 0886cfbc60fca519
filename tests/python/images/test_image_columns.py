"""How a column of images batches, and `with_images`."""

import io
import zipfile

import datasets
import media
import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from hfbridge import Dataset, IterableDataset, RowError

PICTURE = Image.fromarray(media.pixels(12, 20, 3))
MODES = [
    media.encode(PICTURE.convert(mode), "JPEG" if mode == "CMYK" else "PNG")
    for mode in ("RGB", "L", "RGBA", "P", "CMYK")
]
PHOTOS = [media.encode(media.pixels(70 + 9 * n, 90 - 7 * n, 3, seed=n), "JPEG") for n in range(6)]


def opened(data):
    return Image.open(io.BytesIO(data))


@pytest.mark.parametrize("mode", ["RGB", "L", "RGBA", "LA", "1", "F", "CMYK", "YCbCr"])
def test_one_picture_in_five_modes_stacks_given_a_mode(mode):
    ds = Dataset(media.files(MODES))
    assert isinstance(ds[:1]["x"], list)
    expected = np.stack([opened(data).convert(mode) for data in MODES])
    np.testing.assert_array_equal(ds.with_images("x", mode=mode)[:]["x"], expected, strict=True)


def test_palette_masks_keep_their_indices():
    indices = media.pixels(4, 6) % 5
    mask = Image.fromarray(indices)
    mask.putpalette(media.pixels(15).tobytes())
    ds = Dataset(media.files([media.encode(mask)] * 2))
    np.testing.assert_array_equal(ds[:]["x"], [indices] * 2)
    larger = ds.with_images("x", size=(8, 12))[0]["x"]
    np.testing.assert_array_equal(larger, indices.repeat(2, 0).repeat(2, 1))


@pytest.mark.parametrize("resample", ["bilinear", "nearest", "lanczos"])
@pytest.mark.parametrize("crop", [False, True])
def test_resizing_is_pillows(crop, resample, kernels):
    method, values = Image.Resampling[resample.upper()], PHOTOS + MODES
    images = [opened(data).convert("RGB") for data in values]
    expected = [
        ImageOps.fit(i, (16, 9), method) if crop else i.resize((16, 9), method) for i in images
    ]
    options = {"mode": "RGB", "size": (9, 16), "crop": crop, "resample": resample}
    ds = Dataset(media.files(values)).with_images("x", **options)
    for _ in range(2):
        np.testing.assert_array_equal(ds[:]["x"], np.stack(expected), strict=True)
    tensor = ds.with_format("torch")[:]["x"]
    np.testing.assert_array_equal(tensor.permute(0, 2, 3, 1), np.stack(expected), strict=True)
    stream = IterableDataset(ds.hf.to_iterable_dataset()).with_images("x", **options)
    np.testing.assert_array_equal(next(stream.iter(99))["x"], np.stack(expected), strict=True)


def test_a_size_alone_stacks_images_of_one_mode():
    assert Dataset(media.files(PHOTOS)).with_images("x", size=(5, 7))[:]["x"].shape == (6, 5, 7, 3)
    mixed = Dataset(media.files(MODES[:2])).with_images("x", size=(5, 7))[:]["x"]
    assert [image.shape for image in mixed] == [(5, 7, 3), (5, 7)]


def test_the_mode_of_the_feature_comes_first():
    ds = Dataset(media.files(MODES[:1], datasets.Image(mode="L"))).with_images("x", mode="RGB")
    np.testing.assert_array_equal(ds[0]["x"], PICTURE.convert("L").convert("RGB"))
    assert ds.with_format(None)[0]["x"].mode == "L"


def test_uniformity_is_decided_over_the_rows_of_the_dataset():
    small = media.encode(media.pixels(3, 3))
    ds = Dataset(media.files([small] * 1100 + [media.encode(media.pixels(3, 4)), small]))
    assert isinstance(ds[:2]["x"], list)
    assert ds.select([1101, 5, 0])[:]["x"].shape == (3, 3, 3)
    assert isinstance(ds.select([1100, 5, 0])[1:]["x"], list)


def test_large_images_keep_their_order_on_threads():
    arrays = [media.pixels(80, 80, 3, seed=n) for n in range(21)]
    ds = Dataset(media.files([media.encode(array, compress_level=0) for array in arrays]))
    np.testing.assert_array_equal(ds[::-1]["x"], arrays[::-1])
    for found, data in zip(Dataset(media.files(PHOTOS))[:]["x"], PHOTOS, strict=True):
        np.testing.assert_array_equal(found, opened(data))


def test_bytes_win_over_paths_and_paths_may_lead_into_archives(tmp_path):
    arrays = [media.pixels(4, 6, seed=n) for n in range(3)]
    (tmp_path / "é.png").write_bytes(media.encode(arrays[0]))
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("b.png", media.encode(arrays[2]))
    cells = [
        {"bytes": None, "path": str(tmp_path / "é.png")},
        {"bytes": media.encode(arrays[1]), "path": str(tmp_path / "é.png")},
        {"bytes": None, "path": f"zip://b.png::{tmp_path / 'all.zip'}"},
    ]
    np.testing.assert_array_equal(Dataset(media.files(cells))[:]["x"], arrays)


def test_a_null_float_image_is_nan_in_torch_with_the_shape_of_the_others():
    depth = media.encode(np.ones((4, 6), "float32"), "TIFF")
    ds = Dataset(media.files([depth, None])).with_format("torch")
    assert ds[0]["x"].shape == ds[1]["x"].shape == (1, 4, 6)
    assert ds[:]["x"].isnan().flatten(1).all(1).tolist() == [False, True]
    assert ds.with_format("torch", dtype=torch.float64)[0]["x"].dtype == torch.float64


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "rgb"}, "mode='rgb'"),
        ({"size": 224}, "size=224"),
        ({"size": (0, 5)}, "at least 1"),
        ({"crop": True}, "needs a size"),
        ({"resample": "smooth"}, "resample='smooth'"),
        ({"resample": 2}, "resample=2"),
        ({"max_pixels": 0}, "max_pixels=0"),
    ],
)
def test_bad_options_fail_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        Dataset(media.files(MODES)).with_images("x", **options)


def test_short_side_shrinks_larger_images_only(kernels):
    ds = Dataset(media.files([PHOTOS[0], PHOTOS[5], MODES[0]])).with_images("x", short_side=35)
    sizes = [(45, 35), (35, 73), (20, 12)]
    for _ in range(2):
        for found, data, size in zip(
            ds[:]["x"], [PHOTOS[0], PHOTOS[5], MODES[0]], sizes, strict=True
        ):
            expected = opened(data).resize(size, Image.Resampling.BILINEAR)
            np.testing.assert_array_equal(found, expected)


def test_draft_is_pillows(kernels):
    image = opened(PHOTOS[0])
    image.draft(None, (20, 16))
    assert image.size == (23, 18)
    found = Dataset(media.files(PHOTOS)).with_images("x", size=(16, 20), draft=True)[0]["x"]
    np.testing.assert_array_equal(found, image.resize((20, 16), Image.Resampling.BILINEAR))


@pytest.mark.parametrize("count", [3, 40])
def test_torch_gets_channels_first_in_small_and_large_batches(kernels, count):
    images = media.pixels(count, 90, 110, 3)
    ds = Dataset(media.files(list(map(media.encode, images)))).with_format("torch")
    for _ in range(2):
        batch = ds[:]["x"]
        assert batch.is_contiguous()
        np.testing.assert_array_equal(batch, images.transpose(0, 3, 1, 2), strict=True)


def test_a_loop_over_small_images_blames_only_the_bad_row(kernels):
    images = media.pixels(600, 3, 2)
    files = list(map(media.encode, images))
    files[40] = files[40][:45]
    ds = Dataset(media.files(files))
    for row in set(range(600)) - {40}:
        np.testing.assert_array_equal(ds[row]["x"], images[row])
    with pytest.raises(RowError, match="row 40"):
        ds[40]
