"""Random schemas and chains of verbs, against the plain values of `datasets`."""

import numpy as np
import pytest
from comparing import canonical, leaves
from random_data import random_dataset
from versions import needs_datasets_5

import hfbridge
from hfbridge.arrow.tables import copy_rows


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("values")


def form(column):
    return type(column), getattr(column, "dtype", None), getattr(column, "shape", (0,))[1:]


@pytest.mark.parametrize("seed", range(200))
@needs_datasets_5("reads a null inside an array as NaN")
@pytest.mark.slow
def test_every_read_agrees_with_datasets(seed, folder):
    hf = random_dataset(seed, folder)
    ds, expected = hfbridge.Dataset(hf), hf[:]
    picks = np.random.default_rng(seed).integers(len(hf), size=5).tolist()
    whole, some, rows = ds[:], ds[picks], list(ds)
    streamed = next(hfbridge.IterableDataset(hf.to_iterable_dataset()).iter(len(hf)))
    assert list(whole) == hf.column_names
    for name, values in expected.items():
        cells = [row[name] for row in rows]
        for found in (whole[name], ds[name][:], streamed[name], cells):
            assert canonical(found) == canonical(values)
        assert canonical(some[name]) == canonical([values[pick] for pick in picks])
        assert [cell is None for cell in cells] == [value is None for value in values]
        assert form(some[name]) == form(whole[name]) == form(streamed[name])
        # Nulls and odd lengths in rows that a verb left out change nothing.
        masked = any(map(np.ma.isMaskedArray, leaves(whole[name])))
        assert not masked or any(leaf is None for leaf in leaves(canonical(values)))


@pytest.mark.parametrize("seed", range(200, 260))
@pytest.mark.slow
def test_copied_rows_are_the_rows_asked_for(seed, folder):
    table = random_dataset(seed, folder).data.table
    rows, picks = table.to_pylist(), np.random.default_rng(seed).integers(len(table), size=4)
    assert canonical(copy_rows(table, picks).to_pylist()) == canonical([rows[p] for p in picks])
