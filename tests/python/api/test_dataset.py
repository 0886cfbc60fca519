"""Making and reading a `Dataset`."""

import copy
import os
import pickle
import subprocess
import sys

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import hfbridge
from hfbridge import Dataset

COLUMNS = {"x": [10, 11, 12, 13, 14], "name": list("abcde")}


@pytest.fixture
def ds():
    return Dataset(COLUMNS)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Dataset(datasets.Dataset.from_dict(COLUMNS)),
        lambda: Dataset(Dataset(COLUMNS)),
        lambda: Dataset(pa.table(COLUMNS)),
        lambda: Dataset({"x": np.arange(10, 15), "name": np.array(list("abcde"))}),
        lambda: Dataset({"x": torch.arange(10, 15), "name": pd.Series(list("abcde"))}),
        lambda: Dataset({"x": range(10, 15), "name": Dataset(COLUMNS)["name"]}),
        lambda: Dataset.from_dict(COLUMNS),
        lambda: Dataset.from_list(pa.table(COLUMNS).to_pylist()),
        lambda: Dataset.from_pandas(pd.DataFrame(COLUMNS)),
        lambda: Dataset.from_generator(lambda: iter(pa.table(COLUMNS).to_pylist())),
    ],
)
def test_constructors(make):
    made = make()
    assert type(made) is Dataset
    assert made.to_dict() == COLUMNS
    assert made[1:3]["x"].tolist() == [11, 12]


def test_file_readers(ds, tmp_path):
    ds.to_csv(tmp_path / "a.csv")
    ds.to_json(tmp_path / "a.jsonl")
    pq.write_table(pa.table(COLUMNS), tmp_path / "a.parquet")
    ds.save_to_disk(tmp_path / "saved")
    for made in (
        Dataset.from_csv(str(tmp_path / "a.csv")),
        Dataset.from_json(str(tmp_path / "a.jsonl")),
        Dataset.from_parquet(str(tmp_path / "a.parquet")),
        Dataset.load_from_disk(tmp_path / "saved"),
        hfbridge.load_from_disk(tmp_path / "saved"),
        hfbridge.load_dataset("parquet", data_files=str(tmp_path / "a.parquet"), split="train"),
    ):
        assert type(made) is Dataset
        assert made.to_dict() == COLUMNS


def test_from_dict_takes_what_datasets_takes():
    columns = {"input_ids": [[1], [2, 3]], "label": ["b", "a"], "s": [{"k": 1.5}, None]}
    assert Dataset(columns).features == datasets.Dataset.from_dict(columns).features
    features = hfbridge.Features({"label": hfbridge.ClassLabel(names=["a", "b"])})
    info = hfbridge.DatasetInfo(description="mine", features=features)
    for made in (
        Dataset.from_dict({"label": ["b", "a"]}, features=features, split="test"),
        Dataset.from_dict({"label": ["b", "a"]}, info=info, split="test"),
    ):
        assert (made.to_dict(), made.features, made.split) == ({"label": [1, 0]}, features, "test")
    assert made.description == "mine"


def test_arrays_go_in_as_they_are_and_are_not_aliased():
    block = np.arange(24, dtype=">u2").reshape(4, 1, 6)[:, :, ::2]
    flat = np.array([0.5, 1.5, 2.5, 3.5], np.float16)
    made = Dataset({"block": block, "flat": flat})
    expected = block.copy()
    block[:], flat[:] = 0, 0
    batch = made[:]
    assert (batch["block"].dtype, batch["flat"].dtype) == (np.uint16, np.float16)
    assert batch["block"].tolist() == expected.tolist()
    assert batch["flat"].tolist() == [0.5, 1.5, 2.5, 3.5]


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        ({"a": [1], "b": [1, 2]}, ValueError, "'a': 1, 'b': 2"),
        ({"a": 5}, TypeError, "column 'a' must be a sequence"),
        ({"a": "text"}, TypeError, "column 'a' must be a sequence"),
        ({"a": [1, "x"]}, ValueError, "column 'a' cannot be stored"),
        ({"a": [object()]}, ValueError, "column 'a' cannot be stored"),
        ({"a": np.array([1j])}, ValueError, "column 'a' cannot be stored"),
        ([1, 2], TypeError, "not list"),
        ({"train": Dataset(COLUMNS)}, TypeError, "pick one of its splits"),
    ],
)
def test_bad_input_is_named(data, error, message):
    with pytest.raises(error, match=message):
        Dataset(data)


def test_float64_is_not_rounded():
    made = Dataset({"x": [0.1]})
    for each in (made, made.with_format("numpy"), made.with_format("numpy").map(lambda row: row)):
        assert each[0]["x"].item() == each[:]["x"].item() == np.asarray(each["x"]).item() == 0.1
    assert next(iter(made.to_iterable_dataset().with_format("numpy")))["x"].item() == 0.1


def test_integers_with_a_null_are_masked_integers_in_every_batch():
    made = Dataset({"x": [1, None, 3]})
    for key, expected in [([0, 2], [1, 3]), (slice(None), [1, None, 3]), ([1], [None])]:
        column = made[key]["x"]
        assert np.ma.isMaskedArray(column)
        assert (column.dtype, column.tolist()) == (np.int64, expected)
    assert [row["x"] for row in made] == [1, None, 3]
    assert Dataset.from_dict(made[:], made.features).to_dict() == {"x": [1, None, 3]}


@pytest.mark.parametrize("format", ["numpy", "torch", None])
@pytest.mark.parametrize("order", [range(5), [3, 0, 4, 1, 2]])
def test_indexing_is_that_of_numpy(ds, order, format):
    ds, expected = ds.select(order).with_format(format), np.array(COLUMNS["x"])[list(order)]
    mask = [True, False, False, True, True]
    for key in (0, -1, -5, np.int32(2), np.uint64(4), torch.tensor(3), np.array(1)):
        assert ds[key]["x"] == ds["x"][key] == expected[int(key)]
    for key in (
        *(slice(None), slice(1, 3), slice(-2, None), slice(None, None, -2), slice(4, 99)),
        *(slice(3, 1), [], [4, 4, -1], range(1, 5, 2), np.array([2, 0], np.uint8), mask),
        *(np.array(mask), torch.tensor(mask), torch.tensor([1, -2]), pd.Series([3, 1])),
    ):
        wanted = expected[key if isinstance(key, slice | list) else np.asarray(key)].tolist()
        assert list(ds[key]["x"]) == list(ds["x"][key]) == wanted, key
    assert [row["x"] for row in ds] == [row["x"] for row in reversed(ds)][::-1] == list(expected)


def test_a_column_is_an_index(ds):
    assert ds[ds["name"] == "c"]["x"].tolist() == [12]
    picks = Dataset({"at": [4, 0]})["at"]
    assert ds[picks]["name"] == ds.select(picks)[:]["name"] == ["e", "a"]


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (5, IndexError, "row 5 is out of range for a dataset of 5 rows"),
        (-6, IndexError, "row -6 "),
        ([0, 7], IndexError, "row 7 "),
        ([-9, 0], IndexError, "row -9 "),
        ([2**70], IndexError, f"row {2**70} "),
        (np.array([2**64 - 1], np.uint64), IndexError, f"row {2**64 - 1} "),
        ([True, False], IndexError, "a mask of 2 entries does not fit 5 rows"),
        ("y", KeyError, "no column 'y'; the columns are 'x', 'name'"),
        (1.0, TypeError, "got float"),
        (True, TypeError, "got bool"),
        (None, TypeError, "got NoneType"),
        ([0.5], TypeError, "float64"),
        ([1, 0.5], TypeError, "float64"),
        ([[0, 1]], TypeError, "flat sequence"),
        (["x", "name"], TypeError, "select_columns"),
        (np.ma.array([0, 1], mask=[0, 1]), TypeError, "nulls"),
    ],
)
def test_a_bad_index_is_named(ds, key, error, message):
    with pytest.raises(error, match=message):
        ds[key]
    if isinstance(key, list):
        with pytest.raises(error, match=message):
            ds.__getitems__(key)


def test_an_empty_dataset(ds):
    for empty in (ds.select([]), ds.filter(lambda row: False)):
        assert (len(empty), list(empty), list(empty.iter(2))) == (0, [], [])
        assert (empty[:]["x"].dtype, empty[:]["name"]) == (np.int64, [])
    assert Dataset({})[:] == {}


def test_iter_gives_batches_in_order(ds):
    assert [batch["name"] for batch in ds.iter(2)] == [["a", "b"], ["c", "d"], ["e"]]
    assert [batch["name"] for batch in ds.iter(2, drop_last_batch=True)] == [["a", "b"], ["c", "d"]]
    with pytest.raises(ValueError, match="batch_size must be at least 1, not 0"):
        ds.iter(0)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, Dataset])
def test_a_copy_shares_the_data_and_not_the_format(ds, duplicate):
    ds = ds.with_batch_transform(lambda batch: batch["x"] * 2)
    twin = duplicate(ds)
    twin.set_format("torch")
    assert twin.data.table is ds.data.table
    assert (repr(ds[:2]), repr(twin[:2])) == ("array([20, 22])", "tensor([20, 22])")


def test_a_dataset_on_disk_pickles_by_reference(tmp_path):
    Dataset({"x": np.arange(100_000)}).save_to_disk(tmp_path)
    stored = hfbridge.load_from_disk(tmp_path).shuffle(seed=0).with_format("torch")
    stored = stored.with_batch_transform(dict)
    stored[:10]
    pickled = pickle.dumps(stored)
    assert len(pickled) < 10_000
    assert torch.equal(pickle.loads(pickled)[:]["x"], stored[:]["x"])
    os.rename(path := stored.cache_files[0]["filename"], tmp_path / "elsewhere")
    with pytest.raises(FileNotFoundError, match=f"cannot see the dataset's file {path}"):
        pickle.loads(pickled)


def test_a_dataset_is_a_context_manager(ds):
    with ds as entered:
        assert entered[0]["x"] == 10


@pytest.mark.slow
def test_reading_imports_neither_torch_nor_juliacall():
    script = """
import sys, hfbridge
ds = hfbridge.Dataset({"x": [1, 2, 3]})
loader = hfbridge.Loader(ds, 2, shuffle=True, num_threads=1)
ds[0], ds[:], ds["x"][0], list(loader), loader.state_dict()
print([name for name in ("torch", "juliacall") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
