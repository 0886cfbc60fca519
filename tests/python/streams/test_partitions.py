"""`Loader(partitions=)`: the same global batches on any number of ranks."""

import random
from collections import Counter
from itertools import pairwise

import corpus
import numpy as np
import pytest
from corpus import flat, xs
from mixtures import WEIGHTS, ranks_of, saved, source_of, steps_of

from hfbridge import Loader, interleave_datasets, mix
from hfbridge.streams import layouts

STREAMS = {
    "a mixture": lambda kinds, weights: mix(kinds["both"], weights),
    "packed sources": lambda kinds, weights: mix(
        {
            name: packed(each.filter(lambda row: row["x"] % 11))
            for name, each in kinds["streams"].items()
        },
        weights,
    ),
    "a packed mixture": lambda kinds, weights: packed(
        mix(kinds["streams"], weights).filter(lambda row: row["x"] % 11)
    ),
    "filtered datasets": lambda kinds, weights: mix(kinds["datasets"], weights).filter(
        lambda row: row["x"] % 3
    ),
    "a mixture in a mixture": lambda kinds, weights: mix(
        {"all": mix(kinds["both"], weights, column="part"), "more": kinds["streams"]["code"]}
    ),
    "json lines": lambda kinds, _: kinds["both"]["web"].filter(lambda row: row["x"] % 3),
    "a part": lambda kinds, _: kinds["both"]["web"].skip(7).take(400),
}


def packed(stream):
    return stream.pack({"ids": -1}, 4).map(lambda row: {"x": row["ids"][0]})


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", STREAMS)
def test_partitions_give_the_same_global_batches_on_any_ranks(kinds, name):
    rng, stream = random.Random(name), STREAMS[name](kinds, WEIGHTS)
    options = {"split_by": "shard", "partitions": 4, "shuffle": True, "seed": 1}
    (whole,) = ranks_of(stream, 1, steps_per_epoch=10, **options)
    wanted, found, states = xs(whole) + xs(whole), [], None
    for count, steps, length in ((2, 4, 5), (4, None, 10), (1, 3, 10), (2, None, 10)):
        threads = rng.choice([0, 2])
        each = ranks_of(
            stream, count, states, steps_per_epoch=length, num_threads=threads, **options
        )
        found, states = found + steps_of(each, steps), saved(each)
    assert found == wanted


def test_a_step_may_have_fewer_rows_than_there_are_partitions(kinds):
    options = {"split_by": "shard", "partitions": 12, "steps_per_epoch": 60}
    stream = kinds["both"]["web"]
    wanted = flat(steps_of(ranks_of(stream, 1, rows=1, **options | {"steps_per_epoch": 480}), None))
    assert sorted(wanted) == list(range(480))
    first = ranks_of(stream, 2, rows=2, **options)
    found = steps_of(first, 7)
    found += steps_of(ranks_of(stream, 3, saved(first), rows=9, **options), 9)
    edges = np.cumsum([0, *map(len, found)])
    assert list(map(sorted, found)) == [sorted(wanted[a:b]) for a, b in pairwise(edges)]


def test_global_batches_hold_the_shares_over_many_partitions(kinds):
    options = {"split_by": "shard", "partitions": 32, "rows": 64}
    mixture = mix(kinds["datasets"], WEIGHTS).filter(lambda row: True)
    for batch in steps_of(ranks_of(mixture, 2, **options), 20):
        counts = Counter(map(source_of, batch))
        assert all(abs(counts[name] - 64 * weight) < 3 for name, weight in WEIGHTS.items())


@pytest.mark.parametrize("name", ["datasets", "a mixture", "filtered datasets"])
@pytest.mark.slow
def test_weights_may_change_on_resuming(kinds, name):
    def run(count, weights, states, steps):
        stream = mix(kinds[name], weights) if name in kinds else STREAMS[name](kinds, weights)
        each = ranks_of(stream, count, states, split_by="shard", partitions=2)
        return flat(steps_of(each, steps)), saved(each)

    new = {"web": 1, "code": 0, "books": 3}
    before, states = run(2, WEIGHTS, None, 5)
    after, _ = run(2, new, states, 30)
    some, later = run(1, new, states, 2)
    assert some + run(2, new, later, 28)[0] == after
    settled = after[-240:] if "filtered" in name else after[:240]
    counts = Counter(map(source_of, settled))
    assert not counts["code"] and abs(counts["web"] - 60) <= (12 if "filtered" in name else 2)
    web = [x for x in before + after if x < 1000]
    assert len(set(web)) == len(web)  # it goes on in its first cycle


def test_partitions_open_only_their_own_files(tmp_path, monkeypatch):
    stream, opened = corpus.stream(tmp_path, sizes=[600] * 32, group=600).skip(10), set()
    init = layouts.File.__init__
    monkeypatch.setattr(
        layouts.File, "__init__", lambda s, *a, **k: opened.add(a[0]) or init(s, *a, **k)
    )
    loader = Loader(
        stream, 8, rank=1, world_size=8, split_by="shard", partitions=8, steps_per_epoch=3
    )
    assert xs(loader)[0] == list(range(600, 608))
    assert {int(path[-11:-8]) for path in opened} <= {0, 1, 9, 17, 25}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["parquet", "jsonl"])
@pytest.mark.parametrize(("files", "partitions"), [(3, 4), (7, 4), (5, 2)])
def test_files_that_do_not_divide_are_split_evenly(tmp_path, kind, files, partitions):
    stream = corpus.stream(tmp_path, kind, sizes=[24] * files)
    options = {"split_by": "shard", "partitions": partitions, "steps_per_epoch": files}
    first = ranks_of(stream, 2, shuffle=True, seed=files, **options)
    found = steps_of(first, files - 1)
    resumed = ranks_of(stream, 1, saved(first), shuffle=True, **options)
    assert sorted(flat(found + steps_of(resumed, None))) == list(range(24 * files))
    assert sorted(flat(steps_of(resumed, None))) == list(range(24 * files))


def test_interleaving_that_starts_again_in_a_partition_is_warned_of(kinds):
    stream = interleave_datasets([kinds["streams"]["web"], kinds["streams"]["books"]])
    with pytest.warns(UserWarning, match="Use hfbridge.mix"):
        list(Loader(stream, 24, split_by="shard", partitions=2, steps_per_epoch=3))


def test_an_empty_or_uneven_share_stops_no_rank(tmp_path):
    stream = corpus.stream(tmp_path, sizes=[12, 0, 6, 6])
    options = {"split_by": "shard", "partitions": 4, "steps_per_epoch": 40, "rows": 8}
    with pytest.warns(UserWarning, match="has no rows, so the next is read"):
        counts = Counter(flat(steps_of(ranks_of(stream, 4, **options), None)))
    assert set(counts) == set(range(24)) and max(counts.values()) - min(counts.values()) <= 4
    nothing = stream.filter(lambda row: False)
    for empty, message in (
        (nothing, "stream"),
        (mix({"a": stream, "b": nothing}), "'b' of the mixture"),
    ):
        for loader in ranks_of(empty, 2, **options):
            with pytest.raises(ValueError, match=f"{message} has no rows"):
                list(loader)


def test_indices_are_those_of_the_whole_stream_in_partitions(kinds):
    stream = kinds["both"]["web"].add_column("y", list(range(480)))
    with pytest.warns(UserWarning, match="each partition reads all"):
        batches = list(ranks_of(stream, 2, split_by="shard", partitions=2, steps_per_epoch=9)[1])
    assert xs(batches) == xs(batches, "y")


def test_ranks_may_save_on_either_side_of_an_epoch_s_end(kinds):
    stream = mix(kinds["both"])
    options = {"split_by": "shard", "partitions": 4, "steps_per_epoch": 3}
    first = ranks_of(stream, 2, **options)
    assert len(list(zip(*first, strict=False))) == 3  # only the first is asked for a fourth batch
    assert [state["epoch"] for state in saved(first)] == [1, 0]
    assert steps_of(ranks_of(stream, 4, saved(first), **options), None) == steps_of(first, None)


def test_a_list_of_states_gives_each_rank_its_own(kinds):
    options = {"split_by": "shard", "steps_per_epoch": 9}
    first, whole = (ranks_of(kinds["both"]["web"], 2, **options) for _ in range(2))
    found = steps_of(first, 4) + steps_of(
        ranks_of(first[0].dataset, 2, saved(first), **options), None
    )
    assert found == steps_of(whole, None)
