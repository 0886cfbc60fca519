"""Ranks that start after the loader was made, or differ from those that saved its state."""

import itertools

import pytest

from hfbridge import Dataset, Loader, mix
from hfbridge.loader.frameworks import conventions

ROWS = Dataset({"x": range(2500), "size": [n * 7 % 31 for n in range(2500)]})


def ranks_of(count, source, **options):
    return [
        Loader(source, 32 // count, True, 0, rank=r, world_size=count, **options)
        for r in range(count)
    ]


def steps(loaders):
    return [[x for b in step for x in b["x"].tolist()] for step in zip(*loaders, strict=True)]


def resumed(stopped, count, source, **options):
    list(itertools.islice(stopped, 5))
    for loader in (loaders := ranks_of(count, source, **options)):
        loader.load_state_dict(stopped.state_dict())
    return loaders


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (ROWS, {}),
        (ROWS, {"group_by_length": "size"}),
        (ROWS, {"weights": "size"}),
        (ROWS.to_iterable_dataset(4), {"buffer_size": 50}),
    ],
)
def test_the_same_steps_on_other_ranks(source, options):
    whole = ranks_of(2, source, **options)
    first, second = steps(whole), steps(whole)
    four = resumed(ranks_of(2, source, **options)[0], 4, source, **options)
    one = resumed(four[3], 1, source, **options)
    assert steps(one) == first[10:] and steps(one) == second
    assert steps(four) == first[5:]


def test_a_stream_by_shard_loses_no_row_with_another_batch_size():
    source, options = ROWS.to_iterable_dataset(4), {"split_by": "shard", "buffer_size": 50}
    two = ranks_of(2, source, **options)
    seen = steps([itertools.islice(each, 5) for each in two])
    four = resumed(ranks_of(2, source, **options)[0], 4, source, **options)
    seen += steps([itertools.islice(each, 5) for each in four])
    seen += steps(resumed(four[0], 1, source, **options))
    assert sorted(x for step in seen for x in step) == list(range(2500))


@pytest.mark.parametrize("options", [{}, {"split_by": "shard", "partitions": 4}])
def test_a_mixture_skips_steps_and_goes_on_into_the_next_epoch(options):
    mixed = mix({"a": ROWS, "b": ROWS.to_iterable_dataset(4)})
    whole, skipping = (ranks_of(2, mixed, steps_per_epoch=9, **options)[1] for _ in range(2))
    assert steps([skipping._pass(4)]) == steps([whole])[4:]
    assert steps([skipping._pass(2)]) == steps([whole])[2:]


@pytest.fixture
def start_ranks(monkeypatch):
    return lambda: monkeypatch.setattr(conventions, "running_ranks", lambda: (1, 2))


def test_a_loader_takes_its_share_when_the_ranks_have_started(start_ranks):
    made = [Loader(ROWS, 16, True), Loader(ROWS, 16, True), Loader(ROWS, 16, world_size=1)]
    (share, measured, alone), wanted = made, steps(ranks_of(2, ROWS)[1:])
    assert len(measured) == 157
    start_ranks()
    assert len(share) == 79 and steps([share]) == wanted and len(steps([alone])) == 157
    with pytest.warns(UserWarning, match="taken before the 2 ranks started"):
        assert steps([measured]) == wanted
