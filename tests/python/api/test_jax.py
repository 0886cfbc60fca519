"""The jax format."""

import random

import jax
import numpy as np
import pytest
from identical import outcome
from PIL import Image
from random_data import random_dataset

from hfbridge import Dataset, Loader, RowError, vision


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(25))
@pytest.mark.slow
def test_values_are_those_of_datasets(seed, tmp_path):
    hf, rng = random_dataset(seed, tmp_path), random.Random(seed)
    theirs, ours = hf.with_format("jax"), Dataset(hf).with_format("jax")
    rows, name = rng.choices(range(len(hf)), k=20), rng.choice(hf.column_names)
    for read in (lambda ds: ds[rows], lambda ds: ds[rows[0]], lambda ds: ds[name][rows]):
        assert outcome(read, ours) == outcome(read, theirs)


def mixed():
    images = [Image.new("RGB", (4, 2), (n, 0, 0)) for n in range(32)]
    ids = [[n] * (1 + n % 2) for n in range(32)]
    return Dataset({"image": images, "ids": ids, "x": np.arange(32.0), "text": ["a"] * 32})


@pytest.mark.parametrize("streamed", [False, True])
def test_our_readers_do_the_reading(streamed, monkeypatch):
    ds = (mixed().to_iterable_dataset() if streamed else mixed()).with_format("jax")
    monkeypatch.setattr("hfbridge.compat.reads.read_by_datasets", None)
    _, batch = Loader(ds, 16)
    assert isinstance(batch["x"], jax.Array) and batch["x"].tolist() == list(range(16, 32))
    assert (batch["image"].shape, batch["image"].dtype) == ((16, 2, 4, 3), "uint8")


@pytest.mark.parametrize("streamed", [False, True])
def test_padding_and_image_transforms_give_what_they_do_in_numpy(streamed):
    ds = (mixed().to_iterable_dataset() if streamed else mixed()).with_padding(
        {"ids": 0}, mask=True
    )
    ds = ds.with_image_transforms("image", [vision.RandomCrop(2), vision.ToFloat()])
    for columns in (None, ["ids"]):
        pairs = zip(
            *(Loader(ds.with_format(f, columns), 8, True, 0) for f in ("jax", "numpy")), strict=True
        )
        for found, wanted in pairs:
            assert list(found) == list(wanted)
            for name in found.keys() - {"text"}:
                assert (
                    isinstance(found[name], jax.Array)
                    and found[name].tolist() == wanted[name].tolist()
                )
    row = next(iter(ds.with_format("jax")))
    assert (row["ids_mask"].tolist(), row["image"].dtype) == ([True], "float32")


def test_columns_and_arguments():
    ds = mixed().with_padding({"ids": 7}, lengths=True)
    ds = ds.with_format("jax", ["ids", "x"], output_all_columns=True, dtype="float16")
    batch = ds[:2]
    assert [batch[name].dtype for name in ("ids", "x", "ids_length")] == [
        "float16",
        "float16",
        "int32",
    ]
    assert isinstance(batch["image"][0], Image.Image) and ds["ids"][:2].tolist() == [[0, 7], [1, 1]]


def test_an_integer_that_wraps_gives_a_warning():
    ds = Dataset({"id": [1, 2**40]})
    with pytest.warns(UserWarning, match="column 'id' holds integers past 32 bits"):
        ds.with_format("jax")[:]
    with jax.enable_x64():
        assert ds.with_format("jax")[:]["id"].tolist() == [1, 2**40]


def test_a_null_in_a_padded_column_is_named():
    ds = Dataset({"ids": [[1], None]}).with_padding({"ids": 0}).with_format("jax")
    with pytest.raises(RowError, match="column 'ids', row 1"):
        ds[:]
