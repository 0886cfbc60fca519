"""Ordinary input that `datasets` would refuse or misread."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import hfbridge
from hfbridge import Array2D, Dataset, DatasetDict, Features, RowError, concatenate_datasets

CUBE = np.arange(12, dtype="float32").reshape(3, 2, 2)
DECLARED = Features(x=Array2D((2, 2), "float32"))
NUMBERS = Dataset({"n": [0, 1, 2]})
WAYS_IN = {
    "from_dict": lambda x: Dataset.from_dict({"x": x}, DECLARED),
    "from_list": lambda x: Dataset.from_list([{"x": cell} for cell in x]),
    "from_pandas": lambda x: Dataset.from_pandas(
        pd.DataFrame({"x": pd.Series(list(x), dtype=object)})
    ),
    "add_column": lambda x: NUMBERS.shuffle(seed=0).add_column("x", x),
    "add_column as declared": lambda x: NUMBERS.add_column("x", x, feature=DECLARED["x"]),
    "add_item": lambda x: Dataset({"x": x[:2]}).add_item({"x": x[2]}),
    "map": lambda x: NUMBERS.map(lambda r: {"x": x[r["n"]]}, remove_columns="n", features=DECLARED),
    "a stream's add_column": lambda x: NUMBERS.to_iterable_dataset().add_column("x", x),
}


@pytest.mark.parametrize("way", WAYS_IN)
@pytest.mark.parametrize("cells", [CUBE, list(CUBE), torch.tensor(CUBE), CUBE.transpose(0, 2, 1)])
def test_arrays_of_several_axes_go_in(way, cells):
    found = next(WAYS_IN[way](cells).iter(3))["x"]
    assert found.dtype == np.float32 and found.tolist() == np.array(cells).tolist()


@pytest.mark.parametrize("way", ["from_list", "from_pandas", "add_column", "a stream's add_column"])
def test_masked_entries_go_in_as_nulls(way):
    cells = np.ma.masked_equal(CUBE, 5)
    assert next(WAYS_IN[way](cells).iter(3))["x"].tolist() == cells.tolist()


def test_a_column_of_another_length_is_named():
    with pytest.raises(ValueError, match="column 'x' has 2 rows, for 3"):
        NUMBERS.add_column("x", [1, 2])


@pytest.mark.parametrize("kind", [list, np.array, torch.tensor, pd.Series, iter, pa.array])
def test_select_takes_bools_as_a_mask(kind):
    assert NUMBERS.select(kind([False, True, True]))["n"].tolist() == [1, 2]
    assert len(NUMBERS.select(kind([False] * 3))) == 0
    with pytest.raises(IndexError, match="mask of 2"):
        NUMBERS.select(kind([True, False]))


def test_joining_columns_with_a_dataset_of_no_rows():
    a, b = Dataset({"a": [1, 2]}), Dataset({"b": ["x"]}).select([])
    for parts in ([a, b], [b, a]):
        with pytest.raises(ValueError, match="differ in rows"):
            concatenate_datasets(parts, axis=1)
    joined = concatenate_datasets([a.select([]), b], axis=1)
    assert (len(joined), joined.features) == (0, a.features | b.features)
    assert concatenate_datasets([Dataset({}), a], axis=1)["a"].tolist() == [1, 2]


TAGS = pa.map_(pa.string(), pa.int32())
MAPS = pa.table({"n": [1, 2], "tags": pa.array([[("k", 1)], None], TAGS)}).append_column(
    "deep", pa.array([{"all": [[("a", 2)]]}, {"all": []}], pa.struct({"all": pa.list_(TAGS)}))
)


@pytest.mark.parametrize(
    "load",
    [
        lambda path: hfbridge.load_dataset("parquet", data_files=str(path), split="train"),
        lambda path: hfbridge.load_dataset(path.parent, split="train", streaming=True),
        lambda path: Dataset.from_parquet(str(path)),
        lambda path: DatasetDict.from_parquet({"train": str(path)})["train"],
        lambda path: Dataset(MAPS),
    ],
)
def test_maps_are_lists_of_keys_and_values(tmp_path, load):
    pq.write_table(MAPS, path := tmp_path / "maps.parquet")
    assert list(load(path).with_format(None)) == [
        {"n": 1, "tags": [{"key": "k", "value": 1}], "deep": {"all": [[{"key": "a", "value": 2}]]}},
        {"n": 2, "tags": None, "deep": {"all": []}},
    ]


def test_columns_may_leave_a_map_out(tmp_path):
    pq.write_table(MAPS, path := tmp_path / "maps.parquet")
    assert Dataset.from_parquet(str(path), columns=["n"]).with_format(None)[:] == {"n": [1, 2]}


def test_names_from_data_carry_no_escape_codes(tmp_path, caplog):
    escape = "\x1b[2J"
    cells = [{"bytes": b"junk", "path": f"a{escape}.png"}]
    with pytest.raises(RowError) as bad_cell:
        Dataset({"x": cells}).cast_column("x", hfbridge.Image())[0]
    assert bad_cell.value.file == cells[0]["path"]
    (path := tmp_path / f"b{escape}.csv").write_text("a;b\n1;2\n3\n")
    with pytest.warns(UserWarning) as warned:
        Dataset.from_csv(str(path))
    (path := tmp_path / f"c{escape}.json").write_text(json.dumps({"a": 1})[:-1])
    with pytest.raises(ValueError) as bad_file:
        Dataset.from_json(str(path))
    shown = [bad_cell.value, warned[0].message, caplog.messages[0], bad_file.value]
    for text in map(str, [*shown, repr(DatasetDict({escape: NUMBERS}))]):
        assert "\\x1b[2J" in text and "\x1b" not in text
