"""`with_padding` on lists. Padded audio is with the other audio tests."""

import random

import media
import numpy as np
import pytest
import torch
from cases import CASES, LAYOUTS, RGB
from datasets import List, Value

import hfbridge
from hfbridge import Dataset, RowError, concatenate_datasets

TOKENS = [[1, 2], [3, 4], [5, 6, 7, 8, 9]]


def case(name):
    return Dataset(CASES[name].build())


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("limit", ["max_length", "length"])
@pytest.mark.parametrize("count", [1, 40])
def test_the_last_items_and_a_fixed_length(side, limit, count):
    stored = [list(range(1, n % 7 + 1)) for n in range(2, count + 2)]
    options = {"side": side, "keep": "last", limit: 4, "lengths": True, "mask": True}
    kept = [row[-4:] for row in stored]
    width = 4 if limit == "length" else max(map(len, kept))
    spare = [[0] * (width - len(row)) for row in kept]
    expected = [s + k if side == "left" else k + s for k, s in zip(kept, spare, strict=True)]
    lists = Dataset({"x": stored}).with_padding({"x": 0}, **options)[:]
    sounds = media.files([media.wav(row, 8000) for row in stored], hfbridge.Audio())
    clips = Dataset(sounds).with_padding({"x": 0}, **options)[:]
    assert lists["x"].tolist() == (clips["x"]["array"] * 32768).tolist() == expected
    for batch in (lists, clips):
        assert batch["x_length"].tolist() == list(map(len, kept))
        assert batch["x_mask"].tolist() == (np.array(expected) > 0).tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"keep": "end"},
        {"length": 0},
        {"length": 4, "max_length": 4},
        {"length": 3, "multiple_of": 2},
    ],
)
def test_a_bad_keep_or_length(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Dataset({"ids": TOKENS}).with_padding({"ids": 0}, **options)


def test_ragged_rows_have_one_form_in_every_batch_until_padded():
    ds = Dataset({"ids": TOKENS})
    assert type(ds[:2]["ids"]) is type(ds[1:]["ids"]) is list
    padded = ds.with_padding({"ids": -1})
    assert padded[:2]["ids"].tolist() == TOKENS[:2]
    assert padded[1:]["ids"].tolist() == [[3, 4, -1, -1, -1], TOKENS[2]]
    assert padded["ids"][1:].shape == (2, 5)
    assert type(ds[:]["ids"]) is list


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(("max_length", "multiple_of"), [(None, 1), (3, 1), (None, 4), (8, 4)])
@pytest.mark.slow
def test_options_against_a_plain_loop(side, max_length, multiple_of, tmp_path):
    rng = random.Random(0)
    stored = [rng.sample(range(1, 99), rng.randrange(12)) for _ in range(20)]
    options = {"side": side, "max_length": max_length, "multiple_of": multiple_of}
    for layout in LAYOUTS.values():
        hf, rows = layout(media.column(List(Value("int16")), stored), tmp_path)
        ds = Dataset(hf).with_padding({"x": -7}, lengths=True, mask=True, **options)
        picks = rng.sample(range(len(rows)), 3)
        kept = [stored[rows[pick]][:max_length] for pick in picks]
        width = next(w for w in range(0, 99, multiple_of) if w >= max(map(len, kept)))
        spare = [[-7] * (width - len(row)) for row in kept]
        expected = [s + k if side == "left" else k + s for k, s in zip(kept, spare, strict=True)]
        batch = ds[picks]
        assert list(batch) == ["x", "x_length", "x_mask"]
        assert [v.dtype.name for v in batch.values()] == ["int16", "int64", "bool"]
        assert batch["x"].tolist() == expected
        assert batch["x_length"].tolist() == list(map(len, kept))
        assert batch["x_mask"].tolist() == [[item != -7 for item in row] for row in expected]
        row = ds[picks[0]]
        assert row["x"][row["x_mask"]].tolist() == kept[0]
        assert row["x_length"] == len(kept[0])
        assert ds[[]]["x"].shape == (0, 0)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("list_rectangular", 0, [[1, 2, 0, 0], [3, 4, 0, 0]]),
        ("list_fixed", 0, [[1, 2, 0, 0], [3, 4, 0, 0]]),
        ("large_list_ragged", 9, [[1, 2, 9, 9], [3, 4, 9, 9]]),
        ("list_ragged_floats", -np.inf, [[0.1, -np.inf, -np.inf, -np.inf], [-np.inf] * 4]),
        ("list_of_bools", False, [[True, False, True, False], [False] * 4]),
        ("list_ragged_with_holes", 0, [[1, None, 2, 0], [0] * 4]),
        ("list_empty", 0, [[], []]),
        ("array2d_dynamic", 0, [[[1, 2, 3]] + [[0] * 3] * 3, [[0] * 3] * 4]),
    ],
)
def test_each_kind_of_item(name, value, expected):
    batch = case(name).with_padding({"x": value}, multiple_of=4)[:2]["x"]
    assert (batch.tolist(), batch.dtype.name) == (expected, CASES[name].dtype)


def test_a_null_row_is_masked_and_has_length_zero():
    ds = case("list_ragged_null").with_padding({"x": 0}, lengths=True, mask=True)
    batch = ds[:2]
    assert batch["x"].tolist() == [[1, 2], [None, None]]
    assert batch["x_length"].tolist() == [2, 0]
    assert batch["x_mask"].tolist() == [[True, True], [False, False]]
    assert np.ma.isMaskedArray(ds[2:4]["x"])
    assert ds[1]["x"] is None
    assert type(ds[0]["x"]) is np.ndarray
    tensors = ds.with_format("torch")
    assert tensors[2:4]["x"].shape == (2, 5)
    with pytest.raises(RowError, match="column 'x', row 1: it is null"):
        tensors[1]
    with pytest.raises(RowError, match="column 'x', row 1: it is null"):
        tensors[:2]
    floats = case("list_ragged_floats_null").with_padding({"x": 0}).with_format("torch")
    assert floats[:3]["x"].isnan().tolist() == [[False], [True], [False]]


def test_torch_and_a_dtype_leave_lengths_and_masks_exact():
    ds = Dataset({"x": [[1] * 2049, [2]]}).with_padding({"x": 0}, lengths=True, mask=True)
    assert [t.dtype for t in ds.with_format("torch")[:].values()] == [torch.int64] * 2 + [
        torch.bool
    ]
    for format, dtype in (("torch", torch.float16), ("numpy", np.float16)):
        batch = ds.with_format(format, dtype=dtype)[:]
        assert batch["x"].dtype == dtype
        assert batch["x_length"].tolist() == [2049, 1]
        assert "bool" in str(batch["x_mask"].dtype)


def test_padded_lists_of_images_stay_images_in_torch():
    batch = case("list_ragged_images").with_padding({"x": 0}).with_format("torch")[:]["x"]
    assert (batch.shape, batch.dtype) == ((3, 3, 3, 2, 4), torch.uint8)
    assert batch[2, 0].permute(1, 2, 0).tolist() == RGB[0]
    assert not batch[2, 1:].any()


def test_each_column_has_its_own_value_and_options():
    ds = Dataset({"ids": TOKENS, "labels": TOKENS}).with_padding({"ids": 0}, max_length=3)
    batch = ds.with_padding({"labels": -100}, side="left")[1:]
    assert batch["ids"].tolist() == [[3, 4, 0], [5, 6, 7]]
    assert batch["labels"].tolist() == [[-100, -100, -100, 3, 4], TOKENS[2]]


def test_streams_pad_and_plain_python_does_not():
    ds = Dataset({"ids": TOKENS}).with_padding({"ids": 0})
    stream = hfbridge.IterableDataset(ds.hf.to_iterable_dataset()).with_padding({"ids": 0})
    assert [batch["ids"].shape for batch in stream.iter(3)] == [(3, 5)]
    assert ds.with_format(None)[:]["ids"] == TOKENS


@pytest.mark.parametrize(
    ("name", "value", "options", "message"),
    [
        ("int8", 0, {}, "column 'x' cannot be padded"),
        ("list_ragged_strings", "", {}, "column 'x' cannot be padded"),
        ("nested_ragged_both", 0, {}, "column 'x' cannot be padded"),
        ("array2d", -100, {}, "column 'x' holds uint8.*-100"),
        ("list_ragged", 0.5, {}, "holds int32.*0.5"),
        ("list_ragged", np.nan, {}, "holds int32.*nan"),
        ("list_ragged", [0, 0], {}, "holds int32"),
        ("list_ragged_floats", None, {}, "holds float64.*None"),
        ("list_ragged_floats", "1", {}, "holds float64.*'1'"),
        ("list_ragged", 0, {"side": "both"}, "side='both'"),
        ("list_ragged", 0, {"max_length": 0}, "max_length=0"),
        ("list_ragged", 0, {"multiple_of": -1}, "multiple_of=-1"),
        ("list_ragged", 0, {"max_length": 6, "multiple_of": 4}, "not a multiple"),
    ],
)
def test_bad_requests_fail_at_once(name, value, options, message):
    with pytest.raises(ValueError, match=message):
        case(name).with_padding({"x": value}, **options)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(("dtype", "value"), [("int32", 0), ("int8", -100), ("float64", -0.5)])
def test_large_batches_are_padded_right_up_to_the_edges_of_their_chunks(side, dtype, value):
    rng = np.random.default_rng(0)
    cells = [
        rng.integers(1, 99, n).astype(dtype)
        for n in rng.integers(0, 9, 120) * (rng.random(120) < 0.8)
    ]
    parts = [Dataset({"ids": cells[first : first + 20]}) for first in range(0, 120, 20)]
    ds = concatenate_datasets(parts).with_padding({"ids": value}, side=side, multiple_of=5)
    rows = rng.permutation(120)
    wanted = [[[value] * (10 - len(cells[row])), cells[row].tolist()] for row in rows]
    batch = ds[rows]["ids"]
    assert batch.tolist() == [a + b if side == "left" else b + a for a, b in wanted]
    assert batch.dtype == dtype and batch.flags.writeable and batch.flags.aligned
