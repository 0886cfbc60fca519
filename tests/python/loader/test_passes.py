"""Passes that overlap, and passes that are left unfinished."""

import pickle
import warnings
from itertools import islice

import pytest
from loader_checks import listed, numbers

from hfbridge import Loader

SOURCES = {
    "dataset": lambda **how: Loader(numbers(20), 4, True, 0, **how),
    "rank": lambda **how: Loader(numbers(40), 4, True, 0, rank=1, world_size=2, **how),
    "stream": lambda **how: Loader(numbers(20).to_iterable_dataset(4), 4, True, 0, **how),
    "shards": lambda **how: Loader(
        numbers(20).to_iterable_dataset(4), 4, True, 0, split_by="shard", **how
    ),
}
LOOKS = {
    "dropped": lambda loader: next(iter(loader)) and None,
    "kept": lambda loader: (held := iter(loader), next(held)),
    "not begun": iter,
}


@pytest.mark.parametrize("how", [{}, {"num_threads": 2}, {"device": "cpu"}], ids=str)
@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.slow
def test_a_look_during_a_pass_changes_neither_its_batches_nor_its_states(source, look, how):
    def run(look):
        loader, seen, held = SOURCES[source](**how), [], []
        for _ in range(3):
            for step, batch in enumerate(loader):
                seen.append((batch["x"].tolist(), loader.state_dict(), loader.epoch))
                if step == 1:
                    held.append(look(loader))
        return seen

    with warnings.catch_warnings(action="error"):
        assert run(LOOKS[look]) == run(lambda loader: None)


@pytest.mark.parametrize("source", SOURCES)
def test_a_state_or_a_pickle_right_after_a_look_is_that_of_the_pass(source):
    loader, first = SOURCES[source](), listed(SOURCES[source]())
    running = iter(loader)
    list(islice(running, 3))
    next(iter(loader))
    for each in (loader, pickle.loads(pickle.dumps(loader))):
        resumed = SOURCES[source]()
        resumed.load_state_dict(each.state_dict())
        assert listed(resumed) == first[3:]


@pytest.mark.parametrize("source", SOURCES)
def test_two_passes_side_by_side_are_one_epoch(source):
    loader, alone = SOURCES[source](), SOURCES[source]()
    pairs = [(a["x"].tolist(), b["x"].tolist()) for a, b in zip(loader, loader, strict=True)]
    assert pairs == [(batch, batch) for batch in listed(alone)]
    assert listed(loader) == listed(alone)


@pytest.mark.parametrize("source", SOURCES)
def test_a_shuffled_loader_that_keeps_restarting_says_so_once(source):
    loader = SOURCES[source]()
    with pytest.warns(UserWarning, match="keeps starting epoch 0 again") as caught:
        for _ in range(6):
            list(islice(loader, 2))
    assert len(caught) == 1


def test_restarts_that_repeat_nothing_by_surprise_are_silent():
    shuffled, ordered = SOURCES["dataset"](), Loader(numbers(20), 4)
    with warnings.catch_warnings(action="error"):
        for epoch in range(6):
            shuffled.set_epoch(epoch)
            list(islice(shuffled, 2)), list(islice(ordered, 2))
