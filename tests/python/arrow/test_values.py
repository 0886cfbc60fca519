"""The table of cases, through every read path."""

import pickle
from functools import cache

import datasets
import media
import numpy as np
import pytest
import torch
from cases import CASES, LAYOUTS
from comparing import canonical, leaves
from torch.utils.data import DataLoader

import hfbridge
from hfbridge import Dataset, RowError
from hfbridge.api.views import open_view


@pytest.fixture(scope="module")
def laid_out(tmp_path_factory):
    """Building a layout costs more than reading it, so the tests share them."""
    folder = tmp_path_factory.mktemp("values")
    return cache(lambda name, layout: LAYOUTS[layout](CASES[name].build(), folder))


def arrays_in(value):
    return [leaf for leaf in leaves(value) if isinstance(leaf, np.ndarray | np.generic)]


def check_batch(case, batch, rows):
    assert len(batch) == len(rows)
    assert canonical(batch) == canonical([case.expected[row] for row in rows])
    assert isinstance(batch, np.ndarray if case.dense else list)
    if case.dtype is not None:
        assert {array.dtype.name for array in arrays_in(batch)} <= {case.dtype}
    if case.dense:
        assert np.ma.isMaskedArray(batch) == (None in leaves(case.expected))
    else:
        assert [cell is None for cell in batch] == [case.expected[row] is None for row in rows]


def check_cells(case, cells, rows):
    assert [cell is None for cell in cells] == [case.expected[row] is None for row in rows]
    assert canonical(cells) == canonical([case.expected[row] for row in rows])
    if case.dtype is not None:
        assert {array.dtype.name for array in arrays_in(cells)} <= {case.dtype}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_numpy_rows_batches_and_columns(name, laid_out):
    case = CASES[name]
    for layout in LAYOUTS:
        hf, rows = laid_out(name, layout)
        ds, picks = hfbridge.Dataset(hf), [len(rows) - 1, 0, 2, 0]
        check_batch(case, ds[:]["x"], rows)
        check_batch(case, ds[picks]["x"], [rows[pick] for pick in picks])
        check_batch(case, ds[1:2]["x"], rows[1:2])
        check_batch(case, ds[[]]["x"], [])
        check_batch(case, ds["x"][::-2], rows[::-2])
        check_cells(case, [row["x"] for row in ds], rows)
        check_cells(case, list(ds["x"]), rows)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_numpy_streams(name, laid_out):
    case = CASES[name]
    hf, rows = laid_out(name, "saved")
    stream = hfbridge.IterableDataset(hf.to_iterable_dataset())
    check_cells(case, [row["x"] for row in stream], rows)
    for start, batch in zip(range(0, len(rows), 4), stream.iter(4), strict=True):
        check_batch(case, batch["x"], rows[start : start + 4])


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_an_excerpt_of_a_block_keeps_the_form_of_the_block(name, laid_out):
    case = CASES[name]
    hf, rows = laid_out(name, "saved")
    view, _ = next(hfbridge.IterableDataset(hf.to_iterable_dataset())._blocks(len(rows)))
    for picks in ([1], [3, 4, 5, 0]):
        excerpt = open_view(*pickle.loads(pickle.dumps(view.excerpt(np.array(picks)))))
        check_batch(case, excerpt.batch(np.arange(len(picks)))["x"], [rows[p] for p in picks])


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_no_rows(name):
    ds = hfbridge.Dataset(CASES[name].build().select([]))
    assert len(ds[:]["x"]) == len(ds.with_format("torch")[:]["x"]) == 0


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_a_batch_is_writable_and_aliases_nothing(name, laid_out):
    case = CASES[name]
    hf, rows = laid_out(name, "chunked")
    ds = hfbridge.Dataset(hf)
    for key in (slice(None), slice(None), 0, -1):  # the second read of an image is from the store
        for array in leaves(ds[key]):
            if isinstance(array, np.ndarray):
                np.ma.getdata(array)[...] = np.ones((), array.dtype)
        check_batch(case, ds[:]["x"], rows)


def as_torch(name, value):
    """The expected cell with images channels-first."""
    if "image" not in name or "undecoded" in name or value is None:
        return value
    if isinstance(value, dict):
        return value | {"image": as_torch("image", value["image"])}
    if name.startswith("list"):
        return [as_torch("image", image) for image in value]
    return np.moveaxis(np.atleast_3d(value), -1, 0).tolist()


def refused_by_torch(name, cell):
    """Whether the cell holds a null in place of a tensor, other than a float in a dense array."""
    case = CASES[name]
    if case.dtype is None or "time" in case.dtype or name.startswith("audio"):
        return False  # text, dates, dicts and lists of them are no tensors
    return None in leaves(cell) and not (case.dense and "float" in case.dtype)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_torch_with_stored_dtypes(name, laid_out):
    case = CASES[name]
    hf, rows = laid_out(name, "reindexed")
    ds = hfbridge.Dataset(hf).with_format("torch", dtype=None)
    good = [at for at, row in enumerate(rows) if not refused_by_torch(name, case.expected[row])]
    for at in set(range(len(rows))) - set(good):
        for key in (at, [*good[:2], at]):
            with pytest.raises(RowError, match=f"column 'x', row {at} .*null"):
                ds[key]
    expected = canonical([as_torch(name, case.expected[rows[at]]) for at in good], nan=None)
    reads = [ds[good]["x"], ds["x"][good], [ds[at]["x"] for at in good]]
    if good:
        reads.append(next(iter(DataLoader(ds, batch_sampler=[good])))["x"])
        stream = hfbridge.IterableDataset(hf.select(good).to_iterable_dataset())
        reads.append([row["x"] for row in stream.with_format("torch", dtype=None)])
    for found in reads:
        assert canonical(found, nan=None) == expected
        assert all(array.dtype.kind in "mM" for array in arrays_in(found))
        tensors = [leaf for leaf in leaves(found) if isinstance(leaf, torch.Tensor)]
        assert case.dtype is None or {str(t.dtype) for t in tensors} <= {f"torch.{case.dtype}"}
    assert isinstance(reads[0], list) != case.dense


@pytest.mark.parametrize(
    "name",
    [
        *("int8", "uint32", "float16", "float64", "bool", "class_label", "list_rectangular"),
        *("array2d", "array3d", "image_grey", "image_rgb", "image_16_bit", "image_jpeg"),
    ],
)
def test_torch_by_default_is_as_in_datasets(name):
    hf = CASES[name].build()
    with np.errstate(over="ignore"):
        found = hfbridge.Dataset(hf).with_format("torch")[:]["x"]
        torch.testing.assert_close(found, hf.with_format("torch")[:]["x"], rtol=0, atol=0)


def test_uint64_past_int64_is_an_error_in_torch():
    ds = hfbridge.Dataset(CASES["uint64"].build()).with_format("torch")
    assert ds[:2]["x"].tolist() == [0, 1]
    with pytest.raises(RowError, match=r"column 'x', row 2: .*dtype=None"):
        ds[:]


@pytest.mark.parametrize("name", ["int8_null", "list_ragged", "struct_of_lists", "image_rgb"])
def test_a_dtype_converts_every_number(name):
    case = CASES[name]
    found = hfbridge.Dataset(case.build()).with_format("numpy", dtype="float64")[:]["x"]
    assert canonical(found) == case.expected
    assert {array.dtype.name for array in arrays_in(found)} == {"float64"}


@pytest.mark.skipif(not hasattr(datasets, "Json"), reason="datasets has no Json feature")
def test_json_keeps_every_digit_and_names_a_bad_row():
    floats = np.random.default_rng(0).random(20).tolist()
    ds = Dataset(media.column(datasets.Json(), [*(f"[{x!r}]" for x in floats), "{oops"]))
    assert ds[:20]["x"] == [[x] for x in floats]
    with pytest.raises(RowError, match="'x', row 20"):
        ds[20]


@pytest.mark.parametrize("format", ["numpy", "torch"])
def test_columns_of_one_dtype_keep_their_values_and_order(format, tmp_path):
    kinds = ["float32", "int8", "float32", "int8", "float64", "float32", "int8"]
    columns = {f"c{n}": (np.arange(50) + n).astype(kind) for n, kind in enumerate(kinds)}
    datasets.Dataset.from_dict(columns).save_to_disk(tmp_path, num_shards=3)
    stored = datasets.load_from_disk(tmp_path)
    for hf in (stored, datasets.concatenate_datasets([stored.shuffle(seed=0), stored.take(7)])):
        ds, rows = Dataset(hf).with_format(format), [49, 0, 17, 17, 33]
        batch = ds[rows]
        assert [(name, column.tolist()) for name, column in batch.items()] == [*hf[rows].items()]
        assert [c.dtype for c in batch.values()] == [ds[name][rows].dtype for name in columns]
        assert len(ds[[]]["c0"]) == 0
        batch["c0"][:] = -1
        assert batch["c2"].tolist() == hf[rows]["c2"]


def test_colour_images_are_contiguous_in_torch():
    pixels = media.pixels(4, 6, 3)
    ds = Dataset(media.files([media.encode(pixels)] * 2)).with_format("torch")
    for _ in ("decoded", "from the store"):
        batch = ds[:]["x"]
        assert batch.is_contiguous() and batch[1].permute(1, 2, 0).tolist() == pixels.tolist()
