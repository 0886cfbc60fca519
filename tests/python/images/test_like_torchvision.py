"""Each operation against torchvision's recorded answers, and recipes that users bring along."""

import media
import numpy as np
import pytest
import recipes
import torch
from augmented import drawn
from recipes import as_array, built, picture, recorded

from hfbridge import Dataset, Loader
from hfbridge import vision as v
from hfbridge.media.images.operations.policies import CHANGES
from hfbridge.media.images.program import Program
from hfbridge.media.images.task import ArrayTask
from hfbridge.media.images.translation import recipe_of


def copies(count, mode="RGB"):
    return Dataset(media.files([media.encode(picture(mode))] * count))


def first_batch(recipe, count, seed=0):
    return next(iter(Loader(copies(count).with_image_transforms("x", recipe), count, seed=seed)))[
        "x"
    ]


def assert_within_a_level(found, expected):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(
        found.astype(float), expected, rtol=0, atol=1 if found.dtype == "uint8" else 1e-5
    )


def test_the_table_has_every_operation():
    texts = " ".join(recipes.FIXED + recipes.FIXED_V2 + recipes.RANDOM + recipes.MIXES)
    not_torchvisions = {"AspectBuckets", "ToFloat", "Lambda", "InterpolationMode"}
    assert {name for name in v.__all__ if f"{name}(" not in texts} == not_torchvisions


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("text", recipes.FIXED + recipes.FIXED_V2)
@pytest.mark.slow
def test_given_parameters(text, mode):
    expected, operation = recorded()[f"{mode} {text}"], built(text, v)
    assert_within_a_level(copies(1, mode).with_image_transforms("x", operation)[0]["x"], expected)
    called = operation(picture(mode))
    assert torch.is_tensor(called) == (expected.dtype != "uint8")
    assert_within_a_level(as_array(called), expected)


@pytest.mark.parametrize("text", recipes.POLICIES)
@pytest.mark.parametrize("name", CHANGES)
def test_the_changes_of_a_policy(text, name):
    program = Program(np.array([[18, 22]] * 3), 3)
    built(text, v).change(program, name, *np.transpose(recipes.STRENGTHS))
    found = ArrayTask([np.asarray(picture())] * 3).arrays(program.code(), program.shapes)
    assert_within_a_level(np.stack(found), recorded()[f"{name} {text}"])


def is_distributed_as(text, found):
    """The mean gap between quantiles, against their spread. Two samples have about 0.05."""
    expected = recorded()[f"quantiles {text}"]
    slack = 0.003 * np.abs(expected).max(0)  # for rounding
    return (np.abs(found - expected).mean(0) <= 0.15 * expected.std(0) + slack).all()


@pytest.mark.parametrize("text", recipes.RANDOM)
@pytest.mark.slow
def test_distributions(text):
    assert is_distributed_as(text, recipes.quantiles(first_batch(built(text, v), recipes.SAMPLES)))


def test_a_slightly_wrong_distribution_is_noticed():
    wrong = first_batch(v.RandomRotation(33, "bilinear"), recipes.SAMPLES)
    assert not is_distributed_as("RandomRotation(40, BILINEAR)", recipes.quantiles(wrong))


@pytest.mark.parametrize("text", recipes.MIXES)
def test_the_shares_of_a_mix(text):
    recipe = [v.ToFloat(), built(text, v)]
    shares = [drawn(recipe, [[18, 22]], key).finishing[-1].share for key in range(recipes.SAMPLES)]
    assert is_distributed_as(text, np.quantile(shares, np.linspace(0.01, 0.99, 50)))


@pytest.mark.parametrize("text", recipes.FIXED + recipes.RANDOM)
@pytest.mark.slow
def test_every_kind_of_kernel_gives_the_same_bytes(text, monkeypatch):
    sizes = [(18, 22), (33, 70), (67, 41)]
    for channels in ([3], []):
        files = [media.encode(media.pixels(*size, *channels)) for size in sizes] * 5
        ds, found = Dataset(media.files(files)).with_image_transforms("x", built(text, v)), []
        for kernels in ("off", "portable", "on"):
            monkeypatch.setenv("HFBRIDGE_KERNELS", kernels)
            found.append([image.tobytes() for image in next(iter(Loader(ds, 15, seed=1)))["x"]])
        assert found[0] == found[1] == found[2]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("version", "text"),
    [("v1", text) for text in recipes.FIXED + recipes.RANDOM]
    + [("v2", text) for text in recipes.FIXED + recipes.RANDOM + recipes.FIXED_V2],
)
@pytest.mark.slow
def test_a_recipe_of_torchvision_is_translated(version, text):
    found = first_batch(recipes.torchvisions(version, text), 12)
    np.testing.assert_array_equal(found, first_batch(built(text, v), 12), strict=True)


@pytest.mark.parametrize("text", recipes.MIXES)
def test_its_mixes_are_translated(text):
    assert recipe_of(recipes.torchvisions("v2", text)).transforms == (built(text, v),)


def test_an_argument_that_we_lack_leaves_a_function():
    resize = recipes.torchvisions("v2", "Resize((11, 30))")
    resize.antialias = False
    with pytest.warns(UserWarning, match="runs as a function.*: Resize"):
        ds = copies(1).with_image_transforms("x", [resize])
    with pytest.raises(AssertionError, match="Resize was not translated"):
        ds[0]


def test_a_mask_is_not_left_behind_by_a_transform_that_runs_as_a_function():
    rotation = recipes.torchvisions("v2", "RandomRotation(40, BILINEAR)")
    rotation.fill = {"others": 255}
    ds = Dataset({"x": [picture()], "mask": [picture("L")]})
    with pytest.raises(ValueError, match="cannot follow this RandomRotation"):
        ds.with_image_transforms("x", [np.array, rotation], masks="mask")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ViT", {"size": {"height": 20, "width": 24}}),
        ("ViT", {"do_rescale": False, "do_resize": False}),
        ("ConvNext", {"size": {"shortest_edge": 21}}),
        ("ConvNext", {"size": {"shortest_edge": 384}, "do_normalize": False}),
        ("CLIP", {"size": {"shortest_edge": 19}, "crop_size": {"height": 16, "width": 19}}),
        ("Bit", {"size": {"shortest_edge": 25}, "crop_size": {"height": 22, "width": 22}}),
    ],
)
def test_image_processors(name, settings):
    import transformers
    from PIL import Image

    processor = getattr(transformers, f"{name}ImageProcessorPil")(**settings)
    images = [Image.fromarray(media.pixels(*size, 3)) for size in [(37, 52), (50, 31)]]
    ds = Dataset({"x": images}).with_image_transforms("x", processor, output="pixel_values")
    for found, image in zip(ds.with_format("torch")[:]["pixel_values"], images, strict=True):
        np.testing.assert_allclose(found, processor(image)["pixel_values"][0], rtol=1e-5, atol=1e-5)


@pytest.mark.slow
def test_another_processor_is_refused_by_name():
    import transformers

    with pytest.raises(ValueError, match=r"SiglipImageProcessor.* cannot be a recipe"):
        copies(1).with_image_transforms("x", transformers.SiglipImageProcessorPil())


def test_calls_on_an_image_follow_torchs_seed():
    recipe = v.Compose([v.RandomResizedCrop(8), v.ColorJitter(0.5), v.ToTensor()])

    def twice(seed):
        torch.manual_seed(seed)
        return [recipe(picture()).tolist() for _ in range(2)]

    assert twice(0) == twice(0) != twice(1) and twice(0)[0] != twice(0)[1]


@pytest.mark.parametrize("mode", ["P", "RGBA", "1", "CMYK", "I"])
def test_geometry_keeps_any_mode(mode):
    found = v.Compose([v.CenterCrop((10, 12)), v.RandomVerticalFlip(1)])(picture(mode))
    assert found == picture(mode).crop((5, 4, 17, 14)).transpose(1)
