"""Nulls below the top of a cell, in torch format."""

import pytest
import torch
from comparing import canonical
from torch.utils.data import ConcatDataset, DataLoader

from hfbridge import Dataset, Loader, RowError

PARTS = [
    {"text": None, "index": 2**40 + 1, "seen": True, "box": [1, 2], "ids": [1]},
    {"text": "What?", "index": None, "seen": None, "box": None, "ids": None},
    {"text": "That.", "index": 0, "seen": False, "box": [3, 4], "ids": [2, 3]},
]
CHATS = [[{"role": "user", "content": PARTS}], [{"role": "user", "content": PARTS[1:2]}]]
READS = {
    "rows": lambda ds: [row["x"] for row in ds],
    "a batch": lambda ds: ds[:]["x"],
    "a stream": lambda ds: next(ds.to_iterable_dataset().iter(2))["x"],
    "Loader": lambda ds: next(iter(Loader(ds, 2, device="cpu")))["x"],
    "DataLoader": lambda ds: next(iter(DataLoader(ds, 2)))["x"],
    "ConcatDataset": lambda ds: next(iter(DataLoader(ConcatDataset([ds]), 2)))["x"],
}


@pytest.mark.parametrize("read", READS)
def test_a_null_field_is_none_and_the_others_keep_their_type(read):
    found = READS[read](Dataset.from_dict({"x": CHATS}).with_format("torch"))
    assert canonical(found) == CHATS
    assert found[0][0]["content"][0]["index"].dtype == torch.int64


def test_a_null_field_of_floats_is_nan():
    assert Dataset({"x": [{"w": None}, {"w": 0.5}]}).with_format("torch")[0]["x"]["w"].isnan()


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize(
    ("cells", "place"),
    [
        ([[1], [2, None]], ""),
        ([[[1]], [[2, 3], None]], ""),
        ([{"a": [{"b": [1]}]}, {"a": [{"b": [2, None]}]}], "field 'a': field 'b': "),
    ],
)
def test_a_null_that_a_tensor_would_have_to_hold_is_named(cells, place, read):
    with pytest.raises(RowError, match=f"column 'x', row 1: {place}it is null or holds a null"):
        READS[read](Dataset.from_dict({"x": cells}).with_format("torch"))
