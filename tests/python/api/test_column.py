"""`ds["x"]`."""

import datasets
import numpy as np
import pandas as pd
import pytest
import torch

from hfbridge import Column, Dataset, RowError
from hfbridge.pipeline.view import View


@pytest.mark.parametrize("format", ["numpy", "torch", None])
def test_asarray_is_one_bulk_read(format, monkeypatch):
    ds = Dataset({"x": np.arange(5000), "pair": np.arange(10_000).reshape(-1, 2)})
    ds, reads, read = ds.select(range(4999, -1, -1)).with_format(format), [], View.column
    monkeypatch.setattr(View, "column", lambda *args: reads.append(1) or read(*args))
    assert np.array_equal(np.asarray(ds["x"]), np.arange(5000)[::-1])
    assert np.array_equal(np.array(ds["pair"]), np.arange(10_000).reshape(-1, 2)[::-1])
    assert len(reads) == 2


def test_asarray_of_what_is_not_a_block_of_numbers():
    ds = Dataset({"n": [1, None], "ragged": [[1], [2, 3]], "text": ["a\0", "b"]})
    assert np.asarray(ds["n"]).tolist() == [1, None]
    assert np.array_equal(np.asarray(ds["n"], float), [1, np.nan], equal_nan=True)
    assert [cell.tolist() for cell in np.asarray(ds["ragged"])] == [[1], [2, 3]]
    assert np.asarray(ds["text"]).tolist() == ["a\0", "b"]


def test_a_column_is_lazy():
    broken = {"image": [{"bytes": b"junk", "path": None}], "y": [7]}
    ds = Dataset(broken).cast_column("image", datasets.Image())
    column = ds["image"]
    assert (len(column), ds["y"][0]) == (1, 7)
    with pytest.raises(RowError, match="column 'image', row 0"):
        column[0]


@pytest.mark.parametrize("format", ["numpy", "torch", None])
def test_a_column_is_a_sequence(format):
    values = [3, 1, 2] * 100
    column = Dataset({"x": values}).with_format(format)["x"]
    assert isinstance(column, Column)
    assert list(column) == column.tolist() == values
    assert (max(column), column.index(2), column.count(1), 2 in column) == (3, 2, 100, True)
    assert column == values and column != values[1:] and values == column
    assert (column == 3).tolist() == (~(column != 3)).tolist() == [v == 3 for v in values]
    assert torch.tensor(column).tolist() == values
    assert repr(column) == repr(datasets.Dataset.from_dict({"x": values})["x"])


def test_pandas_takes_columns_and_datasets():
    ds = Dataset({"x": [3, 1], "s": ["a", "b"]})
    assert pd.Series(ds["x"]).tolist() == [3, 1]
    assert pd.DataFrame({"x": ds["x"], "s": ds["s"]}).to_dict("list") == ds.to_dict()
    assert pd.DataFrame(ds).to_dict("list") == ds.to_dict()


def test_nulls_are_none_when_iterating():
    assert list(Dataset({"x": [1, None, 3]})["x"]) == [1, None, 3]


def test_fields_of_a_struct():
    ds = Dataset({"s": [{"a": {"b": [1, 2]}}, {"a": {"b": [3, 4]}}]})
    inner = ds["s"]["a"]["b"]
    assert inner.features == datasets.List(datasets.Value("int64"))
    assert inner.tolist() == np.asarray(inner).tolist() == [[1, 2], [3, 4]]
    assert inner[-1].tolist() == [3, 4]
    with pytest.raises(KeyError, match="no field 'z'; the fields are 'a'"):
        ds["s"]["z"]


def test_a_column_follows_the_format_and_not_the_batch_transform():
    ds = Dataset({"x": [1, 2], "y": [3, 4]}).with_batch_transform(lambda batch: batch["y"])
    column = ds["x"]
    ds.set_format("torch")
    assert torch.equal(column[:], torch.tensor([1, 2]))


def test_columns_that_only_padding_or_a_transform_makes():
    ds = Dataset({"ids": [[1], [2, 3]]})
    lengths = ds.with_padding({"ids": 0}, lengths=True)["ids_length"]
    sums = ds.with_transform(lambda batch: {"sum": list(map(sum, batch["ids"]))})["sum"]
    assert [ids.tolist() for ids in ds.with_padding({"ids": 0})["ids"]] == [[1], [2, 3]]
    assert (lengths.tolist(), repr(lengths)) == ([1, 2], "Column([1, 2])")
    assert (sums.tolist(), repr(sums), list(sums)) == ([1, 5], "Column([1, 5])", [1, 5])
