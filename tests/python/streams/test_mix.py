"""`mix`."""

import copy
import json
from itertools import islice

import datasets
import dill
import numpy as np
import pytest
from corpus import flat, xs
from leftovers import none_left
from mixtures import FIRSTS, SIZES, WEIGHTS, ranks_of, saved, source_of, steps_of

from hfbridge import ClassLabel, Dataset, Loader, mix
from hfbridge.order.blend import Blend
from hfbridge.streams import mixing


@pytest.mark.parametrize("seed", range(8))
def test_shares_hold_to_two_rows_over_any_stretch(seed):
    rng = np.random.default_rng(seed)
    weights = rng.dirichlet(np.full(rng.integers(2, 30), rng.choice([0.2, 1, 50])))
    first = rng.choice([0, 10**12])
    picks, _ = Blend([(0, weights.tolist())]).picks(np.arange(first, first + 5000))
    drift = np.cumsum(np.eye(len(weights))[picks] - weights, 0)
    assert np.ptp(drift, axis=0).max() < 2.5


@pytest.mark.parametrize("kind", ["datasets", "streams", "both"])
@pytest.mark.slow
def test_each_source_cycles_by_itself_in_a_new_order(kinds, kind):
    loader = Loader(mix(kinds[kind], WEIGHTS), 50, steps_per_epoch=10, buffer_size=40)
    batches = [batch for _ in range(4) for batch in loader]
    rows, names = flat(xs(batches)), flat(batch["source"] for batch in batches)
    assert names == list(map(source_of, rows))
    assert all(
        ids.tolist() == [x] * (1 + x % 7)
        for x, ids in zip(rows, flat(b["ids"] for b in batches), strict=True)
    )
    for name, size in SIZES.items():
        assert all(abs(b["source"].count(name) - 50 * WEIGHTS[name]) <= 1 for b in batches)
        own = [x - FIRSTS[name] for x in rows if source_of(x) == name]
        cycles = [tuple(own[at : at + size]) for at in range(0, len(own) - size + 1, size)]
        assert all(sorted(cycle) == list(range(size)) for cycle in cycles)
        assert len(set(cycles)) == len(cycles) > 1
        assert loader.stats()["sources"][name] == {"rows": len(own), "cycles": len(cycles)}


@pytest.mark.parametrize("kind", ["datasets", "both"])
@pytest.mark.slow
def test_every_way_to_read_it_gives_one_sequence(kinds, kind):
    mixture = mix(kinds[kind], WEIGHTS, seed=3)
    wanted = [int(row["x"]) for row in islice(mixture, 240)]
    assert [row["x"] for row in mixture.hf.take(240)] == wanted
    assert flat(xs(Loader(mixture.take(240), 7))) == wanted
    assert flat(steps_of(ranks_of(mixture, 3, buffer_size=10_000), 10)) == wanted
    assert flat(xs(islice(dill.copy(mixture).iter(24), 10))) == wanted
    assert flat(xs(islice(mix(kinds[kind], WEIGHTS, seed=4).iter(24), 10))) != wanted
    orders = [flat(xs(islice(Loader(mixture, 24, True, seed), 10))) for seed in (0, 0, 1)]
    assert orders[0] == orders[1] != orders[2]


@pytest.mark.parametrize("steps", [None, 5])
@pytest.mark.slow
def test_an_epoch_goes_on_however_the_last_was_ended(kinds, steps):
    def make():
        return Loader(mix(kinds["both"], WEIGHTS), 8, steps_per_epoch=steps, buffer_size=40)

    wanted = xs(islice(Loader(make().dataset, 8, buffer_size=40), 20))
    loader, found = make(), []
    for epoch in range(4):
        loader.set_epoch(epoch)
        found += xs(islice(loader, 5))
        next(iter(copy.copy(loader)))
    assert found == wanted
    if steps:
        (fresh := make()).set_epoch(2)
        assert xs(islice(fresh, 2)) == wanted[10:12]
        assert xs(dill.copy(fresh)) == wanted[10:15] and len(fresh) == 5
        assert dill.copy(fresh).state_dict() == fresh.state_dict()
        loader.set_epoch(1)
        assert xs(loader) == wanted[5:10]


def test_a_pass_that_is_left_keeps_no_threads(kinds):
    loader = Loader(mix(kinds["streams"]), 8, buffer_size=40)
    with none_left():
        next(iter(loader))
    assert loader.state_dict()["rows"] == 8


def test_a_rank_reads_only_its_rows_of_datasets_and_any_state_resumes(kinds, monkeypatch):
    mixture = mix(kinds["datasets"], WEIGHTS).map(lambda row: {"x": -row["x"]})
    wanted = steps_of(ranks_of(mixture, 1, steps_per_epoch=20), 20)
    first = ranks_of(mixture, 2, steps_per_epoch=10)
    found, states = steps_of(first, 7), saved(first)
    assert states[0] == states[1] and len(json.dumps(states[0])) < 800
    later = ranks_of(mixture, 3, states[1], steps_per_epoch=20)
    taken, take = [], mixing.FromDataset.take
    monkeypatch.setattr(
        mixing.FromDataset, "take", lambda s, at: taken.append(len(at)) or take(s, at)
    )
    assert found + steps_of(later, None) == wanted
    assert sum(taken) == 3 * 1000  # one block each


def test_packed_rows_of_a_mixture_are_shuffled_when_asked():
    rows = mix({"long": Dataset({"ids": [[n] * 64 for n in range(200)]})}).pack({"ids": -1}, 8)

    def documents(stream, **options):
        return len(set(next(iter(Loader(stream, 8, seed=0, **options)))["ids"][:, 0].tolist()))

    assert documents(rows) == 1
    assert documents(rows, shuffle=True, buffer_size=800) > 5
    assert documents(rows.shuffle(0), buffer_size=800) > 5


def test_a_mixture_in_a_mixture_keeps_its_cycles_and_its_weights(kinds):
    def make(weights):
        inner = mix(kinds["datasets"], weights, column="part")
        return Loader(mix({"all": inner}), 24, steps_per_epoch=10)

    loader = make(WEIGHTS)
    assert sorted(x for x in flat(xs(loader)) if x >= 2000) == list(range(2000, 2024))
    with pytest.raises(ValueError, match="another loader: mixtures is"):
        make(None).load_state_dict(loader.state_dict())
    one, other = (Loader(mix(kinds["datasets"], seed=seed).take(99)) for seed in (0, 1))
    with pytest.raises(ValueError, match="another loader: mixtures is"):
        other.load_state_dict(one.state_dict())


def test_columns_widen_or_are_null_and_the_first_format_holds():
    one = Dataset({"x": np.arange(3, dtype=np.int32), "text": list("abc")}).with_format("torch")
    other = datasets.Dataset.from_dict({"x": [2**40]})
    mixture = mix({"one": one, "other": other}, column="from")
    batch = next(mixture.iter(6))
    assert mixture.features["x"].dtype == "int64" and type(batch["x"]).__name__ == "Tensor"
    rows = set(zip(batch["x"].tolist(), batch["text"], batch["from"], strict=True))
    assert rows == {(0, "a", "one"), (1, "b", "one"), (2, "c", "one"), (2**40, None, "other")}
    assert mix({"one": one}, column=None).column_names == ["x", "text"]


@pytest.mark.slow
def test_what_cannot_work_is_refused(kinds):
    web, stream = kinds["datasets"]["web"], mix(kinds["streams"])
    labelled = [Dataset({"y": [0]}).cast_column("y", ClassLabel(names=[n])) for n in "ab"]
    for error, message, call in [
        (TypeError, "by name", lambda: mix([web])),
        (TypeError, "'a' must be a dataset or a stream, not dict; pick", lambda: mix({"a": {}})),
        (ValueError, "a number for each of", lambda: mix({"a": web}, {"b": 1})),
        (ValueError, "weight of 'a' must be finite", lambda: mix({"a": web}, {"a": np.nan})),
        (ValueError, "all zero", lambda: mix({"a": web}, {"a": 0})),
        (ValueError, "'a' of the mixture has no rows", lambda: mix({"a": web.select([])})),
        (ValueError, "'b' has padding", lambda: mix({"a": web, "b": web.with_padding({"ids": 0})})),
        (ValueError, "has a column 'x'", lambda: mix({"a": web}, column="x")),
        (
            ValueError,
            "column 'y' is ClassLabel",
            lambda: mix(dict(zip("ab", labelled, strict=True))),
        ),
        (ValueError, "partitions is for a stream", lambda: Loader(stream, partitions=2)),
        (
            ValueError,
            "needs steps_per_epoch",
            lambda: Loader(kinds["both"]["web"], split_by="shard", partitions=2),
        ),
        (
            ValueError,
            "multiple of their number",
            lambda: ranks_of(stream, 3, split_by="shard", partitions=4),
        ),
    ]:
        with pytest.raises(error, match=message):
            call()
    options = {"split_by": "shard", "partitions": 4}
    each = ranks_of(stream, 2, **options)
    early = steps_of(each, 1) and saved(each)
    states = steps_of(each, 3) and saved(each)
    for message, state, changed in [
        ("lacks partition 2.*list of them all", states[0], {}),
        ("not saved at the same step", [early[0], states[1]], {}),
        ("partitions is 4 in the state and 2 here", states, {"partitions": 2}),
        ("at step 3, past steps_per_epoch=2", states, {"steps_per_epoch": 2}),
        ("damaged", [states[0], states[1] | {"points": {"2": "[]x"}}], {}),
        ("damaged", states[0] | {"weights": "[[1]]"}, {}),
    ]:
        with pytest.raises(ValueError, match=message):
            ranks_of(stream, 2, state, **options | changed)
    with pytest.raises(ValueError, match="belongs to another loader"):
        ranks_of(mix(kinds["streams"], seed=1), 2, states, **options)


def test_the_order_of_a_seed_never_changes(kinds):
    found = [
        xs(islice(Loader(mix(kinds[kind], WEIGHTS, 1), 8), 1)) for kind in ("datasets", "streams")
    ]
    options = {"split_by": "shard", "partitions": 4, "shuffle": True, "seed": 2, "rows": 8}
    found += [steps_of(ranks_of(mix(kinds["both"], WEIGHTS), 2, **options), 1)]
    assert flat(found) == [
        [350, 1087, 173, 2008, 53, 409, 1082, 333],
        [142, 1063, 242, 2006, 194, 67, 1083, 396],
        [126, 145, 1009, 375, 274, 2018, 1094, 3],
    ]


def test_a_mixture_s_own_state_fits_no_other_weights():
    parts = {"a": Dataset({"x": range(50)}), "b": Dataset({"x": range(50, 100)})}
    rows = iter(first := mix(parts))
    assert len(list(islice(rows, 9))) == 9
    (same := mix(parts)).load_state_dict(state := first.state_dict())
    assert list(islice(same, 9)) == list(islice(rows, 9))
    with pytest.raises(ValueError, match=r"another mixture.*use a Loader"):
        mix(parts, {"a": 1, "b": 9}).load_state_dict(state)


def test_columns_that_do_not_join_are_blamed_on_the_mixture():
    mapped = Dataset({"x": [2]}).to_iterable_dataset().map(lambda row: row)
    with pytest.raises(ValueError, match=r"sources \['a', 'b'\] of the mixture"):
        next(mix({"a": mapped, "b": Dataset({"x": ["a"]})}).iter(4))
