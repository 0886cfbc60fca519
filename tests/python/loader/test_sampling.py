"""Weights, class balancing and grouping by length."""

import numpy as np
import pytest
import torch
from loader_checks import flat, listed, numbers

from hfbridge import ClassLabel, Dataset, Loader

WEIGHTS = [0, 1, 3, 0, 4, 0]


@pytest.mark.parametrize(
    "weights", [WEIGHTS, np.array(WEIGHTS) * 1e307, torch.tensor(WEIGHTS), "w"]
)
def test_rows_are_drawn_in_proportion_to_their_weights(weights):
    ds = Dataset({"x": range(5, -1, -1), "w": WEIGHTS[::-1]}).select(range(5, -1, -1))
    loader = Loader(ds, 1000, seed=0, weights=weights, num_samples=20_000)
    first = flat(listed(loader))
    counts = np.bincount(first, minlength=6)
    assert (len(loader), counts[[0, 3, 5]].tolist()) == (20, [0, 0, 0])
    assert counts / 20_000 == pytest.approx(np.array(WEIGHTS) / 8, abs=0.015)
    assert flat(listed(loader)) != first


def test_balance_draws_each_class_equally_and_no_unlabelled_row():
    ds = Dataset({"x": [0] * 900 + [2] * 90 + [3] * 10 + [-1, None] * 1000})
    ds = ds.cast_column("x", ClassLabel(num_classes=4)).shuffle(seed=0)
    counts = np.bincount(flat(listed(Loader(ds, 500, seed=0, balance="x"))))
    assert counts.sum() == 3000
    assert counts.tolist() == pytest.approx([1000, 0, 1000, 1000], rel=0.1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"weights": [1, 2]}, r"shape \(2,\), for 3 rows"),
        ({"weights": [1, -1, 1]}, "row 1 has -1"),
        ({"weights": [1, 1, np.inf]}, "row 2 has inf"),
        ({"weights": [0, 0, 0]}, "no row to draw"),
        ({"weights": "gap"}, "column 'gap'.*row 1 has nan"),
        ({"weights": "text"}, "column 'text' must be numbers"),
        ({"weights": "z"}, "no column 'z'"),
        ({"balance": "gap"}, "not a ClassLabel"),
        ({"balance": "gap", "weights": "gap"}, "not both"),
        ({"group_by_length": "record"}, "column 'record' has no length"),
        ({"group_by_length": "z"}, "no column 'z'"),
    ],
)
def test_mistakes_are_named(settings, message):
    ds = Dataset({"gap": [1, None, 1], "text": list("abc"), "record": [{"a": 1}] * 3})
    with pytest.raises(ValueError, match=message):
        Loader(ds, **settings)


def test_a_stream_cannot_be_sampled():
    with pytest.raises(ValueError, match="need a Dataset, not a stream"):
        Loader(numbers(3).to_iterable_dataset(), weights="x")


def test_grouping_by_length_cuts_padding_and_loses_no_row():
    sizes = np.random.default_rng(0).integers(1, 100, 2003).tolist()
    columns = {"x": range(2003), "ids": [[1] * n for n in sizes], "text": ["a" * n for n in sizes]}
    ds = Dataset(columns | {"size": sizes}).shuffle(seed=0).with_padding({"ids": 0})
    plain, *grouped = (
        list(Loader(ds, 8, shuffle=True, seed=0, group_by_length=column))
        for column in (None, "ids", "text", "size")
    )
    assert listed(grouped[0]) == listed(grouped[1]) == listed(grouped[2])
    assert sorted(flat(listed(grouped[0]))) == list(range(2003))
    assert sum(batch["ids"].size for batch in plain) > 1.6 * sum(sizes)
    assert sum(batch["ids"].size for batch in grouped[0]) < 1.03 * sum(sizes)
    widths = [batch["ids"].shape[1] for batch in grouped[0][:64]]
    assert widths != sorted(widths)


def test_a_null_has_no_length():
    ds = Dataset({"x": range(4), "ids": [[1, 2], None, [1, 2, 3], [1]]})
    assert listed(Loader(ds, 2, group_by_length="ids")) == [[1, 3], [0, 2]]


def test_drop_last_does_not_single_out_the_longest_rows():
    loader = Loader(numbers(11), 4, shuffle=True, seed=0, drop_last=True, group_by_length="x")
    assert {row for _ in range(10) for row in flat(listed(loader))} == set(range(11))
