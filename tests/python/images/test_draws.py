"""Which draw each image gets, and the masks and boxes that follow it."""

import json
import pickle
from pathlib import Path

import datasets
import media
import numpy as np
import pytest
import torch
from augmented import FOLLOWERS, RECIPE, scenes
from PIL import Image
from torch.utils.data import DataLoader

from hfbridge import Dataset, DatasetDict, IterableDataset, Loader, RowError
from hfbridge import vision as v

GOLDEN = json.loads((Path(__file__).parents[2] / "golden" / "images.json").read_text())
HF = scenes()


def augmented(split=None):
    split = Dataset(HF) if split is None else split
    return split.with_image_transforms("image", RECIPE, **FOLLOWERS)


def images(batches):
    return np.concatenate([batch["image"] for batch in batches])


def loader(ds=None, **settings):
    return Loader(
        augmented() if ds is None else ds,
        **{"batch_size": 4, "shuffle": True, "seed": 7} | settings,
    )


@pytest.mark.parametrize("golden", GOLDEN, ids=lambda golden: f"epoch {golden['epoch']}")
def test_the_golden_draws(kernels, golden):
    batches = loader(seed=golden["seed"])
    batches.set_epoch(golden["epoch"])
    found = images(batches)
    assert np.hstack([found[:, 0, 0], found[:, -1, -1]]).tolist() == golden["corners"]


@pytest.mark.parametrize(
    "settings", [{"batch_size": 5}, {"num_threads": 2}, {"num_workers": 2}], ids=str
)
def test_batches_are_the_same_however_they_are_read(settings):
    np.testing.assert_array_equal(images(loader(**settings)), images(loader()))


def test_ranks_share_out_the_same_images():
    ranks = [list(loader(batch_size=2, rank=rank, world_size=3)) for rank in range(3)]
    in_turn = [batch for step in zip(*ranks, strict=True) for batch in step]
    np.testing.assert_array_equal(images(in_turn), images(loader()))


@pytest.mark.parametrize("streams", [False, True])
def test_resuming(streams):
    ds = augmented(IterableDataset(HF.to_iterable_dataset(2)) if streams else None)
    first, second = loader(ds), loader(pickle.loads(pickle.dumps(ds)))
    taken = next(iter(first))
    second.load_state_dict(first.state_dict())
    np.testing.assert_array_equal(images([taken, *second]), images(loader(ds)))


def test_a_stream_gets_the_draws_of_its_dataset():
    stream = augmented(IterableDataset(HF.to_iterable_dataset()))
    expected = images(loader(shuffle=False))
    for workers in (0, 2):
        np.testing.assert_array_equal(
            images(loader(stream, shuffle=False, num_workers=workers)), expected
        )
    assert [row["image"].shape for row in stream] == [(10, 12, 3)] * 12


def test_a_skipped_row_changes_no_other_draw():
    cells = list(HF.cast_column("image", datasets.Image(decode=False))["image"])
    cells[5] = {"bytes": b"junk", "path": None}
    bad = datasets.Dataset.from_dict({"image": cells}, datasets.Features(image=datasets.Image()))
    ds = Dataset(bad).with_image_transforms("image", RECIPE)
    with pytest.warns(UserWarning, match="row 5"):
        found = images(loader(ds, shuffle=False, on_error="skip"))
    np.testing.assert_array_equal(found, np.delete(images(loader(shuffle=False)), 5, 0))


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.slow
def test_a_stock_dataloader_follows_torchs_seed(workers, streams):
    same = HF.select_columns("image").select([0] * 8)
    ds = (
        IterableDataset(same.flatten_indices().to_iterable_dataset(2)) if streams else Dataset(same)
    )
    ds = ds.with_image_transforms("image", RECIPE).with_format("torch")

    def two_epochs(seed):
        torch.manual_seed(seed)
        batches = DataLoader(ds, 2, num_workers=workers, persistent_workers=workers > 0)
        return [image.tobytes() for _ in range(2) for image in images(batches)]

    first = two_epochs(0)
    assert len(set(first)) == 16
    assert two_epochs(0) == first != two_epochs(1)


def test_masks_and_boxes_follow_their_image(kernels):
    masks, gone = [np.asarray(mask) for mask in HF["mask"]], 0
    for batch in [*loader(), *loader(seed=8), *loader(seed=9)]:
        assert batch["mask"].shape == (4, 10, 12)
        for image, mask, objects, row in zip(*batch.values(), strict=True):
            np.testing.assert_array_equal(mask, masks[row][image[..., 0], image[..., 1]])
            assert objects["category"].tolist() == HF[int(row)]["objects"]["category"]
            for (x, y, w, h), category in zip(objects["bbox"], objects["category"], strict=True):
                # The mask has the class just where a pixel's centre is in the box.
                ys, xs = np.indices(mask.shape) + 0.5
                depth = np.min([xs - x, x + w - xs, ys - y, y + h - ys], 0)
                assert (mask[depth > 1e-3] == category).all() and (
                    mask[depth < -1e-3] != category
                ).all()
                assert 0 <= x <= x + w <= 12.001 and 0 <= y <= y + h <= 10.001
                gone += w * h == 0
    assert gone


@pytest.mark.parametrize(
    ("format", "box", "moved"),
    [
        ("xyxy", [2, 1, 12, 4], [0, 2, 12, 8]),
        ("xywh", [2, 1, 10, 3], [0, 2, 12, 6]),
        ("cxcywh", [7, 2.5, 10, 3], [6, 5, 12, 6]),
    ],
)
def test_box_formats(format, box, moved):
    hf = media.files([media.encode(media.pixels(10, 16))]).add_column("box", [box])
    recipe = [v.Resize((20, 32)), v.RandomHorizontalFlip(1), v.CenterCrop((20, 12))]
    ds = Dataset(hf).with_image_transforms("x", recipe, boxes={"box": format})
    assert ds[0]["box"].tolist() == moved and ds[:]["box"].tolist() == [moved]


def test_followers_of_a_shrunk_image_and_masks_of_other_kinds(kernels):
    mask = media.pixels(20, 30) % 7
    palette = Image.fromarray(mask)
    palette.putpalette(media.pixels(21).tobytes())
    columns = {"x": [Image.fromarray(media.pixels(20, 30, 3))], "palette": [palette]}
    columns |= {
        "array": [mask.astype("int32") * 1000],
        "several": [[palette] * 2],
        "box": [[3, 4, 30, 10]],
    }
    ds = Dataset(datasets.Dataset.from_dict(columns)).with_images("x", short_side=10)
    followers = {"masks": ["palette", "array", "several"], "boxes": {"box": "xyxy"}}
    ds = ds.with_image_transforms("x", [v.RandomHorizontalFlip(1)], **followers)
    expected = np.asarray(Image.fromarray(mask).resize((15, 10), 0))[:, ::-1]
    for row in (ds[0], ds.with_format("torch")[0]):
        np.testing.assert_array_equal(np.squeeze(row["palette"]), expected)
        np.testing.assert_array_equal(row["array"], expected.astype(int) * 1000)
        np.testing.assert_array_equal(np.squeeze(row["several"]), [expected] * 2)
        assert row["box"].tolist() == [0, 2, 13.5, 5]


def test_a_mask_of_another_size_names_its_row():
    hf = datasets.concatenate_datasets(
        [HF.select_columns("image"), HF.select([0] * 12).select_columns("mask")], axis=1
    )
    with pytest.raises(RowError, match=r"column 'mask', row 1: the mask is of size \(30, 50\)"):
        Dataset(hf).with_image_transforms("image", RECIPE, masks=["mask"])[:]


def test_boxes_still_follow_once_flattened_and_renamed():
    ds = Dataset(HF).with_image_transforms("image", [v.RandomHorizontalFlip(1)], **FOLLOWERS)
    flat = ds.flatten()
    renamed = flat.rename_column("objects.bbox", "boxes")
    for boxes in (ds[1]["objects"]["bbox"], flat[1]["objects.bbox"], renamed[1]["boxes"]):
        assert boxes.tolist() == [[45 - 2 - 10, 3, 10, 20]]


def test_transforms_stay_through_verbs_and_can_differ_by_split():
    ds = (
        augmented().rename_column("mask", "m").shuffle(seed=0).select(range(3)).remove_columns("id")
    )
    assert ds[:]["m"].shape == (3, 10, 12)
    assert ds.with_image_transforms("image", None)[0]["m"].shape[0] >= 30
    splits = DatasetDict(datasets.DatasetDict(train=HF, test=HF))
    splits = splits.with_image_transforms("image", {"train": RECIPE, "test": [v.CenterCrop(5)]})
    assert [split[0]["image"].shape for split in splits.values()] == [(10, 12, 3), (5, 5, 3)]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"column": "id"}, ValueError, "'id' is .* not an Image"),
        ({"column": "picture"}, (KeyError, ValueError), "picture"),
        ({"operations": [3]}, TypeError, "neither an image operation nor a function"),
        ({"masks": ["id"]}, ValueError, "a mask is an Image or an array"),
        ({"masks": ["image"]}, ValueError, "'image'"),
        ({"boxes": {"objects.box": "xywh"}}, (KeyError, ValueError), "box"),
        ({"boxes": {"objects.bbox": "ltrb"}}, ValueError, "xyxy, xywh"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        Dataset(HF).with_image_transforms(**{"column": "image", "operations": RECIPE} | arguments)
