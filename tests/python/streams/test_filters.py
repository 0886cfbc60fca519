"""A stream's `filter` converts only the columns that it reads, and gives the rows of `datasets`."""

import json

import corpus
import pytest
from datasets.formatting.formatting import PythonArrowExtractor

from hfbridge.streams.tables import StreamTables


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    return corpus.stream(tmp_path_factory.mktemp("filters"), sizes=[20, 9])


def rows(stream):
    return [row for table in StreamTables(stream.hf).tables() for row in table.to_pylist()]


FILTERS = {
    "a number": {"function": lambda row: row["x"] % 3},
    "a list": {"function": lambda row: row.get("ids")[2:]},
    "nothing": {"function": lambda row: False},
    "by index": {"function": lambda x, at: x + at < 30, "input_columns": "x", "with_indices": True},
    "a setting": {"function": lambda row, most: row["x"] < most, "fn_kwargs": {"most": 7}},
    "unpacked": {"function": lambda row: "[3, 3" not in "{x} {ids}".format(**row)},
    "compared": {"function": lambda row: row != {"x": 1, "ids": [1, 1]}},
    "as text": {"function": lambda row: "2" in repr(row) or "3" in json.dumps(row)},
    "writing": {"function": lambda row: row.update(x=-row["x"]) or row["x"] % 2},
    "appending": {"function": lambda row: row["ids"].append(0) or row["x"] % 2},
}


@pytest.mark.parametrize("name", FILTERS)
def test_it_gives_the_rows_of_datasets(stream, name):
    once = stream.filter(**FILTERS[name])
    for each in (once, once.filter(lambda row: row["x"] != 5).select_columns("ids")):
        assert rows(each) == list(each.hf)


def test_a_column_that_is_not_read_stays_in_arrow(stream, monkeypatch):
    converted = set()
    for name in ("extract_batch", "extract_column"):

        def noting(self, table, extract=getattr(PythonArrowExtractor, name)):  # noqa: B008
            converted.update(table.column_names)
            return extract(self, table)

        monkeypatch.setattr(PythonArrowExtractor, name, noting)
    chosen = stream.filter(lambda row: row["x"] < 3).filter(lambda row: row["x"])
    assert [row["ids"] for row in rows(chosen.pack({"ids": 0}, 5))] == [[1, 1, 2, 2, 2]]
    assert converted == {"x"}
