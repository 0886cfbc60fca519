"""A bad cell is named by column, row and file, and spoils no other row."""

import pickle

import datasets
import media
import numpy as np
import pyarrow as pa
import pytest

from hfbridge import Dataset, IterableDataset, Loader, RowError

GOOD = media.encode(media.pixels(32, 32, 3), "JPEG")
PHOTOS = [GOOD, {"bytes": GOOD[:-200], "path": "cut.jpg"}, GOOD]


@pytest.mark.parametrize("format", ["numpy", "torch", None])
def test_a_truncated_jpeg_among_good_ones(format):
    ds = Dataset(media.files(PHOTOS)).with_format(format)
    for read in (lambda: ds[:], lambda: ds[1], lambda: ds["x"][[2, 1]], lambda: ds["x"][1]):
        with pytest.raises(RowError, match=r"column 'x', row 1 \(cut.jpg\): .*truncated") as caught:
            read()
        error = pickle.loads(pickle.dumps(caught.value))
        assert (error.column, error.row, error.file) == ("x", 1, "cut.jpg")
    assert len(ds[[0, 2]]["x"]) == 2


def test_a_loader_skips_and_counts_bad_rows_on_request():
    loader = Loader(Dataset(media.files(PHOTOS)), batch_size=3, on_error="skip")
    with pytest.warns(UserWarning, match="column 'x', row 1"):
        assert [batch["x"].shape for batch in loader] == [(2, 32, 32, 3)]
    assert [error.row for error in loader.skipped] == [1]


def test_the_row_counts_in_the_dataset_and_the_file_is_the_one_that_holds_it(tmp_path):
    media.files([GOOD] * 4 + [b"junk", GOOD]).save_to_disk(tmp_path, num_shards=3)
    ds = Dataset(datasets.load_from_disk(tmp_path)).select([5, 0, 4, 1]).rename_column("x", "y")
    with pytest.raises(RowError, match=r"column 'y', row 2 .*4 bytes are in no format") as caught:
        ds[:]
    assert caught.value.file == str(tmp_path / "data-00002-of-00003.arrow")


def test_a_stream_counts_rows_from_its_start():
    small = media.encode(media.pixels(2, 2))
    stream = IterableDataset(media.files([small] * 1203 + [b"junk"]).to_iterable_dataset())
    with pytest.raises(RowError, match="column 'x', row 1203"):
        list(stream.iter(100))


def test_missing_files_and_empty_cells(tmp_path):
    gone = str(tmp_path / "gone.png")
    ds = Dataset(media.files([{"bytes": None, "path": gone}, {"bytes": None, "path": None}]))
    with pytest.raises(RowError, match=r"row 0 \(.*gone.png\).*No such file"):
        ds[0]
    with pytest.raises(RowError, match=r"row 1.*neither bytes nor a path"):
        ds[1]


def test_a_file_that_changes_size_after_the_survey(tmp_path):
    path = tmp_path / "a.png"
    path.write_bytes(media.encode(media.pixels(32, 32, 3)))
    ds = Dataset(media.files([GOOD, {"bytes": None, "path": str(path)}]))
    assert ds[:1]["x"].shape == (1, 32, 32, 3)
    path.write_bytes(media.encode(media.pixels(1, 1, 3)))
    with pytest.raises(RowError, match=r"row 1 .*\(1, 1, 3\).*\(32, 32, 3\)"):
        ds[:]


@pytest.mark.parametrize(
    ("shape", "bad"),
    [
        ((2, 3), [[1, 2], [3, 4], [5, 6]]),  # as many items, which `datasets` would reshape
        ((2, 3), [[1, 2, 3]]),
        ((2, 3), [[1, 2, 3], [4, 5]]),
        ((2, 3), []),
        ((None, 3), [[1, 2]]),
    ],
)
def test_a_stored_shape_that_contradicts_the_feature(shape, bad):
    good, feature = [[1, 2, 3], [4, 5, 6]], datasets.Array2D(shape, "int32")
    ds = Dataset(media.column(feature, [good, bad, good]))
    np.testing.assert_array_equal(ds[[2, 0]]["x"], [good, good])
    with pytest.raises(RowError, match=r"column 'x', row 1: it holds . items where .* declares"):
        ds[:]
    with pytest.raises(RowError, match="row 0"):
        Dataset(media.column(feature, [bad, bad]))[0]


def test_a_string_that_is_not_utf8():
    strings = pa.array([b"fine", b"\xff"]).view(pa.string())
    ds = Dataset(media.from_table(pa.table({"x": strings}), {"x": datasets.Value("string")}))
    with pytest.raises(RowError, match="column 'x', row 1: the string is not UTF-8"):
        ds[:]


@pytest.mark.skipif(not hasattr(datasets, "Json"), reason="this datasets has no Json")
def test_a_cell_that_the_formatter_of_datasets_refuses():
    with pytest.raises(RowError, match="column 'x', row 1"):
        Dataset(media.column(datasets.Json(), ["{}", "{oops", "1"]))[:]
