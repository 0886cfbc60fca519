"""Streams, read by rows and by batches, alone and in DataLoader workers."""

import copy
import io
import json
import pickle
from itertools import count, islice

import datasets
import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader
from versions import IS_DATASETS_4

import hfbridge
from hfbridge import Dataset, IterableDataset
from hfbridge.distributed import split_dataset_by_node

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def generate(shards):
    for shard in shards:
        yield from ({"x": x} for x in range(25 * shard, 25 * shard + 25))


def arrow():
    return datasets.Dataset.from_dict({"x": range(200)}).to_iterable_dataset(num_shards=8)


def python():
    return datasets.IterableDataset.from_generator(generate, gen_kwargs={"shards": [*range(8)]})


PIPELINES = {
    "arrow": arrow,
    "generator": python,
    "typed generator": lambda: python().cast(arrow().features),
    "map": lambda: arrow().map(lambda row, at: {"x": row["x"] * 1000 + at}, with_indices=True),
    "filter": lambda: arrow().filter(lambda row: row["x"] % 3 and not 50 <= row["x"] < 100),
    "shuffle": lambda: arrow().shuffle(seed=1, buffer_size=50),
    "shuffled generator": lambda: python().shuffle(seed=1, buffer_size=50),
    # datasets 4 skips too little of Arrow tables when it passes over a whole one.
    "skip and take": lambda: arrow().skip(20 if IS_DATASETS_4 else 30).take(140),
    "interleave": lambda: datasets.interleave_datasets([arrow(), python()], [0.7, 0.3], seed=0),
    "repeat": lambda: arrow().take(70).repeat(2),
}
each_pipeline = pytest.mark.parametrize("make", PIPELINES.values(), ids=PIPELINES)


def values(rows):
    return [int(row["x"]) for row in rows]


@each_pipeline
@pytest.mark.parametrize("epoch", [0, 2])
@pytest.mark.slow
def test_rows_batches_and_columns_are_those_of_datasets(make, epoch):
    theirs, ours = make(), IterableDataset(make())
    theirs.set_epoch(epoch), ours.set_epoch(epoch)
    expected = values(theirs)
    for stream in (ours, ours.with_format("torch" if epoch else None)):
        assert values(stream) == list(stream["x"]) == expected
        batches = [list(batch["x"]) for batch in stream.iter(32)]
        assert batches == [expected[at : at + 32] for at in range(0, len(expected), 32)]
        assert len(list(stream.iter(32, drop_last_batch=True))) == len(expected) // 32


@each_pipeline
@pytest.mark.parametrize(("epoch", "format"), [(0, "numpy"), (1, None)])
@pytest.mark.slow
def test_a_stream_resumes_exactly(make, epoch, format):
    stream = IterableDataset(make()).with_format(format)
    stream.set_epoch(epoch)
    seen = [(int(row["x"]), json.dumps(stream.state_dict())) for row in stream]
    for place in (24, 25, 99, len(seen) - 1):
        resumed = IterableDataset(make()).with_format(format)
        resumed.load_state_dict(json.loads(seen[place][1]))
        rest = [(int(row["x"]), json.dumps(resumed.state_dict())) for row in resumed]
        assert rest == seen[place + 1 :]
    assert len(values(resumed)) == len(seen)


@each_pipeline
@pytest.mark.slow
def test_passes_do_not_disturb_each_other(make):
    stream = IterableDataset(make())
    pairs = [(a["x"], b["x"], stream.take(1))[:2] for a, b in zip(stream, stream, strict=True)]
    assert pairs == [(x, x) for x in values(make())]


def test_a_state_of_datasets_is_refused():
    with pytest.raises(ValueError, match="not a state of an hfbridge stream"):
        IterableDataset(arrow()).load_state_dict(arrow().state_dict())


class InBatches(torch.utils.data.IterableDataset):
    def __init__(self, stream):
        self.stream = stream

    def __iter__(self):
        return self.stream.iter(16)


def from_workers(stream, workers=2):
    return sorted(
        int(x) for batch in DataLoader(stream, 16, num_workers=workers) for x in batch["x"]
    )


@pytest.mark.parametrize("make", [arrow, python, PIPELINES["shuffle"]])
@pytest.mark.slow
def test_workers_give_every_row_once(make):
    stream = IterableDataset(make())
    batches = DataLoader(InBatches(stream), batch_size=None, num_workers=2)
    assert sorted(x for batch in batches for x in batch["x"].tolist()) == list(range(200))
    stream.set_epoch(1)
    assert from_workers(stream.with_format(None), 3) == list(range(200))


def test_workers_without_a_shard_give_nothing():
    assert from_workers(Dataset({"x": range(9)}).to_iterable_dataset()) == list(range(9))


@pytest.mark.parametrize("nodes", [2, 3])
@pytest.mark.slow
def test_workers_of_several_nodes_give_every_row_once(nodes):
    parts = [split_dataset_by_node(arrow(), rank, nodes) for rank in range(nodes)]
    assert sorted(x for part in parts for x in from_workers(part, 3)) == list(range(200))


class Sharding(InBatches):
    def __iter__(self):
        worker = torch.utils.data.get_worker_info()
        return iter(self.stream.shard(worker.num_workers, worker.id))


def test_shards_that_the_user_deals_out_are_not_dealt_again():
    stream = IterableDataset(python())
    for each in (stream, stream.with_format(None)):
        assert from_workers(Sharding(each)) == list(range(200))


@pytest.mark.parametrize("format", ["numpy", None])
@pytest.mark.slow
def test_workers_share_the_rest_of_a_loaded_pass(format):
    stream = IterableDataset(PIPELINES["shuffled generator"]()).with_format(format)
    seen = values(islice(stream, 120))
    stream.load_state_dict(stream.state_dict())
    assert sorted(seen + from_workers(stream)) == list(range(200))
    stream.set_epoch(1)
    assert from_workers(stream) == list(range(200))


class Checkpointing(InBatches):
    """Saves and loads inside the worker, as torchdata's StatefulDataLoader does."""

    def __iter__(self):
        first = values(islice(self.stream, 30))
        self.stream.load_state_dict(state := self.stream.state_dict())
        yield first + values(self.stream), state


def test_a_workers_own_state_resumes_that_worker_alone():
    stream = IterableDataset(arrow())
    (even, _), (odd, state) = DataLoader(Checkpointing(stream), batch_size=None, num_workers=2)
    assert sorted(even + odd) == list(range(200))
    stream.load_state_dict(state)
    with pytest.raises(ValueError, match="that of DataLoader worker 1 of 2"):
        list(stream)


def test_a_stream_has_no_length_and_no_index():
    stream = IterableDataset(arrow())
    with pytest.raises(TypeError, match="has no len"):
        len(stream)
    with pytest.raises(TypeError, match=r"no random access.*take\(n\)"):
        stream[0]
    for mistake in (lambda: stream["y"], lambda: stream.with_format("torch", columns=["y"])):
        with pytest.raises(KeyError, match="no column 'y'"):
            mistake()


def test_map_is_lazy_and_a_stream_may_be_endless():
    calls = []
    stream = IterableDataset.from_generator(lambda: ({"x": x} for x in count()))
    stream = stream.map(lambda row: calls.append(row) or row)
    assert not calls
    assert (values(islice(stream, 1)), len(calls)) == ([0], 1)
    assert next(stream.iter(3))["x"].tolist() == [0, 1, 2]


def test_formats_and_transforms():
    stream = Dataset({"x": [1, 2, 3], "s": [{"a": 0.1}] * 3}).to_iterable_dataset()
    assert repr(next(iter(stream.with_format("torch", columns="x")))) == "{'x': tensor(1)}"
    assert next(stream.with_format("pandas").iter(2))["x"].tolist() == [1, 2]
    assert next(stream.with_format("arrow").iter(2))["x"].to_pylist() == [1, 2]
    assert list(stream["s"]["a"]) == [0.1] * 3
    assert list(stream.with_batch_transform(lambda batch: -batch["x"])) == [-1, -2, -3]
    plain = stream.with_transform(lambda batch: {"kind": [type(batch["x"])] * len(batch["x"])})
    assert list(plain.take(1)) == [{"kind": list}]
    stream.hf = stream.hf.with_format("torch")
    assert type(next(iter(stream))["x"]) is torch.Tensor


@pytest.mark.parametrize("batched", [False, True])
def test_map_under_the_numpy_format_does_not_round(batched):
    def edit(part, at):
        assert type(part["x"]) is (np.ndarray if batched else np.float64)
        part.update(y=part["old"] + part["x"], at=at)
        return part

    ds = Dataset({"x": [0.1], "old": [1], "text": ["a"]})
    streams = hfbridge.IterableDatasetDict(train=ds.to_iterable_dataset()).with_format("numpy")
    mapped = streams.map(edit, with_indices=True, batched=batched, remove_columns="old")
    mapped = mapped.map(lambda row, split: {"split": split}, with_split=True)
    (row,) = mapped["train"]
    assert row == {"x": np.float64(0.1), "text": "a", "y": 1.1, "at": 0, "split": "train"}
    assert row["x"].dtype == np.float64


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, IterableDataset])
def test_copies_keep_format_and_epoch_apart(duplicate):
    stream = IterableDataset(arrow()).with_format("torch")
    stream.set_epoch(3)
    expected = repr(list(stream))
    twin = duplicate(pickle.loads(pickle.dumps(stream)))
    assert repr(list(twin)) == expected
    twin = duplicate(stream)
    twin.set_epoch(4), twin.set_format(None)
    assert repr(list(stream)) == expected


def test_python_rows_of_every_kind():
    pixels = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
    row = {"a": np.float32([[0.5]]), "t": torch.ones(2), "image": Image.fromarray(pixels)}
    row |= {"s": {"k": "v"}, "b": b"\0", "f": 0.1, "images": [row["image"]] * 2}
    stream = IterableDataset(python()).take(3).map(lambda given: row | given)
    batch = next(stream.iter(3))
    assert (batch["a"].dtype, batch["a"].shape, batch["t"].shape) == (np.float32, (3, 1, 1), (3, 2))
    assert np.array_equal(batch["image"], [pixels] * 3)
    assert np.array_equal(batch["images"], [[pixels] * 2] * 3)
    assert (batch["s"], batch["b"], batch["f"][0].item()) == ([{"k": "v"}] * 3, [b"\0"] * 3, 0.1)


def test_python_rows_whose_types_show_late():
    rows = [{"x": None, "n": 1}, {"x": 2, "n": 2}, {"x": 3, "n": 3}, {"n": 4.5, "late": "a"}]
    rows[1]["image"] = Image.new("L", (1, 1), 7)
    (batch,) = IterableDataset.from_generator(lambda: iter(rows)).iter(4)
    assert batch["image"][1].tolist() == [[7]]
    assert (batch["x"].tolist(), batch["n"].tolist()) == ([None, 2, 3, None], [1, 2, 3, 4.5])
    assert batch["late"] == [None, None, None, "a"]


def test_python_rows_take_the_declared_features():
    features = hfbridge.Features(
        y=hfbridge.ClassLabel(names=["a", "b"]),
        grid=hfbridge.Array2D((1, 2), "uint8"),
        absent=hfbridge.Value("string"),
    )
    rows = [{"y": "b", "grid": [[1, 2]]}]
    stream = IterableDataset.from_generator(lambda: iter(rows), features)
    for each in (stream, stream.filter(bool), stream.map(dict, features=features)):
        (row,) = each
        assert (row["y"], row["absent"], row["grid"].dtype) == (1, None, np.uint8)
        assert each.class_counts("y") == {"a": 0, "b": 1}


def test_values_that_arrow_cannot_hold_pass_unformatted():
    token = object()
    stream = IterableDataset(python()).take(2).map(lambda row: {"token": token})
    with pytest.raises(ValueError, match=r"column 'token'.*with_format\(None\)"):
        next(iter(stream))
    plain = stream.with_format(None)
    assert [row["token"] for row in plain] == list(plain["token"]) == [token] * 2
    assert list(plain.iter(2)) == [{"x": [0, 1], "token": [token] * 2}]


@pytest.mark.parametrize("format", ["numpy", "torch"])
def test_photographs_pass_through_verbs_unchanged(format):
    file = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (8, 6, 3), "u1")).save(file, "JPEG")
    columns = {"image": [{"bytes": file.getvalue(), "path": None}] * 2, "x": [0, 1]}
    ds = Dataset(columns).cast_column("image", hfbridge.Image()).with_format(format)
    stream, seen = ds.to_iterable_dataset(), []
    for derived in (
        stream.filter(lambda row, at: seen.append((row["x"], at)) or at, with_indices=True),
        stream.filter(lambda x: x > 0, input_columns="x", batched=True),
        stream.remove_columns("x"),
        stream.rename_column("x", "y"),
        stream.add_column("y", [1, 2]),
    ):
        image = next(iter(derived))["image"]
        assert image.dtype == ds[0]["image"].dtype
        assert np.array_equal(image, ds[0]["image"])
    assert np.array_equal(next(iter(stream.batch(2)))["image"], ds[:]["image"])
    assert (type(seen[0][0]).__module__, type(seen[0][1])) == (format, int)
