"""A loader over a stream."""

import operator
import random
from itertools import count, islice

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from loader_checks import check_resumes_from_every_step, flat, jitter, listed, numbers

from hfbridge import Dataset, IterableDataset, Loader, interleave_datasets, load_dataset
from hfbridge.distributed import split_dataset_by_node


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    """200 rows in eight files."""
    folder = tmp_path_factory.mktemp("files")
    for file in range(8):
        pq.write_table(
            pa.table({"x": range(25 * file, 25 * file + 25)}), folder / f"{file}.parquet"
        )
    return load_dataset("parquet", data_files=f"{folder}/*", split="train", streaming=True)


def test_unshuffled_batches_are_those_of_the_dataset_in_every_epoch():
    for settings in ({}, {"drop_last": True}, {"rank": 2, "world_size": 3}):
        loader = Loader(numbers(2500).to_iterable_dataset(3), 7, **settings)
        assert listed(loader) == listed(loader) == listed(Loader(numbers(2500), 7, **settings))
    with pytest.raises(TypeError, match="no length"):
        len(loader)


@pytest.mark.parametrize("shuffler", ["loader", "stream"])
def test_a_shuffled_stream_resumes_without_losing_its_buffer(stream, shuffler, monkeypatch):
    monkeypatch.setattr("datasets.config.SLEEP_TIME_ON_THREADS_SHUTDOWN", 0, raising=False)

    def make():
        if shuffler == "loader":
            return Loader(stream, 10, shuffle=True, seed=0, buffer_size=50)
        return Loader(stream.shuffle(seed=0, buffer_size=50), 10)

    loader, resumed, whole = make(), make(), make()
    rows, expected = flat(listed(islice(loader, 12))), flat(listed(whole))
    resumed.load_state_dict(loader.state_dict())
    assert rows + flat(listed(resumed)) == expected
    assert sorted(expected) == list(range(200)) != expected
    assert flat(listed(whole)) != expected


PIPELINES = {
    "plain": lambda stream: stream,
    "empty shards": lambda stream: stream.filter(lambda row: not 25 <= row["x"] < 100),
    "map with indices": lambda stream: stream.map(lambda _, at: {"x": at}, with_indices=True),
    "shuffled": lambda stream: stream.shuffle(seed=3, buffer_size=30).take(150),
    "interleaved": lambda stream: interleave_datasets([stream.take(70), stream.skip(130)]),
}


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("derive", PIPELINES.values(), ids=PIPELINES)
@pytest.mark.slow
def test_resume_from_every_step(derive, shuffle):
    source = derive(numbers(200).to_iterable_dataset(8))
    settings = {"buffer_size": 60, "random_transform": jitter, "rank": 2, "world_size": 3}
    check_resumes_from_every_step(lambda: Loader(source, 15, shuffle, 1, **settings))


@pytest.mark.parametrize("settings", [{"drop_last": True}, {"num_threads": 2}], ids=str)
def test_resume_from_every_step_of_several_blocks(settings):
    source = numbers(3100).to_iterable_dataset(4)
    check_resumes_from_every_step(
        lambda: Loader(source, 450, True, 1, buffer_size=1300, **settings)
    )


def test_resuming_does_not_open_finished_shards():
    opened = []

    def generate(shards):
        for shard in shards:
            opened.append(shard)
            yield from ({"x": 100 * shard + row} for row in range(100))

    source = IterableDataset.from_generator(generate, gen_kwargs={"shards": [*range(6)]})
    loader, resumed = Loader(source, 50), Loader(source, 50)
    list(islice(loader, 9))
    resumed.load_state_dict(loader.state_dict())
    opened.clear()
    assert flat(listed(resumed)) == list(range(450, 600))
    assert opened == [4, 5]


def test_a_random_map_does_not_make_it_another_stream(stream):
    noisy = stream.map(lambda row: {"noise": random.random()})
    loader, resumed = Loader(noisy, 150), Loader(noisy, 150)
    next(iter(loader))
    resumed.load_state_dict(loader.state_dict())
    assert listed(resumed) == [list(range(150, 200))]
    with pytest.raises(ValueError, match="belongs to another loader"):
        Loader(noisy.filter(lambda row: row["x"] % 2), 150).load_state_dict(loader.state_dict())


def test_a_damaged_mark_is_refused(stream):
    loader = Loader(stream, 10)
    for mark in ([8, 0], [1, 25], [1], None):
        with pytest.raises(ValueError, match="damaged: its mark"):
            loader.load_state_dict(loader.state_dict() | {"mark": mark})


@pytest.mark.parametrize("mode", [{"num_threads": 3}, {"num_workers": 2}], ids=str)
def test_every_row_comes_once_over_workers_and_ranks(stream, mode):
    def batches(rank, **mode):
        settings = {"buffer_size": 50, "rank": rank, "world_size": 2} | mode
        return listed(Loader(stream.with_format("torch"), 16, True, 0, **settings))

    ranks = [batches(rank, **mode) for rank in (0, 1)]
    assert ranks == [batches(0), batches(1)]
    assert len(ranks[0]) == len(ranks[1])
    assert sorted(flat(flat(ranks))) == list(range(200))


@pytest.mark.slow
def test_spawned_workers_need_only_the_transforms_of_a_stream(stream):
    source = stream.take(3).map(lambda row: {"x": -row["x"]}).with_format("torch")
    source = source.with_batch_transform(operator.itemgetter("x"))
    (batch,) = Loader(source, 3, num_workers=1, multiprocessing_context="spawn")
    assert repr(batch) == "tensor([ 0, -1, -2])"


def test_a_stream_split_by_node_is_not_split_again(stream):
    part = split_dataset_by_node(stream, 0, 2)
    assert len(flat(listed(Loader(part, 10, shuffle=True)))) == 100
    with pytest.raises(ValueError, match="already split by node"):
        Loader(part, rank=0, world_size=2)


def test_an_endless_stream():
    endless = IterableDataset.from_generator(lambda: ({"x": x} for x in count()))
    loader = Loader(endless, 25, shuffle=True, buffer_size=50, num_threads=1)
    assert sorted(flat(listed(islice(loader, 4)))) == list(range(100))
    assert loader.state_dict()["position"] == 100


@pytest.mark.parametrize("mode", [{}, {"num_threads": 2}, {"num_workers": 2}], ids=str)
def test_a_failing_source_raises_after_the_batches_before_it(mode):
    def generate():
        yield from ({"x": x} for x in range(2500))
        raise ConnectionResetError("the source went away")

    seen = []
    with pytest.raises(ConnectionResetError, match="went away"):
        for batch in Loader(IterableDataset.from_generator(generate), 500, **mode):
            seen += batch["x"].tolist()
    assert seen == list(range(2000))


@pytest.mark.parametrize("mode", [{}, {"num_workers": 2}], ids=str)
def test_shuffling_keeps_the_cells_of_a_row_together(mode):
    ds = Dataset(
        {
            "x": range(9),
            "text": pa.array(list("abcdefghi"), pa.string_view()),
            "ids": [[row] * (row + 1) for row in range(9)],
            "gap": [None if row == 4 else row for row in range(9)],
        }
    ).with_padding({"ids": -1})
    for batch in Loader(ds.to_iterable_dataset(3), 2, True, 0, buffer_size=5, **mode):
        expected = ds[batch["x"]]
        assert batch["text"] == expected["text"]
        assert np.array_equal(batch["ids"], expected["ids"])
        assert np.ma.isMaskedArray(batch["gap"])
        assert batch["gap"].tolist() == expected["gap"].tolist()
