"""The order that a seed gives is a lasting promise, so it is pinned and derived a second time."""

import json
import tracemalloc
from bisect import bisect_right
from collections import Counter
from itertools import accumulate, islice
from math import isqrt
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pytest
from loader_checks import flat, listed, numbers

from hfbridge import Dataset, Loader
from hfbridge.order import permutations
from hfbridge.order.keys import derive_key

GOLDEN = json.loads((Path(__file__).parents[2] / "golden" / "loader.json").read_text())
each_golden_case = pytest.mark.parametrize("case", GOLDEN, ids=lambda case: case["name"])
GAMMA, FIRST, SECOND, WORD = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 2**64


def splitmix(seed, number=0):
    z = (seed + (number + 1) * GAMMA) % WORD
    z = (z ^ (z >> 30)) * FIRST % WORD
    z = (z ^ (z >> 27)) * SECOND % WORD
    return z ^ (z >> 31)


def key_of(*parts):
    key = 0
    for part in parts:
        key = splitmix(key ^ part)
    return key


def permutation(count, key):
    """From a position to its row, in Python's own integers."""
    if count <= 2**16:
        return sorted(range(count), key=lambda row: (splitmix(key, row) >> 16, row)).__getitem__
    side = isqrt(count - 1) + 1

    def row_at(position):
        left, right = divmod(position, side)
        for number in range(6):
            z = (right + key_of(key, number)) * FIRST % WORD
            z = (z ^ (z >> 32)) * SECOND % WORD
            left, right = right, (left + ((z >> 32) * side >> 32)) % side
        row = left * side + right
        return row if row < count else row_at(row)

    return row_at


def expected_batches(rows, epoch, steps, batch_size, seed, rank=0, world_size=1, **settings):
    count = settings.get("num_samples", rows)
    wanted = range(min(count, 64 * batch_size))
    if "weights" in settings:
        weights = range(rows) if settings["weights"] == "x" else settings["weights"]
        sums = list(accumulate(weight / max(weights) for weight in weights))
        points = [(splitmix(key_of(seed, epoch, 1), at) >> 11) / 2**53 for at in wanted]
        sequence = [bisect_right(sums, point * sums[-1]) for point in points]
    elif settings.get("shuffle"):
        sequence = list(map(permutation(count, key_of(seed, epoch, 0)), wanted))
    else:
        sequence = list(wanted)
    if "group_by_length" in settings:
        full = len(sequence) // batch_size
        pool, short = sorted(sequence[: full * batch_size]), sorted(sequence[full * batch_size :])
        places = map(permutation(full, key_of(key_of(seed, epoch, 2), 0)), range(full))
        sequence = flat(pool[at * batch_size :][:batch_size] for at in places) + short
    for step in range(steps):
        shared = sequence[step * batch_size * world_size :][: batch_size * world_size]
        each = -(-len(shared) // world_size)
        yield (shared * world_size)[rank * each :][:each]


def test_the_reference_generator_is_splitmix64():
    assert [splitmix(1234567, n) for n in range(2)] == [6457827717110365317, 3203168211198807973]


@each_golden_case
def test_golden_orders_and_states(case):
    loader = Loader(numbers(case["rows"]), **case["settings"])
    loader.set_epoch(case["epoch"])
    assert listed(islice(loader, len(case["batches"]))) == case["batches"]
    assert loader.state_dict() == case["state"]


@each_golden_case
def test_golden_orders_follow_from_the_algorithm(case):
    found = expected_batches(case["rows"], case["epoch"], len(case["batches"]), **case["settings"])
    assert list(found) == case["batches"]


def test_a_streams_order_is_shuffled_shards_in_shuffled_windows():
    stream = numbers(40).to_iterable_dataset(num_shards=4)
    loader = Loader(stream, 8, shuffle=True, seed=5, buffer_size=15)
    loader.set_epoch(2)
    shards = map(permutation(4, key_of(5, 2, 4)), range(4))
    arriving, expected = flat(range(10 * shard, 10 * shard + 10) for shard in shards), []
    for number in range(3):
        window = arriving[15 * number :][:15]
        place = permutation(len(window), key_of(key_of(5, 2, 5), number))
        expected += [window[place(at)] for at in range(len(window))]
    assert flat(listed(islice(loader, 4))) == expected[:32]
    assert loader.state_dict() == {
        "version": 1,
        "seed": 5,
        "epoch": 2,
        "position": 32,
        "mark": [3, 30],
        "dataset": {"shards": 4, "sample": "d38ecf6337e9fa90"},
        "batch_size": 8,
        "shuffle": True,
        "drop_last": False,
        "buffer_size": 15,
    }


@pytest.mark.parametrize("count", [0, 1, 2, 65_536, 65_537, 257**2, 257**2 + 1, 200_003])
def test_an_epoch_has_every_row_once(count):
    rows = flat(listed(Loader(numbers(count), 5000, shuffle=True, seed=count)))
    assert sorted(rows) == list(range(count))


def test_rows_past_32_bits_are_permuted_as_the_algorithm_says():
    count = 10**13 + 7
    found = permutations.shuffled(count, 99)(count - 50, count)
    assert found.tolist() == list(map(permutation(count, 99), range(count - 50, count)))


def test_every_order_of_three_rows_is_equally_likely():
    seen = Counter(tuple(permutations.shuffled(3, derive_key(s))(0, 3)) for s in range(3000))
    assert len(seen) == 6
    assert all(420 < times < 580 for times in seen.values())


def test_a_large_order_spreads_positions_and_neighbours_evenly():
    count = 70_000
    rows = permutations.shuffled(count, 1)(0, count)
    for first, second in [(np.arange(count), rows), (rows[:-1], rows[1:])]:
        cells = np.bincount(first * 10 // count * 10 + second * 10 // count)
        assert ((cells - 700) ** 2 / 700).sum() < 140  # chi-squared, 81 degrees of freedom


def test_the_first_batch_of_a_billion_rows_is_planned_in_little_memory():
    chunk = pa.array(np.arange(10**6, dtype=np.int32))
    table = pa.table({"x": pa.chunked_array([chunk] * 1000)})
    dataset = Dataset(datasets.Dataset(table, fingerprint="billion"))
    tracemalloc.start()
    loader = Loader(dataset, 4, shuffle=True, seed=0)
    batch, state = next(iter(loader)), loader.state_dict()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    row_at = permutation(10**9, key_of(0, 0, 0))
    assert batch["x"].tolist() == [row_at(at) % 10**6 for at in range(4)]
    assert (len(loader), state["position"]) == (250_000_000, 4)
    assert peak < 4 << 20
