"""Masks, boxes and files that are a step away from the usual ones."""

import io

import datasets
import media
import numpy as np
import pytest
from PIL import Image

from hfbridge import Dataset, RowError
from hfbridge import vision as v

FLIP = [v.RandomHorizontalFlip(1)]
BLACK = Image.new("RGB", (40, 30))


@pytest.mark.parametrize(
    ("box", "format", "doubt"),
    [
        ([0.25, 0.5, 0.2, 0.2], "cxcywh", "within one pixel"),
        ([20, 20, 5, 5], "xyxy", "ends before"),
    ],
)
def test_boxes_that_cannot_be_what_they_are_called(box, format, doubt):
    ds = Dataset({"x": [BLACK], "box": [[box]]})
    with pytest.warns(UserWarning, match=f"column 'box' has a box that .*{doubt}"):
        ds.with_image_transforms("x", FLIP, boxes={"box": format})[0]


def test_boxes_in_json():
    objects = [[{"bbox": [0, 5, 10, 10], "occluded": True}, {"crowd": 1}]]
    features = datasets.Features(x=datasets.Image(), objects=datasets.List(datasets.Json()))
    ds = Dataset.from_dict({"x": [BLACK], "objects": objects}, features)
    first, second = ds.with_image_transforms("x", FLIP, boxes={"objects.bbox": "xywh"})[0][
        "objects"
    ]
    assert first["bbox"].tolist() == [30, 5, 10, 10] and second == {"crowd": 1}


@pytest.mark.parametrize("lead", [(), (2,)])
def test_mask_arrays_of_unequal_size(lead):
    sizes = [(30, 40), (20, 24)]
    masks = [np.full(lead + size, 3, "uint8") for size in sizes]
    ds = Dataset({"x": [Image.new("RGB", size[::-1]) for size in sizes], "mask": masks})
    batch = ds.with_image_transforms("x", [v.Resize((8, 8))], masks="mask")[:]
    np.testing.assert_array_equal(np.asarray(batch["mask"]), np.full((2, *lead, 8, 8), 3))


@pytest.mark.parametrize("options", [{"short_side": 16}, {"mode": "L"}])
def test_a_mask_gains_no_class(kernels, options):
    mask = Image.fromarray(media.pixels(30, 40) % 2 * 20)
    mask.putpalette([0, 0, 0] + [192, 128, 128] * 255)
    ds = (
        Dataset({"x": [BLACK], "mask": [mask]})
        .with_images("x", **options)
        .with_images("mask", **options)
    )
    assert np.unique(ds.with_image_transforms("x", FLIP, masks="mask")[0]["mask"]).tolist() == [
        0,
        20,
    ]


def test_deep_grey_keeps_its_levels_as_floats(kernels):
    scan = np.arange(0, 4096, 16, dtype="uint16").reshape(16, 16)
    ds = Dataset(media.files([media.encode(scan)]))
    found = ds.with_image_transforms("x", [*FLIP, v.ToFloat()])[0]["x"]
    np.testing.assert_allclose(found[:, ::-1, 0], scan / 65535, atol=1e-7)
    with pytest.warns(UserWarning, match="16 bits keeps only its high byte"):
        ds.with_image_transforms("x", [v.RandomInvert(1), v.ToFloat()])[0]


def test_a_resize_keeps_to_max_pixels():
    ds = Dataset({"x": [BLACK, Image.new("L", (100_000, 1))]})
    with pytest.raises(RowError, match=r"row 1: .*max_pixels"):
        ds.with_image_transforms("x", [v.Resize(256), v.CenterCrop(224)])[:]


def test_a_progressive_jpeg_that_lacks_scans(kernels):
    data = media.encode(media.pixels(96, 96, 3), "JPEG", progressive=True)
    data = data[: data.index(b"\xff\xc4", data.index(b"\xff\xda"))] + b"\xff\xd9"
    ds = Dataset(media.files([data])).with_images("x", store=False)
    found = ds.with_image_transforms("x", [v.CenterCrop(16)])[0]["x"]
    np.testing.assert_array_equal(found, np.asarray(Image.open(io.BytesIO(data)))[40:56, 40:56])


@pytest.mark.parametrize("side", [5, 11, 23, 60])
def test_drafts_at_every_scale(kernels, side):
    forms = [([3], {"subsampling": n}) for n in range(3)] + [([], {}), ([3], {"progressive": True})]
    files = [media.encode(media.pixels(91, 133, *c), "JPEG", **options) for c, options in forms]
    ds = Dataset(media.files(files)).with_images("x", short_side=side, draft=True)
    for found, data in zip(ds[:]["x"], files, strict=True):
        (image := Image.open(io.BytesIO(data))).draft(None, size := (133 * side // 91, side))
        np.testing.assert_array_equal(found, image.resize(size, 2))
