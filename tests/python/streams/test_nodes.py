"""Random pipelines give the rows that `datasets` gives, and resume from any row."""

import json
import os
import random
import threading
from itertools import islice

import corpus
import datasets
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from corpus import flat, xs
from leftovers import none_left
from torch.utils.data import DataLoader

from hfbridge import Dataset, IterableDataset, Loader, interleave_datasets
from hfbridge.streams import blocks, layouts
from hfbridge.streams.pieces import Feed, Piece, rows_of

STRATEGIES = ["first_exhausted", "all_exhausted", "all_exhausted_without_replacement"]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    files = [corpus.stream(folder / kind, kind).hf for kind in ("parquet", "arrow")]
    rows, features = corpus.table_of(1000, 45), files[0].features

    def generate(parts):
        return (row for part in parts for row in rows.slice(15 * part, 15).to_pylist())

    generated = datasets.IterableDataset.from_generator(generate, features, {"parts": [0, 1, 2]})
    return [*files, generated, datasets.Dataset(rows).to_iterable_dataset(4)]


@pytest.fixture(autouse=True)
def no_sleep(monkeypatch):
    monkeypatch.setattr("datasets.config.SLEEP_TIME_ON_THREADS_SHUTDOWN", 0, raising=False)


async def doubled(row):
    return {"x": 2 * row["x"]}


def pipeline(rng, sources, depth):
    if not depth:
        return rng.choice(sources)
    stream, n = pipeline(rng, sources, depth - 1), rng.randint(2, 40)

    def pair():
        features = sources[0].features
        return [
            s.map(features=features) if s.features is None else s
            for s in (stream, pipeline(rng, sources, rng.randrange(depth)))
        ]

    def on_tables(table):
        return table.set_column(table.column_names.index("x"), "x", pc.add(table["x"], len(table)))

    return rng.choice(
        [
            lambda: stream.map(lambda row: {"x": row["x"] + 1}),
            lambda: stream.map(doubled),
            lambda: stream.map(lambda x, at: {"x": x + at}, with_indices=True, input_columns="x"),
            lambda: stream.map(
                lambda b: {"x": [x + sum(b["x"]) for x in b["x"]]}, batched=True, batch_size=n
            ),
            lambda: stream.map(
                lambda b, at: {"x": at[::2], "ids": b["ids"][::2]},
                with_indices=True,
                batched=True,
                batch_size=n,
                drop_last_batch=n < 8,
            ),
            lambda: (
                stream.with_format("arrow")
                .map(on_tables, batched=True, batch_size=n)
                .with_format(None)
            ),
            lambda: stream.filter(lambda row: row["x"] % 4 != 1),
            lambda: stream.filter(lambda _, at: at % 3 != 1, with_indices=True),
            lambda: stream.rename_column("x", "y").rename_column("y", "x"),
            lambda: stream.select_columns(["ids", "x"]),
            lambda: stream.take(5 * n),
            lambda: stream.skip(n // 8),
            lambda: stream.repeat(2),
            lambda: stream.shuffle(seed=n, buffer_size=n),
            lambda: datasets.concatenate_datasets(pair()),
            lambda: datasets.interleave_datasets(pair(), stopping_strategy=rng.choice(STRATEGIES)),
            *[
                lambda: datasets.interleave_datasets(
                    pair(), [0.7, 0.3], n, stopping_strategy=rng.choice(STRATEGIES)
                )
            ]
            * 2,
        ]
    )()


@pytest.mark.parametrize("seed", range(int(os.environ.get("HFBRIDGE_TEST_SEEDS", 50))))
@pytest.mark.slow
def test_random_pipelines(sources, seed):
    rng = random.Random(seed)
    hf = pipeline(rng, sources, rng.randint(1, 3))
    try:
        wanted = [(row["x"], row["ids"]) for row in islice(hf, 1500)]
    except pa.ArrowInvalid as error:
        assert "Schema at index" in str(error)
        pytest.skip("`datasets` cannot join tables with their columns in two orders")
    stream = IterableDataset(hf)
    assert [(row["x"], row["ids"].tolist()) for row in islice(stream, 1500)] == wanted

    options = rng.choice([{}, {"shuffle": True, "buffer_size": 50}]) | {"seed": 0}
    loader = Loader(stream, 23, num_threads=rng.choice([0, 2]), **options)
    steps = [(batch["x"].tolist(), json.dumps(loader.state_dict())) for batch in islice(loader, 40)]
    assert "shuffle" in options or flat(x for x, _ in steps) == [x for x, _ in wanted[: 23 * 40]]
    for at in rng.sample(range(len(steps)), min(len(steps), 3)):
        resumed = Loader(stream, 23, **options)
        resumed.load_state_dict(json.loads(steps[at][1]))
        rest = [
            (b["x"].tolist(), json.dumps(resumed.state_dict())) for b in islice(resumed, 39 - at)
        ]
        assert rest == steps[at + 1 :]


@pytest.fixture
def groups(monkeypatch):
    """The first row of each row group that is read."""
    firsts, read = [], layouts.ParquetLayout.group

    def noted(self, *args):
        table = read(self, *args)
        firsts.append(table["x"][0].as_py())
        return table

    monkeypatch.setattr(layouts.ParquetLayout, "group", noted)
    return firsts


def tokenized(stream):
    return stream.map(lambda b: {"ids": [[x] * 3 for x in b["x"]]}, batched=True, batch_size=16)


KINDS = {
    "plain": lambda a, b: a,
    "batched map": lambda a, b: tokenized(a),
    "interleaved": lambda a, b: interleave_datasets([a, b], [0.6, 0.4], 0),
    "packed": lambda a, b: tokenized(a).pack({"ids": -1}, 3).map(lambda row: {"x": row["ids"][0]}),
    "all": lambda a, b: (
        tokenized(interleave_datasets([a, b], [0.6, 0.4], 0))
        .pack({"ids": -1}, 3)
        .map(lambda row: {"x": row["ids"][0]})
    ),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("split", [{}, {"split_by": "shard", "steps_per_epoch": 45}, None], ids=str)
@pytest.mark.slow
def test_resuming_reads_no_finished_row_group(tmp_path, groups, kind, split):
    sizes = {"sizes": [500, 500], "group": 50}
    stream = KINDS[kind](*(corpus.stream(tmp_path / str(n), first=n, **sizes) for n in (0, 10_000)))

    def make():
        reader = IterableDataset(stream) if split is None else Loader(stream, 20, **split)
        return reader, lambda: reader.iter(20) if split is None else reader

    (first, batches), (second, rest) = make(), make()
    whole, seen = xs(make()[1]()), flat(xs(islice(batches(), 40)))
    second.load_state_dict(first.state_dict())
    groups.clear()
    assert xs(rest()) == whole[40:] != []
    # A stage holds some rows, and the group of the first of those is not finished.
    assert len([row for row in groups if row + 49 in seen]) <= 4


def test_a_cursor_that_is_damaged_or_missing_costs_only_time(tmp_path):
    stream = tokenized(corpus.stream(tmp_path))
    loader, whole = Loader(stream, 20), xs(Loader(stream, 20))
    list(islice(loader, 9))
    state = loader.state_dict()
    for cursor in ({}, {"cursor": state.pop("cursor").replace("1", "2", 1)}, {"cursor": None}):
        loader.load_state_dict(state | cursor)
        assert xs(loader) == whole[9:]


def where(batch):
    count = len(batch["x"])
    return {"process": [os.getpid()] * count, "thread": [threading.current_thread().name] * count}


@pytest.mark.parametrize("split_by", ["row", "shard"])
@pytest.mark.parametrize(
    "mode",
    [
        {},
        {"num_threads": 2},
        {"num_workers": 2},
        {"num_workers": 1, "multiprocessing_context": "spawn"},
    ],
    ids=str,
)
@pytest.mark.slow
def test_a_streams_map_runs_in_the_threads_or_workers(tmp_path, mode, split_by):
    if "multiprocessing_context" in mode and split_by == "shard":
        pytest.skip("spawning is slow, and is the same for both")
    stream = corpus.stream(tmp_path).map(lambda b: where(b), batched=True, batch_size=16)
    loader = Loader(stream.map(lambda row: {"x": -row["x"]}), 50, split_by=split_by, **mode)
    with none_left():
        batches = list(loader)
    assert flat(xs(batches)) == [-x for x in range(300)]
    assert (os.getpid() in flat(xs(batches, "process"))) == ("num_workers" not in mode)
    threads = {name for batch in batches for name in batch["thread"]}
    assert ("MainThread" in threads) == ("num_threads" not in mode)


@pytest.mark.parametrize("mode", [{"num_threads": 2}, {"num_workers": 2}], ids=str)
def test_a_filter_keeps_its_memory_and_a_map_its_errors_and_its_randomness(tmp_path, mode):
    stream, seen = corpus.stream(tmp_path), set()
    new = stream.filter(lambda row: not (row["x"] % 9 in seen or seen.add(row["x"] % 9)))
    assert xs(Loader(new, 20, **mode)) == [list(range(9))]
    noisy = stream.map(lambda _: {"x": np.random.rand()})
    assert len(set(flat(xs(Loader(noisy, 100, **mode))))) == 300
    with pytest.raises(ZeroDivisionError):
        list(Loader(stream.map(lambda row: {"x": 1 / (row["x"] - 200)}), 20, **mode))


def test_fetching_runs_ahead_but_not_far(tmp_path, groups):
    batches = iter(Loader(corpus.stream(tmp_path, sizes=[20_000], group=1000), 100))
    next(batches)
    for _ in range(500):
        threading.Event().wait(0.01 * (len(groups) < 4))
    assert sorted(groups) == [0, 1000, 2000, 3000]


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_workers_draw_sources_of_their_own():
    parts = [Dataset({"x": range(n, n + 200)}).to_iterable_dataset(4) for n in (0, 1000)]
    mixed = interleave_datasets(parts, [0.5, 0.5], 0, stopping_strategy=STRATEGIES[2])
    batches = xs(DataLoader(mixed, 40, num_workers=2))
    assert [x < 1000 for x in batches[0]] != [x < 1000 for x in batches[1]]
    assert sorted(flat(batches)) == [*range(200), *range(1000, 1200)]


def test_a_shard_or_a_block_costs_the_same_however_many_there_are(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(
        datasets.iterable_dataset, "_split_gen_kwargs", lambda *a, **k: calls.append(a)
    )
    assert len(list(corpus.stream(tmp_path).iter(7))) == 43 and not calls
    copy_rows = blocks.copy_rows
    monkeypatch.setattr(blocks, "copy_rows", lambda *args: calls.append(1) or copy_rows(*args))
    stream = Dataset({"x": np.arange(30_000)}).to_iterable_dataset()
    assert len(list(Loader(stream, 1000, True, buffer_size=30_000))) == len(calls) == 30


def test_a_window_too_large_to_join_is_shuffled_all_the_same(tmp_path, monkeypatch):
    stream = corpus.stream(tmp_path)
    wanted = xs(Loader(stream, 50, True, 0))
    monkeypatch.setattr(blocks, "_JOINED_BYTES", 500)
    assert xs(Loader(stream, 50, True, 0)) == wanted


def test_a_feed_lets_go_of_a_large_row_group_before_it_reads_the_next():
    def groups():
        for number in range(3):
            yield Piece(pa.table({"x": pa.repeat(number, 3_000_000)}), number, 0)

    before, feed = pa.total_allocated_bytes(), Feed(groups())
    feed.take(2_999_998)
    taken = feed.take(4)
    assert rows_of(taken)["x"].to_pylist() == [0, 0, 1, 1]
    assert [piece.cursor for piece in taken] == [(0, 2_999_998), (1, 0)]
    assert pa.total_allocated_bytes() - before < 25_000_000
