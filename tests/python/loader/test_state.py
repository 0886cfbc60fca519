"""Saving a loader's place and resuming from it."""

from itertools import islice

import datasets
import numpy as np
import pyarrow as pa
import pytest
from loader_checks import check_resumes_from_every_step, flat, jitter, listed, numbers
from PIL import Image

from hfbridge import Dataset, Loader, load_from_disk


@pytest.mark.parametrize(
    "settings",
    [
        {"shuffle": False},
        {},
        {"drop_last": True},
        {"rank": 1, "world_size": 3},
        {"rank": 0, "world_size": 2, "drop_last": True},
        {"weights": "x", "num_samples": 30},
        {"group_by_length": "x", "rank": 1, "world_size": 2},
        {"num_threads": 2},
    ],
    ids=str,
)
def test_resume_from_every_step(settings):
    settings = {"shuffle": True, "seed": 4, "random_transform": jitter} | settings
    check_resumes_from_every_step(lambda: Loader(numbers(23), 3, **settings))


def test_resume_with_workers_and_without_knowing_the_seed():
    settings = {"batch_size": 3, "shuffle": True, "random_transform": jitter}
    check_resumes_from_every_step(
        lambda: Loader(numbers(7), seed=9, num_workers=2, **settings),
        lambda: Loader(numbers(7), num_workers=1, **settings),
    )


@pytest.mark.parametrize("settings", [{}, {"group_by_length": "x"}], ids=str)
def test_resume_deep_in_a_large_epoch_reads_no_skipped_row(settings):
    read = []
    ds = numbers(70_000).with_batch_transform(lambda batch: read.extend(batch["x"]) or batch)
    loader, resumed = (Loader(ds, 100, shuffle=True, seed=2, **settings) for _ in range(2))
    batches = iter(loader)
    list(islice(batches, 333))
    resumed.load_state_dict(loader.state_dict())
    rest = listed(batches)
    read.clear()
    assert listed(resumed) == rest
    assert read == flat(rest)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("before", "after"), [(1, 3), (2, 3), (4, 1)])
def test_resume_on_another_number_of_ranks(before, after, stream):
    ds = numbers(50).to_iterable_dataset(5) if stream else numbers(50)

    def ranks(count):
        settings = {"buffer_size": 16, "random_transform": jitter, "world_size": count}
        return [Loader(ds, 4, True, 6, rank=rank, **settings) for rank in range(count)]

    (alone,), first, second = ranks(1), ranks(before), ranks(after)
    seen = flat(flat(map(listed, islice(zip(*first, strict=True), 2))))
    for loader in second:
        loader.load_state_dict(first[-1].state_dict())
    seen += flat(flat(map(listed, zip(*second, strict=True))))
    expected = flat(listed(alone))
    assert seen[:36] == expected[:36]  # with their noise, up to a last step that is cut otherwise
    assert list(map(int, seen[:50])) == list(map(int, expected))
    assert len(seen) - 50 < after


def test_a_loaded_place_lasts_through_set_epoch_and_break_but_only_for_its_epoch():
    loader = Loader(numbers(6), 2)
    loader.load_state_dict(loader.state_dict() | {"epoch": 3, "position": 2})
    loader.set_epoch(3)
    assert listed(islice(loader, 1)) == [[2, 3]]
    assert listed(loader) == [[2, 3], [4, 5]]
    assert (loader.epoch, listed(loader)) == (4, [[0, 1], [2, 3], [4, 5]])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"batch_size": 3}, "batch_size is 2 in the state and 3 here"),
        ({"seed": 8}, "seed is 7 in the state and 8 here"),
        ({"shuffle": False}, "shuffle is True in the state and False here"),
        ({"drop_last": True}, "drop_last is False in the state and True here"),
        ({"weights": "x"}, "weights is None in the state and '[0-9a-f]+' here"),
        ({"group_by_length": "x"}, "group_by_length is None in the state and 'x' here"),
        ({"dataset": numbers(101)}, "'rows': 100.* in the state and .*'rows': 101"),
        ({"dataset": numbers(100).shuffle(seed=0)}, "dataset is .* in the state and .* here"),
        ({"dataset": numbers(100).to_iterable_dataset()}, "'rows': 100.*'shards': 1"),
    ],
)
def test_the_state_of_another_loader_is_refused_with_both_sides(other, message):
    settings = {"dataset": numbers(100), "batch_size": 2, "shuffle": True, "seed": 7}
    state, loader = Loader(**settings).state_dict(), Loader(**settings | other)
    before = loader.state_dict()
    with pytest.raises(ValueError, match=message):
        loader.load_state_dict(state | {"position": 4})
    assert loader.state_dict() == before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"version": 2}, "version 2, and this release reads version 1"),
        ({"position": 11}, "position 11 is past the end"),
        ({"position": -1}, "its position is -1"),
        ({"position": 2.5}, "its position is 2.5"),
        ({"epoch": None}, "its epoch is None"),
        ({"seed": "0"}, "its seed is '0'"),
        ({"mark": [0, 0]}, r"mark is \[0, 0\] in the state and None here"),
    ],
)
def test_a_damaged_state_is_refused(damage, message):
    loader = Loader(numbers(10), 2)
    with pytest.raises(ValueError, match=message):
        loader.load_state_dict(loader.state_dict() | damage)
    with pytest.raises(ValueError, match="not a Loader state"):
        loader.load_state_dict({})


def identity(ds):
    return Loader(ds).state_dict()["dataset"]


def test_a_dataset_is_known_by_its_content(tmp_path):
    columns = {
        "image": [Image.new("L", (2, 2), shade) for shade in range(3)],
        "grid": np.arange(12.0).reshape(3, 2, 2),
        "ragged": [[1, None], [], None],
        "when": np.arange(3).astype("datetime64[ns]"),
        "record": [{"words": ["a", "b"], "raw": b"\xff"}] * 3,
        "ratio": [0.1, float("nan"), None],
    }
    ds = Dataset(columns).cast_column("grid", datasets.Array2D((2, 2), "float64"))
    ds.select([2, 0, 1]).save_to_disk(tmp_path, num_shards=2)
    assert identity(load_from_disk(tmp_path).with_format("torch")) == identity(ds.select([2, 0, 1]))
    for name in ("image", "grid", "ragged", "when", "ratio"):
        alone = ds.select_columns(name)
        assert identity(alone) != identity(alone.select([1, 0, 2])), name
    narrow = Dataset({"x": pa.array(range(5), pa.int8())})
    assert identity(narrow) == identity(numbers(5))


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        {"position": 101},
        {"position": 1000},
        {"position": 30, "mark": [0, 25]},
        {"position": 30, "mark": [4, 25]},
        {"seed": 2**63},
        {"epoch": 2**200},
        {"epoch": 1.0},
    ],
    ids=str,
)
def test_a_damaged_state_of_a_stream_is_refused(shuffle, change):
    loader = Loader(Dataset({"x": range(100)}).to_iterable_dataset(num_shards=4), 10, shuffle)
    with pytest.raises(ValueError, match="the state"):
        loader.load_state_dict(loader.state_dict() | change)
        list(loader)


@pytest.mark.parametrize(
    "change",
    [
        *({"rows": rows} for rows in (-5, 101, "5", None)),
        *({"mark": mark} for mark in ([9, 0], [1, 25], [0, 3], [0], "ab", [-1, 0])),
        {"epoch": -1},
        {"worker": [2, 2]},
        {"more": 1},
    ],
    ids=str,
)
@pytest.mark.parametrize("derive", [lambda s: s, lambda s: s.map(dict).with_format(None)])
def test_a_damaged_state_is_refused_by_the_stream_itself(change, derive):
    stream = derive(Dataset({"x": range(100)}).to_iterable_dataset(num_shards=4))
    with pytest.raises(ValueError, match="state"):
        stream.load_state_dict({"epoch": 0, "rows": 5, "mark": [0, 0]} | change)
        list(stream)
