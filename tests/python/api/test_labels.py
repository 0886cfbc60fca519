"""Class labels."""

import pickle

import datasets
import numpy as np
import pytest
import torch

from hfbridge import ClassLabel, Dataset, DatasetDict, Features, List, Value, load_from_disk

PETS = ClassLabel(names=["cat", "dog", "eel"])


@pytest.fixture
def ds():
    columns = {"y": [1, -1, 0, None, 1], "tags": [[0], [], [2, -1], None, [2]], "n": range(5)}
    return Dataset.from_dict(columns, Features(y=PETS, tags=List(PETS), n=Value("int64")))


def test_unlabelled_rows_have_no_name(ds):
    names = ["dog", None, "cat", None, "dog"]
    assert ds.int2str("y", ds["y"]) == ds.int2str("y", ds[:]["y"]) == names
    assert [ds.int2str("y", row["y"]) for row in ds] == names
    assert ds.int2str("tags", ds[:]["tags"]) == [["cat"], [], ["eel", None], None, ["eel"]]
    assert ds.int2str("y", torch.tensor([[2], [-100]])) == [["eel"], [None]]


def test_names_to_ids(ds):
    assert ds.class_names("y") == ds.class_names("tags") == ["cat", "dog", "eel"]
    assert ds.str2int("y", "dog") == 1
    assert ds.str2int("y", [np.str_("eel"), None, ["cat"]]) == [2, -1, [0]]


def test_the_feature_names_the_ids_that_reads_give(ds, tmp_path):
    feature = ds.features["y"]
    assert (feature, repr(feature)) == (PETS, repr(PETS))
    assert feature.int2str(ds[0]["y"]) == feature.int2str(torch.tensor(1)) == "dog"
    assert ds.features["tags"].feature.int2str(ds[2]["tags"]) == ["eel", None]
    assert pickle.loads(pickle.dumps(feature)).int2str(np.int8(0)) == "cat"
    ds.cast(ds.features).save_to_disk(tmp_path)
    assert load_from_disk(tmp_path).features == datasets.load_from_disk(tmp_path).features


def test_counts(ds):
    for each in (ds, ds.with_format("torch"), ds.to_iterable_dataset(2)):
        assert each.class_counts("y") == {"cat": 1, "dog": 2, "eel": 0, None: 2}
        assert each.class_counts("tags") == {"cat": 1, "dog": 0, "eel": 2, None: 2}
    splits = DatasetDict(a=ds.select([4, 4, 2]), b=ds.select([]))
    assert splits.class_counts("y") == {
        "a": {"cat": 1, "dog": 2, "eel": 0},
        "b": {"cat": 0, "dog": 0, "eel": 0},
    }


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda ds: ds.class_names("n"), ValueError, "column 'n' is .* not a ClassLabel"),
        (lambda ds: ds.class_counts("z"), KeyError, "no column 'z'"),
        (lambda ds: ds.int2str("y", [3]), ValueError, "column 'y' has 3 classes.* id 3"),
        (lambda ds: ds.int2str("y", 1.0), TypeError, "column 'y' are integers"),
        (lambda ds: ds.str2int("y", "fox"), ValueError, "column 'y' has no class 'fox'"),
    ],
)
def test_mistakes_are_named(ds, call, error, message):
    with pytest.raises(error, match=message):
        call(ds)


@pytest.mark.parametrize("values", [["b", "a", "c"], [10, 9, 2]])
def test_splits_get_one_numbering_when_one_lacks_a_class(values):
    splits = DatasetDict(
        train=Dataset({"y": values, "v": [0.1] * 3}),
        test=Dataset({"y": [None, *values], "v": [0.1] * 4}).select([3, 0]),
        empty=Dataset({"y": values, "v": [0.1] * 3}).select([]),
    )
    encoded = splits.with_format("torch", dtype=None).class_encode_column("y")
    alone = splits["train"].hf.class_encode_column("y")
    assert encoded.class_names("y") == alone.features["y"].names
    assert encoded["train"][:]["y"].tolist() == list(alone["y"])
    assert encoded["test"].to_dict() == {"y": [alone["y"][2], None], "v": [0.1, 0.1]}


def test_splits_with_different_classes_have_no_common_names():
    splits = DatasetDict({name: Dataset({"y": [name]}).class_encode_column("y") for name in "ab"})
    with pytest.raises(ValueError, match="do not share one list of classes for column 'y'"):
        splits.class_names("y")
