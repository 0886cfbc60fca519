"""`Loader(device=...)`, and telling the repeated rows of a last step."""

import pickle
from collections import UserDict, namedtuple

import media
import numpy as np
import pytest
import torch

from hfbridge import Dataset, Loader
from hfbridge.loader.lookahead import with_last

CUDA = pytest.param(
    "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
)
Pair = namedtuple("Pair", "x y")


def table():
    ids = [[n] * (n % 3) for n in range(10)]
    return Dataset({"x": np.arange(10, dtype="int16"), "ids": ids, "text": list("abcdefghij")})


@pytest.mark.parametrize("device", ["cpu", "meta", CUDA])
@pytest.mark.parametrize("format", ["numpy", "torch"])
@pytest.mark.parametrize("options", [{}, {"num_threads": 2}, {"num_workers": 1}], ids=str)
def test_every_tensor_arrives_on_the_device(device, format, options):
    ds = table().with_format(format)
    moved = list(Loader(ds, 4, True, 0, device=device, **options))
    for batch, wanted in zip(moved, Loader(ds, 4, True, 0), strict=True):
        assert batch["text"] == wanted["text"]
        for found, values in zip(
            [batch["x"], *batch["ids"]], [wanted["x"], *wanted["ids"]], strict=True
        ):
            assert (found.device.type, found.dtype) == (device, torch.as_tensor(values).dtype)
            assert found.shape == values.shape
            assert device == "meta" or found.tolist() == values.tolist()


def test_containers_keep_their_types():
    def transform(batch):
        return UserDict(pair=Pair(batch["x"][::-1], 3), both=(batch["x"], None))

    batch = next(iter(Loader(table(), 2, transform=transform, device="cpu")))
    assert (type(batch), type(batch["pair"]), batch["pair"].y) == (UserDict, Pair, 3)
    assert torch.equal(batch["pair"].x, batch["both"][0].flip(0))


def test_nulls():
    (batch,) = Loader(Dataset({"f": [None, 1.0]}), 2, device="cpu")
    assert batch["f"].isnan().tolist() == [True, False]
    with pytest.raises(ValueError, match="column 'n' cannot go to a device"):
        list(Loader(Dataset({"n": [None, 1]}), 2, device="cpu"))


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_is_refused_at_once_where_there_is_none():
    with pytest.raises(ValueError, match="needs CUDA"):
        Loader(table(), device="cuda")


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_a_batch_that_is_copied_ahead_does_not_count_as_received(device):
    loader = Loader(table(), 4, device=device)
    next(iter(loader))
    assert loader.state_dict()["position"] == 4


def test_looking_ahead_raises_a_failure_in_its_turn():
    assert list(with_last(iter("ab"))) == [("a", False), ("b", True)]
    results = with_last(1 / n for n in (1, 0))
    assert next(results) == (1, False)
    with pytest.raises(ZeroDivisionError):
        next(results)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("count", [1, 5, 6, 7, 8, 13])
def test_without_its_repeats_each_row_comes_once(count, streamed):
    ds, seen = Dataset({"x": range(count)}), []
    for rank in range(3):
        loader = Loader(
            ds.to_iterable_dataset() if streamed else ds, 2, True, rank=rank, world_size=3
        )
        for batch in loader:
            seen += batch["x"][: len(batch["x"]) - loader.repeats].tolist()
    assert sorted(seen) == list(range(count))


@pytest.mark.filterwarnings("ignore:skipping bad rows")
@pytest.mark.parametrize(("bad", "repeats"), [(0, 0), (2, 1)])
def test_a_skipped_row_is_not_counted_as_a_repeat(bad, repeats):
    files = [b"junk" if row == bad else media.encode(media.pixels(2, 2)) for row in range(3)]
    loader = Loader(Dataset(media.files(files)), 2, rank=1, world_size=2, on_error="skip")
    assert [(len(batch["x"]), loader.repeats) for batch in loader] == [(1, repeats)]


def test_a_loader_can_be_sent_to_a_spawned_rank():
    loader = Loader(table(), 3, True, 0, group_by_length="ids", device="cpu")
    sent = pickle.loads(pickle.dumps(loader))
    assert [batch["text"] for batch in sent] == [batch["text"] for batch in loader]
