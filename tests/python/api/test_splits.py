"""Dicts of splits."""

import copy
import pickle

import datasets
import numpy as np
import pytest
import torch

import hfbridge
from hfbridge import Dataset, DatasetDict, IterableDataset, IterableDatasetDict


@pytest.fixture
def splits():
    return DatasetDict(train=Dataset({"x": [1, 2]}), test=datasets.Dataset.from_dict({"x": [3]}))


def test_it_is_an_ordered_dict_of_wrapped_splits(splits):
    assert isinstance(splits, dict)
    assert (list(splits), len(splits), "test" in splits) == (["train", "test"], 2, True)
    assert [type(split) for split in splits.values()] == [Dataset, Dataset]
    assert splits[datasets.Split.TEST] is splits["test"] is splits.get("test")
    assert splits.get("valid") is None
    assert splits == dict(splits)


def test_every_way_of_adding_a_split_wraps_it_and_reaches_the_wrapped_object(splits):
    raw = datasets.Dataset.from_dict({"x": [4, 5, 6]})
    splits["a"] = raw
    splits.update(b=raw)
    splits.setdefault("c", raw)
    splits |= {"d": raw}
    splits = splits | {datasets.Split.VALIDATION: raw}
    splits["held"] = splits.pop("test")
    del splits["train"]
    assert type(splits) is DatasetDict
    assert all(type(split) is Dataset for split in splits.values())
    assert splits.num_rows == {"a": 3, "b": 3, "c": 3, "d": 3, "validation": 3, "held": 1}
    assert repr(splits) == repr(datasets.DatasetDict({k: v.hf for k, v in splits.items()}))


def test_mistakes_are_named(splits):
    for key in ("valid", 0):
        with pytest.raises(KeyError, match="the splits are 'train', 'test'"):
            splits[key]
    with pytest.raises(TypeError, match="split 'a' must be a Dataset, not list"):
        splits["a"] = [1]
    with pytest.raises(KeyError, match="no split 'valid'"):
        splits.with_format({"valid": "torch"})
    with pytest.raises(TypeError, match="pick one of its splits"):
        hfbridge.Loader(splits)


def test_formats_and_transforms_for_all_splits_or_for_each(splits):
    changed = splits.with_format({"test": "torch"}).with_batch_transform(
        {"train": lambda batch: batch["x"] * 2, "test": lambda batch: -batch["x"]}
    )
    mapped = changed.map(lambda row: {"x": row["x"] + 1})
    assert [repr(split[:]) for split in mapped.values()] == ["array([4, 6])", "tensor([-4])"]
    assert repr(splits["test"][:]) == "{'x': array([3])}"
    mapped.reset_format()
    with mapped.formatted_as("torch"):
        assert repr(mapped["train"][:]) == "{'x': tensor([2, 3])}"
    assert repr(mapped["test"][:]) == "{'x': array([4])}"


def test_a_format_set_on_the_wrapped_object_is_honoured(splits):
    assert type(splits["train"][0]["x"]) is np.int64
    splits.hf.set_format("torch")
    assert type(splits["train"][0]["x"]) is torch.Tensor


@pytest.mark.parametrize(
    "duplicate",
    [copy.copy, copy.deepcopy, DatasetDict.copy, lambda value: pickle.loads(pickle.dumps(value))],
)
def test_copies_are_independent(splits, duplicate):
    splits.set_format("torch")
    twin = duplicate(splits)
    assert (type(twin), repr(twin["test"][0])) == (DatasetDict, "{'x': tensor(3)}")
    twin.set_format(None)
    del twin["train"]
    assert repr(splits["train"][0]) == "{'x': tensor(1)}"


def test_files_load_as_splits_and_as_streams(tmp_path):
    files = {name: str(tmp_path / f"{name}.jsonl") for name in ("train", "test")}
    for number, path in enumerate(files.values()):
        Dataset({"x": [number]}).to_json(path)
    assert DatasetDict.from_json(files)["test"][0] == {"x": 1}
    streams = hfbridge.load_dataset("json", data_files=files, streaming=True)
    assert (type(streams), type(streams["test"])) == (IterableDatasetDict, IterableDataset)
    streams.set_format("torch")
    assert repr(list(streams.map(lambda row: {"x": row["x"] + 1})["test"])) == "[{'x': tensor(2)}]"


def test_an_empty_dict():
    assert repr(DatasetDict().with_format("torch").map(str)) == repr(datasets.DatasetDict())
