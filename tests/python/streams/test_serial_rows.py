"""However a stream is read, its rows are those of a plain serial read, in the same form."""

import itertools
import json
import os
import random
import signal
import threading
import time
import warnings
from collections import Counter
from itertools import islice

import corpus
import numpy as np
import pytest
from corpus import flat, xs

from hfbridge import Dataset, IterableDataset, Loader, concatenate_datasets
from hfbridge.distributed import split_dataset_by_node


@pytest.fixture(autouse=True)
def no_sleep(monkeypatch):
    monkeypatch.setattr("datasets.config.SLEEP_TIME_ON_THREADS_SHUTDOWN", 0, raising=False)


def numbers(count=3000):
    return Dataset({"x": np.arange(count)}).to_iterable_dataset(3)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    files = [corpus.stream(folder / kind, kind, sizes=[31, 50, 9, 30]) for kind in KINDS]
    return [each.select_columns("x") for each in files] + [numbers(120)]


KINDS = ("parquet", "jsonl")


def verb(stream, rng, name):
    """The result, and whether the verb keeps state. Each new column has a name of its own."""
    counter, noise, n = itertools.count(), np.random.default_rng(0), rng.randint(2, 12)
    seen = set()
    with_state = [
        lambda: stream.map(lambda _: {name: next(counter)}),
        lambda: stream.map(lambda _: {name: int(noise.integers(1000))}),
        lambda: stream.filter(lambda r: not (r["x"] // 2 in seen or seen.add(r["x"] // 2))),
    ]
    without = [
        lambda: stream.map(lambda row: {name: 3 * row["x"]}),
        lambda: stream.map(lambda _, at: {name: at}, with_indices=True),
        lambda: stream.map(lambda _, at: {name: at}, True, batched=True, batch_size=n),
        lambda: stream.add_column(name, list(range(1000))),
        lambda: stream.filter(lambda row: row["x"] % 5 != 1),
        lambda: stream.filter(lambda _, at: at % 4 != 1, with_indices=True),
        lambda: stream.take(60 + n),
        lambda: stream.skip(n),
        lambda: stream.shuffle(seed=n, buffer_size=4 * n).skip(n),
    ]
    chosen = rng.choice(with_state + without)
    return chosen(), chosen in with_state


def rows_of(loader, steps=None):
    found = []
    for batch in islice(loader, steps):
        rows = list(zip(*(batch[name].tolist() for name in sorted(batch)), strict=True))
        found += rows[: len(rows) - loader.repeats]
    return found


SHARING = {
    "row": {},
    "shard": {"split_by": "shard"},
    "steps": {"split_by": "shard", "steps_per_epoch": 11},
    "partitions": {"split_by": "shard", "steps_per_epoch": 11, "partitions": 3},
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*(It runs in order|each partition reads|in the same order)")
@pytest.mark.filterwarnings("ignore:a share of this stream has no rows")
@pytest.mark.parametrize("seed", range(int(os.environ.get("HFBRIDGE_TEST_SEEDS", 48))))
def test_random_chains_with_indices_and_state(sources, seed):
    def chain():
        """Anew each time, as in a new process."""
        rng = random.Random(seed)
        stream, has_state = rng.choice(sources), False
        for depth in range(rng.randint(1, 3)):
            stream, keeps_state = verb(stream, rng, f"c{depth}")
            has_state |= keeps_state
        return stream, has_state

    def loaders(ranks, states=()):
        size = 12 // ranks if sharing == "partitions" else 12
        options = SHARING[sharing] | {"world_size": ranks, "num_threads": rng.choice([0, 2])}
        made = [Loader(chain()[0], size, shuffle, 0, rank=r, **options) for r in range(ranks)]
        for loader in made if states else ():
            loader.load_state_dict(json.loads(json.dumps(states)))
        return made

    (stream, has_state), rng = chain(), random.Random(-seed)
    wanted = [tuple(row[name] for name in sorted(row)) for row in stream.hf]
    sharing = list(SHARING)[seed % 4]
    ranks, later = (rng.choice([1, 3] if sharing == "partitions" else [1, 2, 3]) for _ in range(2))
    # A function with state follows the order of the shards, as it does in `datasets`.
    shuffle = rng.random() < 0.5 and not (has_state and sharing == "row")
    warnings.filterwarnings("error", ".*sees only a rank's share")
    try:
        first = loaders(ranks)
        steps = rng.randint(0, max(len(wanted) // (12 * ranks) - 1, 0))
        found = flat(rows_of(loader, steps) for loader in first)
        states = [loader.state_dict() for loader in first]
        if sharing == "steps" or (sharing == "shard" and "ranks" not in states[0]):
            later = ranks  # nothing says how far another number of ranks would have come
        found += flat(map(rows_of, loaders(later, states)))
    except UserWarning:
        assert has_state and sharing != "row"
    except ValueError as refusal:
        assert sharing == "shard" and ranks > 1 and "steps_per_epoch" in str(refusal)
    else:
        if sharing in ("row", "shard"):
            assert Counter(found) == Counter(wanted)
        else:
            assert Counter(found) == Counter(flat(map(rows_of, loaders(ranks))))
            assert set(found) <= set(wanted)
            more = SHARING[sharing] | {"steps_per_epoch": 3, "world_size": ranks}
            whole = [Loader(chain()[0], 120, shuffle, 0, rank=r, **more) for r in range(ranks)]
            assert set(flat(map(rows_of, whole))) == set(wanted)


class Numbering:
    def __init__(self):
        self.count, self.unused = 0, iter(range(9))

    def __call__(self, row):
        self.count += 1
        return {"y": self.count}


def with_vocabulary():
    ids = {}
    return lambda row: {"y": ids.setdefault(row["x"] * 7 % 1900, len(ids))}


def with_generator():
    rng = random.Random(0)
    return lambda row: {"y": rng.random()}


def from_row_1500():
    total = [0]

    def add(row):
        total[0] += row["x"] >= 1500
        return {"y": total[0]}

    return add


@pytest.mark.parametrize(
    "mode", [{"num_threads": 2}, pytest.param({"num_workers": 2}, marks=pytest.mark.slow)], ids=str
)
@pytest.mark.parametrize("make", [Numbering, with_vocabulary, with_generator, from_row_1500])
def test_a_map_with_state_gives_the_serial_rows_and_says_how(make, mode):
    with pytest.warns(UserWarning, match="keeps state of its own") as caught:
        found = flat(xs(Loader(numbers().map(make()), 100, **mode), "y"))
    if make is from_row_1500 and "num_threads" in mode:
        assert "out of order" in str(caught[0].message)
    else:
        assert found == [row["y"] for row in numbers().hf.map(make())]


@pytest.mark.filterwarnings("error")
def test_settings_caches_of_libraries_and_what_is_not_used_are_no_state():
    class Module:
        tool = None

        def __init__(self):
            self.steps, self.factor = itertools.count(), 2

        def double(self, row):
            self.tool = self.tool or threading.Lock()
            return {"x": self.factor * row["x"]}

    loader = Loader(numbers().map(Module().double), 100, num_threads=2, split_by="shard")
    assert flat(xs(loader)) == list(range(0, 6000, 2))


@pytest.mark.parametrize("skipped", [7, 1500])
def test_a_counter_sees_skipped_rows_and_no_look_at_the_state(skipped):
    def make():
        return Loader(numbers().map(Numbering()).skip(skipped), 100)

    loader, resumed, found = make(), make(), []
    loader.state_dict()
    found = flat(xs(islice(loader, 12), "y"))
    resumed.load_state_dict(loader.state_dict())
    assert found + flat(xs(resumed, "y")) == list(range(skipped + 1, 3001))


FORMS = {
    "empty list": lambda x: [] if x >= 2000 else [7] * (x % 3),
    "whole floats": lambda x: 0.5 if x == 0 else 1,
    "fewer fields": lambda x: {"p": 1, "q": 2} if x == 0 else {"p": 1},
    "only nulls": lambda x: None if x == 3 or x >= 2000 else 1,
    "equal lengths": lambda x: [1] * (1 + (x == 0)),
    "a late null": lambda x: None if x == 1500 else 1,
    "a late float": lambda x: 0.5 if x == 1500 else 1,
}


@pytest.mark.filterwarnings("ignore:batches of column")
@pytest.mark.parametrize("reader", ["row", "shard", "steps", "iter"])
@pytest.mark.parametrize("name", FORMS)
@pytest.mark.slow
def test_a_column_never_narrows_and_resumes_in_its_form(name, reader):
    stream = numbers(2100).map(lambda b: {"y": list(map(FORMS[name], b["x"]))}, batched=True)

    def make():
        if reader == "iter":
            return (own := IterableDataset(stream)), own.iter(100)
        steps = {"steps_per_epoch": 21} if reader == "steps" else {}
        loader = Loader(stream, 100, split_by="row" if reader == "row" else "shard", **steps)
        return loader, iter(loader)

    def form(batch):
        cell = batch["y"][-1]
        own = list(cell) if isinstance(cell, dict) else getattr(cell, "dtype", None)
        return type(batch["y"]), str(getattr(batch["y"], "dtype", own))

    owner, batches = make()
    whole = [(form(batch), json.dumps(owner.state_dict())) for batch in batches]
    forms = [each for each, _ in whole]
    assert len(set(forms[10 * ("late" in name) :])) == 1
    for at in (6, 19):
        owner, batches = make()
        owner.load_state_dict(json.loads(whole[at][1]))
        assert list(map(form, batches)) == forms[at + 1 :]
    with pytest.raises(ValueError, match="damaged: its form"):
        owner.load_state_dict(json.loads(whole[0][1]) | {"form": "[3]"})


def test_a_type_that_widens_is_reported():
    stream = numbers(2100).map(lambda row: {"y": FORMS["a late float"](row["x"])})
    with pytest.warns(UserWarning, match="'y' change form here, from int64 to double"):
        list(Loader(stream, 100))


SPLITS = {
    "skip": lambda s: s.skip(30),
    "take": lambda s: s.take(70).map(lambda row: {"y": 0}),
    "by index": lambda s: s.filter(lambda _, at: at % 3, with_indices=True),
    "by an added column": lambda s: s.add_column("y", range(100)).filter(lambda r: r["y"] < 50),
    "shuffled again": lambda s: s.skip(30).shuffle(seed=1, buffer_size=9),
    "joined": lambda s: concatenate_datasets([s.take(20), s.skip(70)]),
    "of a node": lambda s: split_dataset_by_node(s.take(70), 0, 1),
}


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.slow
def test_a_split_of_a_shuffled_stream_stays_fixed_and_changes_its_order(split):
    loader = Loader(SPLITS[split](numbers(100).shuffle(seed=0, buffer_size=20)), 10, seed=0)
    epochs = [flat(xs(loader)) for _ in range(3)]
    assert len({frozenset(rows) for rows in epochs}) == 1
    assert len(set(map(tuple, epochs))) == 3
    loader.set_epoch(2)
    next(iter(loader))
    loader.load_state_dict(loader.state_dict())
    assert flat(xs(loader)) == epochs[2][10:]


@pytest.mark.slow
@pytest.mark.parametrize("mode", [{"num_threads": 2}, {"num_workers": 2}], ids=str)
def test_ctrl_c_waits_for_one_call_of_a_map(tmp_path, mode):
    parent = os.getpid()

    def slow(row):
        if row["x"] == 1005:
            os.kill(parent, signal.SIGINT)
        if row["x"] >= 1000:
            time.sleep(0.01)
            (tmp_path / str(row["x"])).touch()
        return row

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        list(Loader(numbers(9000).map(slow), 10, **mode))
    signal.signal(signal.SIGINT, handler)
    assert len(os.listdir(tmp_path)) < 900


class BadDocument(Exception):
    def __init__(self, row, why):
        super().__init__(f"row {row}: {why}")


@pytest.mark.slow
def test_an_error_with_its_own_constructor_leaves_a_worker_as_itself():
    def parse(row):
        raise BadDocument(row["x"], "no text")

    with pytest.raises(BadDocument, match="row 0: no text"):
        list(Loader(numbers().map(parse), 10, num_workers=1))
