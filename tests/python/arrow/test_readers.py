"""Which reader serves a column: the fast path is kept, and forms follow the dataset's rows."""

import tracemalloc

import datasets
import media
import numpy as np
import pyarrow as pa
import pytest
from cases import CASES, LAYOUTS
from datasets import List, Value

from hfbridge import Dataset, IterableDataset


def kinds(description):
    """Every kind of reader in a description."""
    if not isinstance(description, dict):
        return set()
    return {description.get("kind")}.union(*map(kinds, description.values())) - {None}


def served_by(ds):
    return kinds(ds._view().output("x").reader.describe())


def test_only_exotic_columns_are_left_to_python():
    slow = ("decimal", "json", "audio", "untyped", "image_sizes", "image_modes")
    for name, case in CASES.items():
        expected = name == "null" or any(word in name for word in slow)
        assert bool({"python", "uneven_images"} & served_by(Dataset(case.build()))) == expected, (
            name
        )


def test_byte_tensors_without_declared_features_are_one_flat_buffer():
    tensors = media.pixels(32, 3, 64, 64)
    for ds in (Dataset({"x": tensors}), Dataset(datasets.Dataset.from_dict({"x": list(tensors)}))):
        assert served_by(ds) == {"fixed"}
        np.testing.assert_array_equal(ds[[31, 0]]["x"], tensors[[31, 0]], strict=True)


@pytest.mark.parametrize("name", ["float32", "list_rectangular", "list_ragged", "image_rgb"])
def test_shuffling_keeps_the_readers_and_the_table(name, tmp_path, monkeypatch):
    hf, _ = LAYOUTS["saved"](CASES[name].build(), tmp_path)
    ds = Dataset(hf)
    shuffled = ds.shuffle(seed=0).select([5, 1, 2, 3, 8, 0, 4, 6, 7])
    monkeypatch.delattr(datasets.Dataset, "_getitem")
    assert len(shuffled[:]["x"]) == 9
    assert served_by(shuffled) == served_by(ds)
    assert shuffled.hf.cache_files[:3] == hf.cache_files


def test_integers_with_a_null_are_masked_integers_in_every_batch():
    ds = Dataset({"x": [1, None, 3]})
    for key, expected in ((slice(None), [1, None, 3]), ([0, 2], [1, 3]), ([1], [None])):
        batch = ds[key]["x"]
        assert np.ma.isMaskedArray(batch) and (batch.dtype, batch.tolist()) == (np.int64, expected)


def test_rows_that_a_verb_left_out_do_not_decide_the_form():
    ds = Dataset({"x": [[1, 2], None, [3], [4, None], [5, 6], [7, 8]]})
    for kept in ([4, 0], range(4, 6)):
        batch = ds.select(kept)[:]["x"]
        assert (type(batch), batch.shape) == (np.ndarray, (2, 2))
    assert ds.select([3, 1])[:]["x"].tolist() == [[4, None], [None, None]]
    assert isinstance(ds.select([2, 0])[:1]["x"], list)


def test_what_lies_under_a_null_is_never_read():
    items, hidden = pa.array([1, 2, None, 4, 5, 6, 7]), pa.array([False, True, False])
    lists = pa.ListArray.from_arrays([0, 2, 5, 7], items, mask=hidden)
    ds = Dataset(datasets.Dataset(pa.table({"x": lists})))
    assert ds[:]["x"].tolist() == [[1, 2], [None, None], [6, 7]]
    assert ds.with_padding({"x": 0}, lengths=True)[:]["x_length"].tolist() == [2, 0, 2]


def test_nan_is_a_value_and_nanoseconds_are_kept():
    floats = Dataset(media.column(Value("float64"), [float("nan"), None]))[:]["x"]
    assert (np.isnan(floats[0]), floats.mask.tolist()) == (True, [False, True])
    moment = Dataset(media.column(Value("timestamp[ns]"), [1_700_000_000_123_456_789]))[0]["x"]
    assert moment == np.datetime64("2023-11-14T22:13:20.123456789")


def test_columns_with_different_chunks_stay_aligned():
    numbers = pa.array(range(10))
    columns = {"a": [numbers[:3], numbers[3:]], "b": [numbers[:4], numbers[4:8], numbers[8:]]}
    table = pa.table({name: pa.chunked_array(chunks) for name, chunks in columns.items()})
    batch = Dataset(datasets.Dataset(table)).add_column("c", list(range(10)))[[9, 3, 4, 2]]
    assert [values.tolist() for values in batch.values()] == [[9, 3, 4, 2]] * 3


def test_dictionary_columns_read_as_their_values():
    table = pa.table({"x": pa.array(["b", None, "a", "b"]).dictionary_encode()})
    assert Dataset(datasets.Dataset(table))[:]["x"] == ["b", None, "a", "b"]


def test_columns_outside_the_format_are_plain_python_on_request():
    ds = Dataset({"x": [[1], [2]], "y": [[3], None]}).with_format("torch", ["x"], True)
    assert ds[:]["y"] == [[3], None]


def test_a_stream_widens_once_with_a_warning():
    rows = [[1, 2]] * 1000 + [[3]] * 1000 + [[1, 2]] * 1000
    stream = IterableDataset(media.column(List(Value("int8")), rows).to_iterable_dataset())
    with pytest.warns(UserWarning, match="column 'x' change form") as caught:
        forms = [type(batch["x"]) for batch in stream.iter(1000)]
    assert (forms, len(caught)) == ([np.ndarray, list, list], 1)


@pytest.mark.parametrize("name", ["nested_rectangular", "image_rgb"])
def test_a_block_of_nulls_keeps_the_form_of_a_stream(name):
    hf = CASES[f"{name}_null"].build().select([0] * 999 + [1] * 2)
    first, last = (batch["x"] for batch in IterableDataset(hf.to_iterable_dataset()).iter(1000))
    assert (last.shape, last.mask.all()) == ((1, *first.shape[1:]), True)


@pytest.mark.parametrize("kind", ["numbers", "tokens", "text"])
@pytest.mark.slow
def test_a_batch_does_not_bring_its_column_into_the_heap(kind, tmp_path):
    count = 4000
    cell = {
        "numbers": lambda n: np.arange(500),
        "tokens": lambda n: np.arange(450 + n % 100),
        "text": lambda n: "x" * 4000,
    }[kind]
    datasets.Dataset.from_dict({"x": list(map(cell, range(count)))}).save_to_disk(tmp_path)
    hf, arrow = datasets.load_from_disk(tmp_path).shuffle(seed=0), pa.total_allocated_bytes()
    tracemalloc.start()
    try:
        ds = Dataset(hf)
        assert len(ds[:8]["x"]) == 8
        used = tracemalloc.get_traced_memory()[1] + pa.total_allocated_bytes() - arrow
    finally:
        tracemalloc.stop()
    assert used < hf.data.nbytes / 20
