"""Formats and transforms, which all four wrapper types share."""

import datasets
import numpy as np
import pandas as pd
import pytest
import torch

from hfbridge import Dataset

COLUMNS = {"x": [1, 2, 3], "v": [[0.5, 1.0], [1.5, 2.0], [2.5, 3.0]], "s": ["a", "b", "c"]}


@pytest.fixture
def hf():
    return datasets.Dataset.from_dict(COLUMNS).select([2, 0, 1])


def doubled(batch):
    return {"x": [2 * x for x in batch["x"]]}


def test_wrapping_reads_numpy_and_leaves_the_object_unformatted(hf):
    ds = Dataset(hf)
    assert ds.hf is hf
    assert (ds.format["type"], hf.format["type"]) == ("numpy", None)
    assert type(ds[:]["v"]) is np.ndarray


def test_wrapping_keeps_a_format(hf):
    assert repr(Dataset(hf.with_format("torch", columns=["x"]))[0]) == "{'x': tensor(3)}"


@pytest.mark.parametrize("name", [None, "python", "torch", "pt", "arrow", "pandas", "pd"])
@pytest.mark.parametrize("options", [{}, {"columns": ["v"]}, {"columns": "v"}])
@pytest.mark.slow
def test_formats_give_what_datasets_gives(hf, name, options):
    ours, theirs = Dataset(hf).with_format(name, **options), hf.with_format(name, **options)
    assert ours.format == theirs.format
    for read in (
        lambda ds: ds[1],
        lambda ds: ds[1:],
        lambda ds: ds[[2, 2]],
        lambda ds: ds["v"][:],
        lambda ds: ds["v"][0],
        lambda ds: list(ds.iter(2))[-1],
        list,
    ):
        found, expected = read(ours), read(theirs)
        assert found == expected if name == "arrow" else repr(found) == repr(expected)


def test_output_all_columns_leaves_the_others_plain(hf):
    row = Dataset(hf).with_format("torch", "x", output_all_columns=True)[0]
    assert repr(row) == "{'x': tensor(3), 'v': [2.5, 3.0], 's': 'c'}"


def test_table_formats_have_columns_of_their_own(hf):
    assert Dataset(hf).with_format("pandas")["x"].equals(pd.Series([3, 1, 2]))
    assert Dataset(hf).with_format("arrow")["x"].to_pylist() == [3, 1, 2]


def test_format_arguments(hf):
    assert Dataset(hf).with_format("np", dtype="float16")[:]["v"].dtype == np.float16
    assert Dataset(hf).with_format("torch", dtype=None)[:]["v"].dtype == torch.float64
    tracked = Dataset(hf).with_format("torch", columns=np.array(["v"]), requires_grad=True)
    assert tracked[0]["v"].requires_grad


def test_a_refused_format_changes_nothing(hf):
    ds = Dataset(hf)
    with pytest.raises(ValueError, match="'nonsense'"):
        ds.set_format("nonsense")
    with pytest.raises(ValueError, match="no column 'y'"):
        ds.set_format("torch", columns=["y"])
    assert type(ds[0]["x"]) is np.int64


def test_set_reset_and_formatted_as(hf):
    ds = Dataset(hf).with_batch_transform(lambda batch: batch["x"])
    with pytest.raises(ZeroDivisionError), ds.formatted_as("torch"):
        assert repr(ds[:]) == "tensor([3, 1, 2])"
        raise ZeroDivisionError
    assert repr(ds[:]) == "array([3, 1, 2])"
    ds.set_format("torch", columns=["x"])
    saved = ds.format
    ds.reset_format()
    assert (list(ds[0]), type(ds[0]["x"])) == (["x", "v", "s"], np.int64)
    assert repr(ds.with_format(**saved)[0]) == "{'x': tensor(3)}"


def test_with_transform_is_that_of_datasets(hf):
    for options in ({}, {"columns": ["x"], "output_all_columns": True}):
        ours, theirs = (ds.with_transform(doubled, **options) for ds in (Dataset(hf), hf))
        for key in (0, slice(1, None), [2, 0]):
            assert ours[key] == theirs[key]
        assert (list(ours), list(ours["x"])) == (list(theirs), list(theirs["x"]))
        assert ours.__getitems__([1, 0]) == theirs.__getitems__([1, 0])


@pytest.mark.parametrize(
    ("transform", "row"),
    [
        (lambda batch: {"y": batch["x"] + 1}, "{'y': np.int64(4)}"),
        (lambda batch: (batch["v"], batch["s"]), "(array([2.5, 3. ]), 'c')"),
        (lambda batch: batch["v"][:, 0], "np.float64(2.5)"),
        (lambda batch: ({"s": batch["s"]}, batch["x"]), "({'s': 'c'}, np.int64(3))"),
    ],
)
def test_a_row_is_the_one_observation_of_a_batch_transform(hf, transform, row):
    ds = Dataset(hf).with_batch_transform(transform)
    assert repr(ds[0]) == repr(next(iter(ds))) == row
    assert repr(ds[1:]) == repr(transform(Dataset(hf)[1:]))
    assert list(ds.with_batch_transform(None)[0]) == ["x", "v", "s"]


def test_a_batch_transform_comes_after_the_transform(hf):
    ds = Dataset(hf).with_batch_transform(lambda batch: [x + 1 for x in batch["x"]])
    assert ds.with_transform(doubled)[:] == [7, 3, 5]


def test_a_batch_transform_that_loses_the_rows_is_refused(hf):
    ds = Dataset(hf).with_batch_transform(lambda batch: {"total": batch["x"].sum()})
    assert ds[:] == {"total": 6}
    for read in (lambda: ds[0], lambda: ds.__getitems__([0, 1])):
        with pytest.raises(ValueError, match="one entry per row"):
            read()
    with pytest.raises(TypeError, match="callable, not int"):
        ds.with_batch_transform(5)


def test_changes_to_the_wrapped_object_are_honoured_by_the_next_read(hf):
    ds = Dataset(hf)
    column = ds["x"]
    for change, expected in [
        (lambda: None, "np.int64(3)"),
        (lambda: hf.set_format("torch"), "tensor(3)"),
        (lambda: hf.set_transform(doubled), "6"),
        (lambda: hf.set_transform(lambda batch: {"x": ["new"]}), "'new'"),
        (hf.reset_format, "np.int64(3)"),
        (lambda: setattr(ds, "hf", hf.select([1])), "np.int64(1)"),
    ]:
        change()
        assert repr(ds[0]["x"]) == repr(ds[:1]["x"][0]) == repr(column[0]) == expected


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("format", [None, "numpy", "torch", "pandas"])
def test_map_and_filter_give_what_datasets_gives(hf, format, batched):
    def grow(part):
        return {"y": np.asarray(part["x"]) * 2, "seen": np.full(np.shape(part["x"]), name(part))}

    def name(part):
        return type(part["x"]).__name__

    def apply(ds):
        ds = ds.with_format(format) if format else ds
        if format == "pandas":
            return ds.map(lambda frame: frame.assign(y=frame.x * 2), batched=True)
        kept = ds.filter(lambda part: np.asarray(part["x"]) > 1, batched=batched)
        return kept.map(grow, batched=batched, remove_columns="s")

    ours, theirs = apply(Dataset(hf)), apply(hf)
    assert (ours.to_dict(), ours.features) == (theirs.to_dict(), theirs.features)
    assert ours.format["type"] == (format or "numpy")


def test_map_in_several_processes_may_read_another_dataset(hf):
    other = Dataset({"y": [10, 20, 30]})
    mapped = Dataset(hf).map(lambda _, at: other[at], with_indices=True, num_proc=2)
    assert mapped["y"] == [10, 20, 30]
