"""Each operation against Pillow and numpy, with each kind of kernels."""

import io

import media
import numpy as np
import pytest
from augmented import drawn
from PIL import ExifTags, Image, ImageOps

from hfbridge import Dataset, Loader, RowError
from hfbridge import vision as v
from hfbridge.order.draws import Draws

SIZES = [(37, 53), (64, 41), (20, 20), (90, 131), (9, 70), (1, 3)]
FORMS = [("JPEG", {}), ("JPEG", {"subsampling": 0}), ("PNG", {}), ("JPEG", {"progressive": True})]
FILES = [
    media.encode(media.pixels(*size, 3, seed=n), format, **options)
    for n, size in enumerate(SIZES)
    for format, options in FORMS
]
GREY = [media.encode(media.pixels(*size), format) for size in SIZES for format in ("JPEG", "PNG")]


def opened(data):
    return ImageOps.exif_transpose(Image.open(io.BytesIO(data)))


def check(operations, expected, files=FILES):
    """Straight from the files, into the store and out of it; and in both layouts."""
    wanted = [np.atleast_3d(expected(opened(data))) for data in files]
    base = Dataset(media.files(files))
    for store in (False, True, True):
        ds = base.with_images("x", store=store).with_image_transforms("x", operations)
        for found, planes, image in zip(
            ds[:]["x"], ds.with_format("torch")[:]["x"], wanted, strict=True
        ):
            assert found.dtype == image.dtype
            np.testing.assert_allclose(found, image, rtol=0, atol=2e-6)
            np.testing.assert_array_equal(planes.permute(1, 2, 0), found, strict=True)


@pytest.mark.parametrize("files", [FILES, GREY], ids=["colour", "grey"])
@pytest.mark.parametrize("filter", ["nearest", "bilinear", "bicubic", "lanczos", "box", "hamming"])
@pytest.mark.slow
def test_resize(kernels, filter, files):
    for height, width in [(16, 23), (70, 45), (37, 8), (5, 131)]:
        method = Image.Resampling[filter.upper()]
        check(
            [v.Resize((height, width), filter)],
            lambda i, s=(width, height), m=method: i.resize(s, m),
            files,
        )


@pytest.mark.slow
def test_resize_over_seeded_sizes(kernels):
    random = np.random.default_rng(0)
    files = [media.encode(media.pixels(*random.integers(1, 120, 2), 3)) for _ in range(12)]
    for height, width in random.integers(1, 120, (10, 2)).tolist():
        check([v.Resize((height, width))], lambda i, s=(width, height): i.resize(s, 2), files)


@pytest.mark.parametrize(
    ("operation", "sizes"),
    [
        (v.Resize(20), [(20, 28), (31, 20), (20, 155)]),
        (v.Resize(20, max_size=30), [(20, 28), (30, 19), (3, 30)]),
        (v.Resize(None, max_size=30), [(20, 30), (30, 19), (3, 30)]),
    ],
)
def test_resize_by_one_side(kernels, operation, sizes):
    files = [FILES[0], FILES[4], FILES[16]]
    after = {opened(data).size: size[::-1] for data, size in zip(files, sizes, strict=True)}
    check([operation], lambda image: image.resize(after[image.size], 2), files)


def centre(image, height, width):
    wide, high = max(width - image.width, 0), max(height - image.height, 0)
    image = ImageOps.expand(image, (wide // 2, high // 2, (wide + 1) // 2, (high + 1) // 2))
    left, top = round((image.width - width) / 2), round((image.height - height) / 2)
    return image.crop((left, top, left + width, top + height))


@pytest.mark.parametrize("files", [FILES, GREY], ids=["colour", "grey"])
@pytest.mark.slow
def test_centre_crops_and_flips_in_any_order(kernels, files):
    crop, size = v.CenterCrop((18, 35)), v.Resize((30, 50))
    mirror, flip = v.RandomHorizontalFlip(1), v.RandomVerticalFlip(1)
    check([crop], lambda i: centre(i, 18, 35), files)
    check([size, crop], lambda i: centre(i.resize((50, 30), 2), 18, 35), files)
    check([mirror], ImageOps.mirror, files)
    check([flip, v.RandomHorizontalFlip(0)], ImageOps.flip, files)
    check([flip, size], lambda i: ImageOps.flip(i).resize((50, 30), 2), files)
    check([mirror, crop, flip], lambda i: ImageOps.flip(centre(ImageOps.mirror(i), 18, 35)), files)


@pytest.mark.slow
def test_floats(kernels):
    mean, std = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])

    def normalized(image):
        return ((np.asarray(image.convert("RGB")) / 255 - mean) / std).astype("float32")

    check([v.Normalize(mean, std)], normalized)
    check([v.ToFloat(), v.Normalize(mean, std)], normalized, GREY)
    check([v.Normalize(mean, std), v.RandomHorizontalFlip(1)], lambda i: normalized(i)[:, ::-1])
    check([v.Normalize([0.5], [0.5])], lambda i: np.float32(i) / 127.5 - 1, GREY)
    ramp = np.arange(256, dtype="uint8")[None]
    ds = Dataset(media.files([media.encode(ramp)])).with_image_transforms("x", [v.ToFloat()])
    np.testing.assert_array_equal(ds[0]["x"][..., 0], ramp / np.float32(255), strict=True)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
@pytest.mark.slow
def test_random_crop_gives_every_window_of_the_padded_image(kernels, mode):
    image = media.pixels(5, 6, 3)
    padded = np.pad(image, ((2, 1), (1, 0), (0, 0)), mode)
    if mode == "constant":
        padded[:2] = padded[-1] = padded[:, 0] = (1, 2, 3)
    windows = {padded[y : y + 6, x : x + 4].tobytes() for y in range(3) for x in range(4)}
    crop = v.RandomCrop((6, 4), (1, 2, 0, 1), fill=(1, 2, 3), padding_mode=mode)
    ds = Dataset(media.files([media.encode(image)] * 200)).with_image_transforms("x", [crop])
    (batch,) = Loader(ds, batch_size=200, seed=0)
    assert {each.tobytes() for each in batch["x"]} == windows


def test_random_crop_of_an_image_that_is_too_small(kernels):
    image = np.full((2, 3), 9, "uint8")
    ds = Dataset(media.files([GREY[0], media.encode(image)]))
    with pytest.raises(RowError, match=r"column 'x', row 1: .*2x3.*pad_if_needed"):
        ds.with_image_transforms("x", [v.RandomCrop(4)])[:]
    batch = ds.with_image_transforms("x", [v.RandomCrop(4, pad_if_needed=True)])[[1] * 20]["x"]
    assert batch.shape == (20, 4, 4, 1) and (batch.sum((1, 2, 3)) == image.sum()).all()


@pytest.mark.parametrize("store", [False, True])
def test_random_resized_crop_is_a_crop_and_then_a_resize(kernels, store):
    """With the store off, only the crop of a JPEG is decoded."""
    files, recipe = (FILES + GREY) * 4, (v.RandomResizedCrop((24, 19)),)
    ds = (
        Dataset(media.files(files)).with_images("x", store=store).with_image_transforms("x", recipe)
    )
    images, rows = [opened(data).convert("RGB") for data in files], np.arange(len(files))
    reader = ds._view().output("x").reader
    drawn = reader.leader.start(rows, Draws(1, rows))
    batch, code = reader.follow(None, drawn).finish(), drawn.programs[0].code()
    for image, found, ops in zip(images, batch, code.ops, strict=True):
        top, left, height, width = ops[0, 1:5]
        expected = image.crop((left, top, left + width, top + height)).resize((19, 24), 2)
        np.testing.assert_array_equal(found, expected)


def test_the_draws_have_the_stated_distributions():
    recipe = (v.RandomResizedCrop(8, (0.1, 0.5), (0.5, 2)), v.RandomHorizontalFlip(0.25))
    sizes = np.tile([[1000, 1000]], (20_000, 1))
    ops = drawn(recipe, sizes).code().ops
    top, left, height, width = ops[:, 0, 1:5].T
    uniform = [
        (height * width / 1e6 - 0.1) / 0.4,
        np.log2(width / height) / 2 + 0.5,
        (top + 0.5) / (1001 - height),
        (left + 0.5) / (1001 - width),
    ]
    steps = np.linspace(0, 1, 11)
    np.testing.assert_allclose(np.quantile(uniform, steps, axis=1).T, [steps] * 4, atol=0.015)
    assert np.abs(np.corrcoef([*uniform, ops[:, 2, 2]]) - np.eye(5)).max() < 0.03
    assert ops[:, 2, 2].mean() == pytest.approx(0.25, abs=0.01)


def test_a_crop_that_never_fits_takes_the_middle():
    ops = drawn([v.RandomResizedCrop(8, scale=(0.9, 1))], [[30, 300], [300, 30]]).code().ops
    assert ops[:, 0, 1:5].tolist() == [[0, 130, 30, 40], [130, 0, 40, 30]]


def test_every_mode_and_rotation_in_one_column(kernels):
    picture = Image.fromarray(media.pixels(21, 34, 3))
    files = [media.encode(picture.convert(mode)) for mode in ("L", "1", "P", "RGBA", "LA")]
    files += [media.encode(picture.convert("CMYK"), "JPEG"), media.encode(picture, "WEBP")]
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        files += [media.encode(picture, format, exif=exif) for format in ("JPEG", "PNG")]
    check(
        [v.CenterCrop(20), v.Resize(16)],
        lambda i: centre(i.convert("RGB"), 20, 20).resize((16, 16), 2),
        files,
    )


@pytest.mark.filterwarnings("ignore:an image of 16 bits")
def test_sixteen_bits_keep_their_high_byte_in_bytes(kernels):
    deep = media.pixels(4, 5, dtype="uint16")
    ds = Dataset(media.files([media.encode(deep)]))
    for _ in range(2):
        np.testing.assert_array_equal(ds[0]["x"], deep)
        np.testing.assert_array_equal(ds.with_image_transforms("x", [])[0]["x"][..., 0], deep >> 8)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("store", [False, True])
@pytest.mark.slow
def test_damaged_images_are_pillows_or_name_their_row(kernels, store):
    random, files = np.random.default_rng(1), []
    for good in FILES[:8] * 25:
        data, at = bytearray(good), random.integers(len(good))
        data[at : at + random.integers(3)] = random.bytes(random.integers(3))
        files.append(bytes(data[: len(data) - at * (random.random() < 0.1)]))
    ds = Dataset(media.files(files)).with_images("x", store=store, max_pixels=10**6)
    ds = ds.with_image_transforms("x", [v.Resize((9, 9)), v.Normalize([0] * 3, [1 / 255])])
    refused = 0
    for row, data in enumerate(files):
        try:
            found = ds[row]["x"]
        except RowError as error:
            assert (error.column, error.row) == ("x", row)
            refused += 1
        else:
            np.testing.assert_allclose(found, opened(data).convert("RGB").resize((9, 9), 2))
    assert 20 < refused < 180


@pytest.mark.parametrize("store", [False, True])
def test_a_photo_that_is_cut_short_and_has_no_end_is_refused(kernels, store):
    ds = Dataset(media.files([FILES[12], FILES[12][:3000], None])).with_images("x", store=store)
    for each in (ds, ds.with_image_transforms("x", [v.CenterCrop(60)])):
        with pytest.raises(RowError, match="column 'x', row 1: the image cannot be decoded"):
            each[:2]
    with pytest.raises(RowError, match="row 2: it is null"):
        each[2]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: v.Resize(0), "size"),
        (lambda: v.Resize((1, 2, 3)), "height, width"),
        (lambda: v.Resize(8, "cubic"), "interpolation"),
        (lambda: v.Resize(8, antialias=False), "antialias"),
        (lambda: v.Resize(8, max_size=8), "max_size"),
        (lambda: v.RandomCrop(8, padding=(1, 2, 3)), "padding"),
        (lambda: v.RandomCrop(8, padding_mode="wrap"), "padding_mode"),
        (lambda: v.RandomResizedCrop(8, scale=(1, 0.5)), "scale"),
        (lambda: v.RandomHorizontalFlip(2), "probability"),
        (lambda: v.Normalize([0, 0], [1, 1]), "mean"),
        (lambda: v.Normalize([0], [0]), "std"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(ValueError, match=message):
        make()
