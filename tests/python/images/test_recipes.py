"""Whole recipes: functions, pairs, views, lists, parameters, masks and mixing."""

import hashlib
import json
import pickle
import random
from pathlib import Path

import datasets
import media
import numpy as np
import pytest
import recipes
import torch
from augmented import FOLLOWERS, labelled, scenes
from PIL import Image, ImageOps

from hfbridge import Dataset, IterableDataset, Loader, RowError
from hfbridge import vision as v

pytestmark = pytest.mark.filterwarnings("ignore:.*runs as a function")
CROP = v.RandomResizedCrop((8, 10))


def noisy(image):
    shift = random.randrange(40) + np.random.randint(40) + int(torch.randint(40, ()))
    return image.point(lambda value: value // 2 + shift)


JOBS = {
    "whole": {
        "operations": recipes.built(recipes.WHOLE, v),
        "labels": "label",
        "output": "pixel_values",
    },
    "function": {"operations": [CROP, noisy, v.RandomHorizontalFlip(), v.ToFloat()]},
    "views": {"views": {"a": (2, [CROP, v.ColorJitter(0.4)]), "b": (3, [v.RandomCrop(4)])}},
    "pair": {
        "column": ["image", "mask"],
        "operations": [v.RandomRotation(30), CROP],
        "params": True,
    },
    "followers": {"operations": [v.RandAugment(), CROP], "mask_fill": 255, **FOLLOWERS},
}


def job(name, streams=False):
    ds = IterableDataset(labelled().to_iterable_dataset()) if streams else Dataset(labelled())
    return ds.with_image_transforms(**{"column": "image"} | JOBS[name])


def read(ds, **settings):
    return Loader(ds, **{"batch_size": 3, "seed": 5} | settings)


def on_two_ranks(ds):
    return [
        b
        for step in zip(*(read(ds, rank=r, world_size=2) for r in (0, 1)), strict=True)
        for b in step
    ]


def resumed(ds):
    first, second = read(ds), read(ds)
    taken = next(iter(first))
    second.load_state_dict(first.state_dict())
    return [taken, *second]


WAYS = {
    "threads": lambda ds: read(ds, num_threads=2),
    "workers": lambda ds: read(ds, num_workers=1),
    "ranks": on_two_ranks,
    "resumed": resumed,
    "pickled": lambda ds: read(pickle.loads(pickle.dumps(ds))),
    "skipping": lambda ds: read(ds, on_error="skip"),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("name", JOBS)
@pytest.mark.slow
def test_batches_are_the_same_however_they_are_read(name, streams, way):
    np.testing.assert_equal(list(WAYS[way](job(name, streams))), list(read(job(name))))


@pytest.mark.parametrize("name", JOBS)
def test_another_epoch_has_other_draws(name):
    loader = read(job(name))
    with pytest.raises(AssertionError):
        np.testing.assert_equal(list(loader), list(loader))


def test_the_golden_draws(kernels):
    golden = json.loads((Path(__file__).parents[2] / "golden" / "recipes.json").read_text())
    found = {}
    for name in ("whole", "views", "followers"):
        batches = list(read(job(name)))
        images = [b[n] for b in batches for n in ("pixel_values", "a", "b", "image") if n in b]
        found[name] = hashlib.sha256(b"".join(i.tobytes() for i in images)).hexdigest()[:16]
    assert found == golden


def test_a_function_runs_in_its_place_and_is_named_once():
    with pytest.warns(UserWarning, match="runs as a function.*: invert, neg") as told:
        recipe = [v.Resize((9, 7)), ImageOps.invert, v.Pad(1), v.ToTensor(), torch.neg]
        found = Dataset(scenes(2)).with_image_transforms("image", recipe)[:]["image"]
    assert len(told) == 1
    for pixels, image in zip(found, scenes(2)["image"], strict=True):
        expected = ImageOps.expand(ImageOps.invert(image.resize((7, 9), 2)), 1)
        np.testing.assert_allclose(pixels, np.asarray(expected) / -255, atol=1e-6)


def test_a_function_gets_what_the_one_before_gave_and_keeps_its_colour_space():
    recipe = [np.array, lambda x: Image.fromarray(x[::-1]), lambda x: x.convert("HSV")]
    found = Dataset(scenes(2)).with_image_transforms("image", recipe)[0]["image"]
    np.testing.assert_array_equal(found, ImageOps.flip(scenes(2)["image"][0]).convert("HSV"))


def test_erasing_one_image_does_not_change_how_another_rounds():
    recipe = [CROP, v.ToFloat(), v.RandomErasing(), v.Normalize(0.1, 0.2)]
    ds = Dataset(scenes()).with_image_transforms("image", recipe)
    alone, together = (np.concatenate([b["image"] for b in Loader(ds, n, seed=0)]) for n in (1, 12))
    np.testing.assert_array_equal(alone, together)


def test_a_result_is_not_hidden_by_a_later_column():
    ds = Dataset(labelled()).with_image_transforms("image", [CROP], output="x")
    with pytest.raises(ValueError, match="'x' of 'image' would hide"):
        ds.rename_column("id", "x")[0]


@pytest.mark.parametrize("streams", [False, True])
def test_mixing_rows_one_by_one_warns(streams):
    ds = Dataset(labelled()).with_image_transforms("image", [CROP, v.CutMix()], labels="label")
    rows = ds.to_iterable_dataset() if streams else torch.utils.data.ConcatDataset([ds])
    with pytest.warns(UserWarning, match="read alone"):
        next(iter(torch.utils.data.DataLoader(rows, 2, collate_fn=list)))


def test_a_function_leaves_the_global_generators_as_they_were():
    def draws(between):
        random.seed(0), np.random.seed(0), torch.manual_seed(0)
        between()
        return random.random(), np.random.random(), float(torch.rand(()))

    assert draws(lambda: list(read(job("function")))) == draws(list)


def test_a_function_may_change_the_size_unless_a_mask_must_follow():
    recipe = [lambda image: image.resize((6, 4))]
    assert Dataset(scenes()).with_image_transforms("image", recipe)[:]["image"].shape == (
        12,
        4,
        6,
        3,
    )
    with pytest.raises(ValueError, match="changes the size"):
        Dataset(scenes()).with_image_transforms("image", recipe, masks="mask")[:]


def test_a_pair_shares_its_geometry_at_its_own_scale(kernels):
    small = media.pixels(20, 30, 3)
    large = small.repeat(2, 0).repeat(2, 1)
    ds = Dataset({"a": [Image.fromarray(small)] * 9, "b": [Image.fromarray(large)] * 9})
    recipe = [v.RandomCrop(8, 2), v.RandomHorizontalFlip(), v.RandomInvert(1)]
    batch = ds.with_image_transforms(["a", "b"], recipe)[:]
    np.testing.assert_array_equal(batch["b"], ~batch["a"].repeat(2, 1).repeat(2, 2))
    assert len({image.tobytes() for image in batch["a"]}) > 5


def test_views_are_of_their_row_and_differ():
    views = {"global": (2, [v.RandomCrop(20)]), "local": (4, v.Compose([v.RandomCrop(5)]))}
    ds = Dataset(scenes()).with_image_transforms("image", views=views)
    batch = next(iter(Loader(ds, 12, seed=0)))
    assert "image" not in batch and ds.with_format("torch")[0]["local"].shape == (4, 3, 5, 5)
    for name, shape in ("global", (12, 2, 20, 20, 3)), ("local", (12, 4, 5, 5, 3)):
        assert batch[name].shape == shape and (np.arange(12) == batch[name][..., 2].T).all()
        assert (batch[name][:, 0] != batch[name][:, 1]).any((1, 2, 3)).all()


def test_the_images_of_a_list_share_a_draw():
    frame = Image.fromarray(media.pixels(20, 30, 3))
    ds = Dataset({"frames": [[frame] * 3, [], [frame] * 2]}).with_image_transforms("frames", [CROP])
    first, none, last = next(iter(Loader(ds, 3, seed=0)))["frames"]
    assert (len(first), len(none), len(last)) == (3, 0, 2)
    assert (first[0] == first[2]).all() and (first[0] != last[0]).any()


def test_params_tell_which_part_is_left():
    recipe = [
        v.RandomHorizontalFlip(),
        v.RandomCrop((20, 18)),
        v.RandomVerticalFlip(),
        v.RandomCrop(9),
    ]
    batch = Dataset(scenes()).with_image_transforms("image", recipe, params=True)[:]
    assert batch["image_size"].tolist() == [list(image.size[::-1]) for image in scenes()["image"]]
    corners = batch["image"][..., :2].min((1, 2))
    assert batch["image_crop"].tolist() == [[*corner, 9, 9] for corner in corners.tolist()]


def test_masks_and_boxes_follow_a_warp(kernels):
    recipe = [v.Pad(3, 255), v.RandomAffine(30, (0.1, 0.1), (0.8, 1.1), 10, fill=255)]
    ds = Dataset(scenes()).with_image_transforms("image", recipe, mask_fill=9, **FOLLOWERS)
    masks, batch = list(map(np.asarray, scenes()["mask"])), next(iter(Loader(ds, 12, seed=0)))
    for image, mask, objects, row in zip(*batch.values(), strict=True):
        inside = image[..., 2] == row
        np.testing.assert_array_equal(mask[inside], masks[row][*image[inside].T[:2]])
        assert (mask[~inside] == 9).all()
        for (x, y, w, h), category in zip(objects["bbox"], objects["category"], strict=True):
            ys, xs = np.nonzero(mask == category)
            np.testing.assert_allclose(
                [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], [x, y, x + w, y + h], atol=2.5
            )


def test_padding_a_mask_asks_for_a_fill():
    with pytest.warns(UserWarning, match="padded with 0.*mask_fill"):
        Dataset(scenes()).with_image_transforms("image", [v.Pad(1)], masks="mask")[0]


def test_aspect_buckets():
    images = [Image.fromarray(media.pixels(*size, 3)) for size in [(40, 90), (50, 48), (70, 30)]]
    ds = Dataset({"x": images}).with_image_transforms(
        "x", [v.AspectBuckets([(16, 16), (10, 20), (20, 10)])]
    )
    assert [image.shape[:2] for image in ds[:]["x"]] == [(10, 20), (16, 16), (20, 10)]
    np.testing.assert_array_equal(
        ds[[0, 0]]["x"][1], np.asarray(images[0].resize((22, 10), 2))[:, 1:21]
    )


@pytest.mark.parametrize("mix", [v.MixUp(), v.CutMix()])
@pytest.mark.parametrize("format", ["numpy", "torch"])
def test_labels_are_mixed_as_their_images_are(mix, format):
    images = [Image.new("L", (12, 10), 50 * n) for n in range(5)]
    features = datasets.Features(x=datasets.Image(), y=datasets.ClassLabel(num_classes=5))
    ds = Dataset.from_dict({"x": images, "y": range(5)}, features)
    ds = ds.with_image_transforms("x", [v.ToFloat(), mix], labels="y").with_format(format)
    for seed in range(5):
        x, y = map(np.asarray, next(iter(Loader(ds, 5, seed=seed))).values())
        assert y.dtype == "float32" and y.shape == (5, 5)
        np.testing.assert_allclose(np.diag(y) + np.diag(np.roll(y, 1, 1)), 1, atol=1e-6)
        np.testing.assert_allclose(x.mean((1, 2, 3)), y @ np.arange(5) * 50 / 255, atol=1e-5)


def test_a_label_that_cannot_be_mixed_names_its_row():
    ds = Dataset({"x": [Image.new("L", (4, 4))] * 2, "y": [0, -1]})
    with pytest.raises(RowError, match="column 'y', row 1: the label is -1"):
        ds.with_image_transforms("x", [v.CutMix(num_classes=2)], labels="y")[:]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"operations": [v.ToFloat(), v.MixUp()]}, "name them"),
        ({"operations": [v.CutMix()], "labels": "id"}, "need num_classes"),
        ({"operations": [v.CutMix()], "labels": "label", "masks": "mask"}, "cannot follow"),
        ({"operations": [v.ToFloat(), v.ColorJitter(0.1)]}, "put ColorJitter before ToFloat"),
        ({"operations": [v.ToFloat(), v.Pad(1, 1)]}, "pads before ToFloat"),
        ({"operations": [v.Normalize(0.5, 0.2), v.CenterCrop(99)]}, "padded after Normalize"),
        ({"operations": [v.RandomErasing(), CROP]}, "before RandomErasing"),
        ({"operations": [v.ToFloat(), lambda x: np.uint8(x * 255)]}, "float32 into uint8"),
        ({"operations": [v.RandomErasing(1), lambda x: np.array(x) / 255]}, "uint8 into float"),
        ({"operations": [CROP], "output": "id"}, "would hide"),
        ({"views": {"a": (1, [CROP])}, "masks": "mask"}, "views take the place"),
    ],
)
def test_what_cannot_work_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        Dataset(labelled()).with_image_transforms("image", **arguments)[:]


def test_reading_an_image_and_its_mask_apart_warns(recwarn):
    ds = Dataset(scenes()).with_image_transforms("image", [v.RandomCrop(8)], masks=["mask"])
    ds["mask"], ds["mask"]
    assert not recwarn
    with pytest.warns(UserWarning, match="'image', 'mask' are each read alone"):
        ds["image"]
