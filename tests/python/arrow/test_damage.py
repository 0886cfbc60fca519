"""Damaged offsets and indices give the right value or an error, never other memory."""

import contextlib
import struct

import numpy as np
import pyarrow as pa
import pytest
from comparing import canonical
from damage import damaged

import hfbridge
from hfbridge import Dataset, Loader, RowError


@pytest.mark.parametrize("first", range(0, 400, 40))
@pytest.mark.slow
def test_each_read_is_right_or_refused(first, tmp_path):
    right = refused = 0
    for hf, expected in filter(
        None, (damaged(seed, tmp_path) for seed in range(first, first + 40))
    ):
        ds = Dataset(hf)
        for row, value in enumerate(expected):
            for read in (lambda: [ds[row]["x"]], lambda: ds[[row, row]]["x"][:1]):  # noqa: B023
                try:
                    assert canonical(read()) == canonical([value])
                    right += 1
                except RowError as error:
                    assert error.column == "x" and error.file.startswith(str(tmp_path))
                    assert error.row in (row, None) and error.file in str(error)
                    refused += 1
        for whole in (
            lambda: ds[:]["x"],  # noqa: B023
            lambda: next(iter(Loader(ds, 99)))["x"],  # noqa: B023
        ):
            with contextlib.suppress(RowError):
                assert canonical(whole()) == canonical(expected)
        with contextlib.suppress(RowError):
            assert Loader(ds).state_dict()["dataset"]["rows"] == len(expected)
    assert right > refused > 0


def strings(offsets):
    """One damaged chunk of strings, which no constructor has looked at."""
    ends = pa.py_buffer(sound := np.arange(len(offsets), dtype=np.int32))
    array = pa.Array.from_buffers(
        pa.string(), len(offsets) - 1, [None, ends, pa.py_buffer(b"abcdef")]
    )
    ds = Dataset(pa.table({"x": array}), fingerprint="damaged")
    sound[:] = offsets
    return ds


def test_only_the_rows_around_the_damage_are_lost():
    loader = Loader(strings([0, 1, 2, 1 << 20, 4, 5, 6]), 6, on_error="skip")
    with pytest.warns(UserWarning, match="offsets are damaged"):
        assert [batch["x"] for batch in loader] == [["a", "b", "e", "f"]]
    assert [error.row for error in loader.skipped] == [2, 3]


def test_damage_at_the_edge_of_a_slice():
    with pytest.raises(RowError, match="row 1: its offsets are damaged"):
        strings([0, 1, 5, 3, 4, 5, 6]).select(range(2))[1]


@pytest.mark.parametrize(
    "use",
    [
        lambda ds: list(Loader(ds, 2, group_by_length="x")),
        lambda ds: list(Loader(ds.to_iterable_dataset(), 2, shuffle=True)),
        lambda ds: ds.with_format("numpy", [], output_all_columns=True)[:],
        lambda ds: Loader(ds).state_dict(),
    ],
)
def test_other_ways_to_the_buffers(use):
    with pytest.raises(RowError, match=r"column 'x'.* damaged"):
        use(strings([0, 1, 2, 1 << 30, 4, 5, 6]))


def test_a_notebook_shows_the_damage():
    assert strings([0, 1, 2, 1 << 30, 4, 5, 6])._repr_html_().count("damaged") == 2


@pytest.mark.parametrize(("field", "value"), [(0, -5), (0, 1 << 20), (2, 7), (3, 1 << 28)])
def test_string_views(field, value):
    sound = pa.array(["a string that is too long to be inline"] * 3, pa.string_view())
    _, views, *data = sound.buffers()
    views = bytearray(views)
    array = pa.Array.from_buffers(sound.type, 3, [None, pa.py_buffer(views), *data])
    ds = Dataset(pa.table({"x": array}), fingerprint="damaged")
    struct.pack_into("<i", views, 16 + 4 * field, value)
    assert ds[[0, 2]]["x"] == sound.to_pylist()[:2]
    with pytest.raises(RowError, match="row 1: its offsets are damaged"):
        ds[:]


def test_indices_of_a_longer_dataset(tmp_path):
    for rows in (50, 40):
        labels = Dataset({"y": ["a"] * rows}).class_encode_column("y")
        labels.save_to_disk(folder := tmp_path / str(rows))
        indices = str(tmp_path / "indices.arrow")
        ds = hfbridge.load_from_disk(folder).shuffle(seed=0, indices_cache_file_name=indices)
    for use in (lambda: ds[:], lambda: list(ds), lambda: ds.class_counts("y")):
        with pytest.raises(RowError, match=r"column 'y', row \d+ .*indices.arrow.* 40 rows"):
            use()
