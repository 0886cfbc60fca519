"""Batching, epochs, ranks and bad rows."""

import copy
import io
import time
from itertools import islice

import datasets
import numpy as np
import pytest
import torch
from loader_checks import flat, jitter, listed, numbers, through_json
from PIL import Image

from hfbridge import Dataset, Loader, RowError


def test_batches_in_order():
    assert listed(Loader(numbers(3))) == [[0], [1], [2]]
    for drop_last, expected in [(False, [[0, 1], [2, 3], [4]]), (True, [[0, 1], [2, 3]])]:
        loader = Loader(numbers(5).hf, 2, drop_last=drop_last)
        assert (listed(loader), len(loader)) == (expected, len(expected))
    assert listed(Loader(numbers(0), 2, shuffle=True)) == []
    assert listed(Loader(numbers(1), 2, drop_last=True)) == []


def test_format_then_batch_transform_then_transform():
    ds = numbers(4).select([3, 1]).with_format("torch").with_batch_transform(lambda b: b["x"] * 2)
    (batch,) = Loader(ds, 2, transform=lambda x: x + 1, pin_memory=True)
    assert torch.equal(batch, torch.tensor([7, 3]))
    assert listed(Loader(numbers(3).with_format("pandas"), 2)) == [[0, 1], [2]]
    assert list(Loader(numbers(1), transform=lambda batch: None)) == [None]


def test_a_finished_pass_moves_to_the_next_epoch():
    loader = Loader(numbers(50), 8, shuffle=True, seed=1)
    epochs = [listed(loader) for _ in range(3)]
    assert loader.epoch == 3
    assert epochs[0] != epochs[1] != epochs[2]
    loader.set_epoch(1)
    assert listed(loader) == epochs[1]


def test_an_abandoned_pass_starts_again_unless_its_last_batch_was_taken():
    loader, twin = (Loader(numbers(50), 8, shuffle=True, seed=1) for _ in range(2))
    first, second = listed(twin), listed(twin)
    assert listed(islice(loader, 3)) == first[:3]
    assert listed(batch for _, batch in zip(range(7), loader, strict=False)) == first
    assert listed(loader) == second


def test_an_older_pass_does_not_move_the_loader():
    loader = Loader(numbers(4), 2)
    old = iter(loader)
    next(old)
    loader.set_epoch(5)
    assert listed(old) == [[2, 3]]
    assert (loader.epoch, loader.state_dict()["position"]) == (5, 0)


def test_without_a_seed_one_is_drawn_and_told():
    first, second = (Loader(numbers(50), 50, shuffle=True) for _ in range(2))
    order = listed(first)
    assert order != listed(second)
    assert order == listed(Loader(numbers(50), 50, shuffle=True, seed=first.seed))
    assert Loader(numbers(50), shuffle=True, rank=1, world_size=2).seed == 0


def test_random_transforms_follow_seed_epoch_and_batch():
    def noise(epoch=0, **settings):
        loader = Loader(Dataset({"x": [0] * 8}), 2, random_transform=jitter, **settings)
        loader.set_epoch(epoch)
        return listed(loader)

    draws = noise(seed=1)
    assert draws == noise(seed=1)
    assert len(set(flat(draws + noise(seed=2) + noise(seed=1, epoch=1)))) == 24
    assert [noise(seed=1, rank=rank, world_size=2) for rank in (0, 1)] == [draws[::2], draws[1::2]]


def test_five_rows_over_two_ranks_take_equal_steps():
    ranks = [listed(Loader(numbers(5), rank=rank, world_size=2)) for rank in (0, 1)]
    assert ranks == [[[0], [2], [4]], [[1], [3], [4]]]


@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize("world_size", [2, 3, 7])
@pytest.mark.parametrize("count", [1, 5, 12, 43, 20_001])
def test_ranks_share_the_rows_evenly(count, world_size, drop_last):
    size = 4 if count < 100 else 500
    loaders = [
        Loader(numbers(count), size, True, 3, drop_last, rank=rank, world_size=world_size)
        for rank in range(world_size)
    ]
    rows = []
    for step in zip(*loaders, strict=True):
        assert len({len(batch["x"]) for batch in step}) == 1
        assert len({str(through_json(loader.state_dict())) for loader in loaders}) == 1
        rows += flat(listed(step))
    alone = flat(listed(Loader(numbers(count), size, True, 3)))
    if drop_last:
        assert rows == alone[: len(loaders[0]) * size * world_size]
        assert count - len(rows) < size * world_size
    else:
        assert rows[:count] == alone
        assert len(rows) - count < world_size


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"batch_size": 0}, ValueError, "batch size must be at least 1, not 0"),
        ({"batch_size": 1.5}, TypeError, "batch size must be an integer"),
        ({"seed": -1}, ValueError, "seed must be from 0"),
        ({"world_size": 2}, ValueError, "world_size=2 needs a rank"),
        ({"rank": 1}, ValueError, "rank=1 needs a world_size"),
        ({"rank": 2, "world_size": 2}, ValueError, "rank must be from 0 to 1, not 2"),
        ({"num_threads": 1, "num_workers": 1}, ValueError, "not both"),
        ({"prefetch": 0}, ValueError, "prefetch must be at least 1"),
        ({"on_error": "ignore"}, ValueError, "'raise' or 'skip'"),
        ({"transform": "flip"}, TypeError, "transform must be callable"),
        ({"num_samples": 3}, ValueError, "needs weights or balance"),
    ],
)
def test_bad_settings_are_named(settings, error, message):
    with pytest.raises(error, match=message):
        Loader(numbers(4), **settings)


@pytest.fixture(scope="module")
def damaged():
    file = io.BytesIO()
    Image.new("L", (4, 4), 9).save(file, "PNG")
    files = [b"junk" if row in (1, 4, 5) else file.getvalue() for row in range(8)]
    columns = {"x": range(8), "image": [{"bytes": data, "path": None} for data in files]}
    return Dataset(columns).cast_column("image", datasets.Image())


MODES = [{}, {"num_threads": 2}, {"num_workers": 2}]


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_a_bad_row_raises_by_default(damaged, mode):
    with pytest.raises(RowError, match="column 'image', row 4") as raised:
        list(Loader(damaged.select([0, 2, 3, 6, 1]), 2, **mode))
    assert (raised.value.column, raised.value.row) == ("image", 4)


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("kind", ["dataset", "stream", "transform"])
@pytest.mark.slow
def test_bad_rows_are_dropped_and_listed_on_request(damaged, kind, mode):
    source = {
        "dataset": damaged,
        "stream": damaged.to_iterable_dataset(2),
        "transform": damaged.with_transform(lambda batch: batch | {"x": np.array(batch["x"])}),
    }[kind]
    loader = Loader(source, 2, on_error="skip", max_skipped=3, **mode)
    for _ in range(2):
        with pytest.warns(UserWarning, match="skipping bad rows.*row 1"):
            batches = list(loader)
        assert listed(batches) == [[0], [2, 3], [6, 7]]
        assert [len(batch["image"]) for batch in batches] == [1, 2, 2]
        assert [(e.column, e.row) for e in loader.skipped] == [("image", row) for row in (1, 4, 5)]


@pytest.mark.filterwarnings("ignore:skipping bad rows")
def test_skipping_has_a_budget_and_keeps_the_ranks_in_step(damaged):
    with pytest.raises(RowError, match=r"more than max_skipped=2 .*row 5"):
        list(Loader(damaged, 2, on_error="skip", max_skipped=2))
    ranks = [listed(Loader(damaged, 2, on_error="skip", rank=r, world_size=2)) for r in (0, 1)]
    assert ranks == [[[0], []], [[2, 3], [6, 7]]]
    with pytest.raises(ZeroDivisionError):
        list(Loader(damaged, 2, on_error="skip", transform=lambda batch: 1 / 0))


def test_stats_tell_waiting_from_working():
    loader = Loader(numbers(3), transform=lambda batch: time.sleep(0.01))
    assert loader.stats() == {"batches": 0, "seconds": 0, "waiting": 0}
    for _ in range(2):
        for _ in loader:
            time.sleep(0.02)
        stats = loader.stats()
        assert stats["batches"] == 3
        assert 0.03 <= stats["waiting"] <= stats["seconds"] - 0.06


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
@pytest.mark.parametrize("streamed", [False, True])
def test_a_copy_has_a_position_of_its_own(duplicate, streamed):
    ds = Dataset({"x": range(3000)})
    loader = Loader(ds.to_iterable_dataset(3).map(dict, batched=True) if streamed else ds, 500)
    batches = iter(loader)
    next(batches)
    other, state = duplicate(loader), loader.state_dict()
    assert len(list(batches)) == 5 and (loader.epoch, other.epoch) == (1, 0)
    assert other.state_dict() == state and len(list(other)) == 6 and loader.epoch == 1


def test_after_the_last_batch_the_epoch_is_that_of_the_next_pass():
    loader = Loader(Dataset({"x": range(4)}), 2)
    assert [loader.epoch for _ in zip(range(2), loader, strict=False)] == [0, 0]
    assert loader.epoch == 1 and [loader.epoch for _ in loader] == [1, 1]
