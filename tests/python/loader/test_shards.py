"""`Loader(split_by="shard")`."""

import copy
import json
import random
from itertools import islice

import corpus
import dill
import pytest
from corpus import flat, xs

from hfbridge import Dataset, Loader, concatenate_datasets, interleave_datasets


def loaders(stream, ranks, batch_size=8, **options):
    options = {"seed": 1, "buffer_size": 25, "split_by": "shard"} | options
    return [Loader(stream, batch_size, rank=r, world_size=ranks, **options) for r in range(ranks)]


def run(loader, steps=None):
    """Each batch without its repeats, its size, and the state after it."""
    return [
        (
            b["x"][: len(b["x"]) - loader.repeats].tolist(),
            len(b["x"]),
            json.dumps(loader.state_dict()),
        )
        for b in islice(loader, steps)
    ]


def places(steps):
    """The states, but for the form of the columns, which each rank learns from its own rows."""
    return [json.loads(state) | {"form": None} for *_, state in steps]


def indexed(stream):
    def add(batch, rows):
        return {"x": [x + 1000 * row for x, row in zip(batch["x"], rows, strict=True)]}

    return stream.map(add, with_indices=True, batched=True, batch_size=6)


COUNTED = {
    "parquet": lambda folder: corpus.stream(folder),
    "arrow": lambda folder: corpus.stream(folder, "arrow"),
    "one file": lambda folder: corpus.stream(folder, sizes=[300], group=7),
    "three rows": lambda folder: corpus.stream(folder, sizes=[3]),
    "a dataset": lambda _: Dataset(corpus.table_of(0, 300)).shuffle(seed=0).to_iterable_dataset(3),
    "mapped": lambda folder: indexed(corpus.stream(folder).skip(9).remove_columns("ids")).take(250),
    "joined": lambda folder: concatenate_datasets(
        [corpus.stream(folder / "a"), corpus.stream(folder / "b", "arrow", sizes=[30], first=300)]
    ),
}


@pytest.mark.parametrize("kind", COUNTED)
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.slow
def test_each_row_comes_once_in_equal_steps(tmp_path, kind, shuffle):
    stream = COUNTED[kind](tmp_path)
    wanted = [row["x"] for row in stream.hf]
    assert shuffle or flat(xs(loaders(stream, 1)[0])) == wanted
    for ranks in (1, 2, 7):
        runs = list(map(run, each := loaders(stream, ranks, shuffle=shuffle)))
        assert sorted(x for steps in runs for rows, *_ in steps for x in rows) == sorted(wanted)
        by_row = Loader(Dataset({"x": wanted}), 8, rank=0, world_size=ranks)
        assert {len(loader) for loader in each} == {len(by_row)}
        for steps in runs:
            assert [size for _, size, _ in steps] == list(map(len, xs(by_row)))
            assert places(steps) == places(runs[0])


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.slow
def test_a_state_resumes_on_any_number_of_ranks(tmp_path, seed):
    rng = random.Random(seed)
    stream = COUNTED[rng.choice(list(COUNTED))](tmp_path)
    options = {"shuffle": rng.random() < 0.7, "drop_last": rng.random() < 0.3}
    wanted, seen, state = [row["x"] for row in stream.hf], [], None
    for steps in (rng.randint(0, 4), rng.randint(0, 4), rng.randint(0, 40), None):
        ranks = rng.choice([1, 2, 3, 5])
        each, again = loaders(stream, ranks, **options), loaders(stream, ranks, **options)
        for loader in [*each, *again] if state else ():
            loader.load_state_dict(json.loads(state))
        runs = [run(loader, steps) for loader in each]
        assert len(set(map(len, runs))) == 1
        seen += [x for steps in runs for rows, *_ in steps for x in rows]
        if runs[0]:
            # On the same ranks, the batches are those of a run that never stopped.
            at = rng.randrange(len(runs[0]))
            again[-1].load_state_dict(json.loads(runs[0][at][2]))
            assert run(again[-1], len(runs[0]) - at - 1) == runs[-1][at + 1 :]
            state = runs[0][-1][2]
    assert len(seen) == len(set(seen)) and set(seen) <= set(wanted)
    assert len(wanted) - len(seen) < (8 * ranks if options["drop_last"] else 1)


def test_a_last_step_resumes_with_the_same_repeats(tmp_path):
    for rank in (1, 2):
        first, second = (loaders(corpus.stream(tmp_path, sizes=[25]), 3)[rank] for _ in range(2))
        _, last = xs(first)
        second.load_state_dict(json.loads(run(loaders(first.dataset, 3)[0], 1)[0][2]))
        assert xs(second) == [last] and second.repeats == 1


@pytest.mark.parametrize("kind", ["parquet", "jsonl"])
@pytest.mark.parametrize("shuffler", ["loader", "stream"])
def test_shuffling_mixes_files_and_differs_by_epoch(tmp_path, kind, shuffler):
    stream = corpus.stream(tmp_path, kind, sizes=[100] * 8, group=100)
    stream = stream.shuffle(seed=0) if shuffler == "stream" else stream
    (loader,) = loaders(stream, 1, 20, shuffle=shuffler == "loader")
    first, second = xs(loader), xs(loader)
    assert len({x // 100 for x in first[0]}) >= 3 and first != second
    assert sorted(flat(first)) == sorted(flat(second)) == list(range(800))


def test_the_order_of_a_seed_never_changes(tmp_path):
    found = [
        xs(
            islice(
                loaders(corpus.stream(tmp_path / kind, kind), 2, 6, shuffle=True, **options)[1], 1
            )
        )
        for kind, options in (("parquet", {}), ("jsonl", {"steps_per_epoch": 5}))
    ]
    assert found == [[[153, 296, 199, 201, 217, 216]], [[231, 42, 233, 229, 232, 40]]]


UNCOUNTED = {
    "json lines": lambda folder: corpus.stream(folder, "jsonl", sizes=[40] * 6),
    "two files": lambda folder: corpus.stream(folder, "jsonl", sizes=[120, 120]),
    "filtered": lambda folder: corpus.stream(folder).filter(lambda row: row["x"] % 5),
    "a part of json lines": lambda folder: corpus.stream(folder, "jsonl").take(240),
    "interleaved": lambda folder: interleave_datasets(
        [corpus.stream(folder / "a"), corpus.stream(folder / "b", first=1000)], [0.5, 0.5], 0
    ),
    "packed": lambda folder: (
        corpus.stream(folder)
        .map(lambda b: {"ids": [[x, x] for x in b["x"]]}, batched=True, batch_size=9)
        .pack({"ids": -1}, 2, "best_fit")
        .map(lambda row: {"x": row["ids"][0]})
    ),
}


@pytest.mark.parametrize("kind", UNCOUNTED)
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.slow
def test_a_given_number_of_steps_keeps_ranks_together(tmp_path, kind, shuffle):
    stream = UNCOUNTED[kind](tmp_path)
    with pytest.raises(ValueError, match="give the Loader steps_per_epoch"):
        loaders(stream, 3)
    options = {"shuffle": shuffle, "steps_per_epoch": 30}
    runs = list(map(run, each := loaders(stream, 3, **options)))
    assert {len(loader) for loader in each} == {30}
    assert [[size for _, size, _ in steps] for steps in runs] == [[8] * 30] * 3
    shares = [flat(rows for rows, *_ in steps) for steps in runs]
    assert sum(len(set(share)) for share in shares) == len(set(flat(shares)))
    for share in shares if kind != "interleaved" else ():
        assert len(set(share[: len(set(share))])) == len(set(share))  # all, before any comes again
    assert kind == "interleaved" or set(flat(shares)) == {row["x"] for row in stream.hf}
    for at in (0, 11, 29):
        resumed = loaders(stream, 3, **options)[1]
        resumed.load_state_dict(json.loads(runs[1][at][2]))
        assert run(resumed) == runs[1][at + 1 :]
    resumed.load_state_dict(json.loads(runs[0][20][2]))
    with pytest.warns(UserWarning, match="not that of rank 1"):
        assert run(resumed) == runs[1][21:]
    with pytest.raises(ValueError, match="saved in mid-epoch on 3 ranks"):
        loaders(stream, 2, **options)[0].load_state_dict(json.loads(runs[0][3][2]))


def test_ranks_draw_sources_of_their_own(tmp_path):
    each = loaders(UNCOUNTED["interleaved"](tmp_path), 2, 40, steps_per_epoch=1)
    first, second = ([x < 1000 for x in flat(xs(loader))] for loader in each)
    assert first != second


def test_one_rank_needs_no_number_of_steps(tmp_path):
    (loader,) = loaders(UNCOUNTED["filtered"](tmp_path), 1, 7)
    assert flat(xs(dill.copy(loader))) == [x for x in range(300) if x % 5]
    with pytest.raises(TypeError, match="no length"):
        len(loader)


def test_a_rank_whose_share_is_empty_reads_the_next(tmp_path):
    stream = corpus.stream(tmp_path).filter(lambda row: row["x"] < 9)
    first, resumed = (loaders(stream, 2, steps_per_epoch=2)[1] for _ in range(2))
    with pytest.warns(UserWarning, match="has no rows, so the next is read"):
        (one, _, state), (two, *_) = run(first)
        resumed.load_state_dict(json.loads(state))
        assert one + two == [*range(9), *range(7)] and xs(resumed) == [two]


@pytest.mark.filterwarnings("error")
@pytest.mark.slow
def test_rows_that_repeat_or_are_never_reached_are_warned_of(tmp_path):
    stream = corpus.stream(tmp_path, sizes=[80] * 4).filter(lambda row: True)
    for steps in (20, 30):  # of a share's 20
        loader = loaders(stream, 2, steps_per_epoch=steps)[0]
        assert xs(loader) == xs(loader)
    loader = loaders(stream, 2, steps_per_epoch=10)[0]
    first = xs(loader)
    with pytest.warns(UserWarning, match="the rest is never read. With partitions="):
        assert xs(loader) == first
    mixed = interleave_datasets([stream, stream.take(20)], [0.5, 0.5], 0)
    assert len(xs(loaders(mixed, 2, steps_per_epoch=1)[0])) == 1
    with pytest.warns(UserWarning, match="Use hfbridge.mix"):
        list(loaders(mixed, 2, steps_per_epoch=20)[0])
    packed = stream.pack({"ids": 0}, 4)
    assert len(list(Loader(packed, 1000, shuffle=True))) == 1  # one buffer holds it all
    with pytest.warns(UserWarning, match="shuffle the shards too, pass split_by='shard'"):
        list(Loader(packed, 8, shuffle=True, buffer_size=50))


def test_what_cannot_work_is_refused(tmp_path):
    stream = corpus.stream(tmp_path)
    with pytest.raises(ValueError, match="must be 'row' or 'shard'"):
        Loader(stream, split_by="file")
    with pytest.raises(ValueError, match="steps_per_epoch is for a stream with"):
        Loader(stream, steps_per_epoch=3)
    halved = stream.map(
        lambda b: {name: values[::2] for name, values in b.items()}, batched=True, batch_size=6
    )
    with pytest.raises(ValueError, match=r"made 3 rows of 6.*steps_per_epoch"):
        list(loaders(halved, 2)[0])
    with pytest.raises(ValueError, match="this stream has no rows"):
        list(loaders(stream.filter(lambda row: False), 2, steps_per_epoch=2)[1])
    loader = loaders(stream, 2)[0]
    state = json.loads(run(loader, 2)[1][2])
    for ranks in (None, [], [[0, 0]], [[2, 16]], [[3, 0]], [[2, 0], [2, 48]], [[2.0, 0]], "ab"):
        with pytest.raises(ValueError, match="damaged: its ranks"):
            loader.load_state_dict(state | {"ranks": ranks})
    with pytest.raises(ValueError, match="split_by is 'shard' in the state"):
        Loader(stream, 8).load_state_dict(state)


@pytest.mark.parametrize("kind", ["parquet", "arrow"])
def test_a_file_that_is_cut_short_is_named(tmp_path, kind):
    stream, path = corpus.stream(tmp_path, kind), tmp_path / f"train-004.{kind}"
    path.write_bytes(path.read_bytes()[:-150])
    with pytest.raises((ValueError, OSError), match=path.name):
        list(loaders(stream, 1)[0])


@pytest.mark.parametrize("steps", [None, 100])
def test_a_copy_runs_beside_its_loader_with_threads_of_its_own(steps):
    stream = Dataset({"x": range(1500)}).to_iterable_dataset(num_shards=2)
    doubled = stream.map(lambda row: {"x": 2 * row["x"]})
    loader = Loader(doubled, 100, split_by="shard", steps_per_epoch=steps, num_threads=2)
    twin, running = copy.copy(loader), iter(loader)
    first = next(running)
    wanted = [2 * (row % 1500) for row in range(100 * (steps or 15))]
    for batches in (list(twin), [first, *running]):
        assert [x for batch in batches for x in batch["x"].tolist()] == wanted
