"""From `hfbridge` or `datasets` to `compat`."""

import gc
import pickle

import datasets
import pytest
import torch

import hfbridge
from hfbridge import compat

ROWS = [{"ids": [1, 2, 3]}, {"ids": [4]}]


@pytest.fixture(params=["Dataset", "IterableDataset"])
def kind(request):
    return getattr(compat, request.param)


@pytest.fixture
def ours(kind):
    ds = hfbridge.Dataset.from_list(ROWS)
    return ds if kind is compat.Dataset else ds.to_iterable_dataset()


def test_packed_rows_come_back_as_lists(kind, ours):
    back = kind(ours.with_padding({"ids": 0}).pack({"ids": 0}, 4))
    gc.collect()
    for ds in (back, back.take(1), pickle.loads(pickle.dumps(back))):
        assert type(ds) is kind
        assert list(ds) == [{"ids": [1, 2, 3, 4], "position_ids": [0, 1, 2, 0]}]


def test_the_format_is_kept_and_the_original_is_left_alone(kind, ours):
    assert type(next(iter(kind(ours.with_format("torch"))))["ids"]) is torch.Tensor
    back = kind(ours.hf)
    back.info.description = "changed"
    assert list(back) == ROWS and not ours.info.description
    assert type(ours.hf) is getattr(datasets, kind.__name__)


def test_a_stream_keeps_its_epoch():
    stream = hfbridge.Dataset({"x": range(20)}).to_iterable_dataset(4).shuffle(seed=0)
    stream.set_epoch(3)
    assert list(compat.IterableDataset(stream)["x"]) == list(stream["x"])


def test_splits(kind, ours):
    name = f"{kind.__name__}Dict"
    back = getattr(compat, name)(getattr(hfbridge, name)(train=ours))
    assert type(back["train"]) is kind and list(back["train"]) == ROWS


def test_what_would_be_lost_is_refused(kind, ours):
    with pytest.raises(ValueError, match="cannot keep"):
        kind(padded := ours.with_padding({"ids": 0}))
    assert list(kind(padded.hf)) == ROWS


@pytest.mark.parametrize(
    "change",
    [
        lambda ds: ds.with_transform(lambda batch: {"n": list(map(len, batch["ids"]))}),
        lambda ds: ds.with_format("torch", dtype=torch.float16),
        lambda ds: ds.with_format("numpy", columns=["ids"]),
    ],
)
def test_a_dataset_keeps_what_a_stream_cannot(change):
    ds = hfbridge.Dataset.from_list([row | {"y": 0} for row in ROWS])
    assert repr(compat.Dataset(change(ds))[0]) == repr(change(ds)[0])
    with pytest.raises(ValueError, match="cannot keep"):
        compat.IterableDataset(change(ds.to_iterable_dataset()))


def test_a_loaded_state_and_the_other_kind_of_dataset_are_refused():
    ds = hfbridge.Dataset.from_list(ROWS)
    with pytest.raises(TypeError, match=r"use compat\.Dataset"):
        compat.IterableDataset(ds)
    stream = ds.to_iterable_dataset()
    with pytest.raises(TypeError, match=r"use compat\.IterableDataset"):
        compat.Dataset(stream)
    stream.load_state_dict(stream.state_dict())
    with pytest.raises(ValueError, match="cannot resume"):
        compat.IterableDataset(stream)
