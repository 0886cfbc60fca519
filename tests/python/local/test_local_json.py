import datetime
import json
import random

import datasets
import pandas
import pytest
from datasets import ClassLabel, Features, List, Value
from local_files import same

ROWS = [
    {"n": 2**53 + 1, "f": 0.1 + 0.2, "day": "2024-03-05", "m": {"v": [1e-12], "s": "très"}},
    {"n": None, "f": 1.2345678901234567e-9, "day": "2024-03-05T10:00:00+02:00", "m": None},
]


def lines(rows, end="\n"):
    return "".join(json.dumps(row, ensure_ascii=False) + end for row in rows)


def rows_of(files, content, name="data.jsonl", **kwargs):
    return list(files.load(content, name, **kwargs).with_format(None))


FORMS = {
    "lines": lines(ROWS),
    "crlf": lines(ROWS, "\r\n\r\n"),
    "cr": lines(ROWS, "\r"),
    "commas": lines(ROWS, ",\n"),
    "array": json.dumps(ROWS),
    "indented": "\n" + json.dumps(ROWS, indent=2),
    "indented-objects": "".join(json.dumps(row, indent=2) for row in ROWS),
    "wrapped": json.dumps({"data": ROWS}),
    "byte-order-mark": lines(ROWS).encode("utf-8-sig"),
    "utf-16": json.dumps(ROWS).encode("utf-16"),
    "cp1252": lines(ROWS).encode("cp1252"),
}


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_every_digit_and_string_is_kept(files, form, streaming):
    same(rows_of(files, FORMS[form], "data.json", streaming=streaming), ROWS)
    assert files.warnings == []


def test_field(files):
    content = json.dumps({"version": 1, "data": ROWS, "columns": {"a": [1, 2], "b": ["x", "y"]}})
    same(rows_of(files, content, "data.json", field="data"), ROWS)
    assert files.columns(content, "data.json", field="columns") == {"a": [1, 2], "b": ["x", "y"]}
    assert len(files.load(content, "data.json")) == 1
    assert files.warned("data.json", "field='data'")
    assert rows_of(files, '{"data": [{"a": 1}]}', "data.json", field=None) == [{"data": [{"a": 1}]}]
    with pytest.raises(ValueError, match=r"no field='rows'.*'data'"):
        files.load(content, "data.json", field="rows")


def test_an_array_of_strings(files):
    assert files.columns('["a", "b"]', "data.json") == {"text": ["a", "b"]}


@pytest.mark.parametrize("write", [lines, json.dumps])
def test_declared_features(files, write):
    features = Features(
        day=Value("string"), code=Value("string"), at=Value("timestamp[s]"), v=List(Value("int8")),
        y=ClassLabel(names=["neg", "pos"]), absent=Value("float64"),
    )  # fmt: skip
    row = {"day": "2024-03-05", "code": 7, "at": "2024-03-05 10:00:00", "v": [1], "y": "pos"}
    stored = {"code": "7", "at": datetime.datetime(2024, 3, 5, 10), "y": 1, "absent": None}
    assert rows_of(files, write([row, row]), features=features) == [row | stored] * 2
    for wrong in ({"v": [1.5]}, {"v": [300]}, {"y": "meh"}, {"more": 1}):
        with pytest.raises(ValueError, match=rf"data.jsonl, line \d: .*field '{min(wrong)}'"):
            files.load(write([row, row | wrong]), "data.jsonl", features=features)


def test_declared_strings_are_not_rewritten(files):
    rows = [{"day": "2024-03-05"}, {"day": "2024-03-05T10:00:00Z"}]
    assert rows_of(files, lines(rows), features=Features(day=Value("string"))) == rows


@pytest.mark.parametrize("write", [lines, json.dumps])
@pytest.mark.parametrize(
    ("early", "late", "first"),
    [
        ({"a": 1}, {"a": 2, "b": "x"}, {"a": 1, "b": None}),
        ({"a": 1}, {"a": 1.5}, {"a": 1.0}),
        ({"a": None}, {"a": [1]}, {"a": None}),
        ({"a": []}, {"a": [{"b": 1}]}, {"a": []}),
        ({"a": {"b": 0.1}}, {"a": {"b": 0.2, "c": 1}}, {"a": {"b": 0.1}}),
        ({"a": 1}, {"a": 2**64 - 1}, {"a": 1}),
    ],
)
def test_a_late_change_widens(files, small_blocks, write, early, late, first):
    same(rows_of(files, write([early] * 30 + [late])), [first] * 30 + [late])


def test_a_field_that_first_appears_after_megabytes(files):
    ds = files.load(lines([{"a": "x" * 1000}] * 11_000 + [{"a": "", "b": 1}]), "data.jsonl")
    assert ds.hf.to_dict()["b"] == [None] * 11_000 + [1]


def test_an_integer_is_not_rounded_among_floats(files, small_blocks):
    columns = files.columns(lines([{"a": 0.5}] * 30 + [{"a": 2**53 + 1}]), "data.jsonl")
    assert columns["a"] == ["0.5"] * 30 + [str(2**53 + 1)]
    assert files.warned("line 31", "'a'")


def test_mixed_types_are_kept_and_named(files):
    rows = [{"a": 1, "f": 0.1 + 0.2}, {"a": "2", "f": 1e-12}, {"a": [3], "f": 0.5}]
    columns = files.columns(lines(rows), "data.jsonl")
    assert columns["a"] == [1, "2", [3]]
    assert columns["f"] == [0.1 + 0.2, 1e-12, 0.5]
    assert files.warned("line 2", "field 'a'")


def test_objects_with_differing_keys_come_back_as_written(files):
    rows = [{"chat": [{"role": "user"}, {"role": "bot", "calls": ["f"]}]}, {"chat": []}]
    assert rows_of(files, lines(rows)) == rows


def test_a_stream_names_a_field_that_comes_too_late(files, small_blocks, monkeypatch):
    monkeypatch.setattr("hfbridge.local.builder.STREAM_SCAN", 10)
    with pytest.raises(ValueError, match=r"line 31: field 'b'.*features="):
        rows_of(files, lines([{"a": 1}] * 30 + [{"b": 1}]), streaming=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": 2,}\n{"a": 3}\n', "line 2 is not valid JSON"),
        ('{"a": 1}\n\n{"a": "cut', "line 3 is not valid JSON"),
        ('{"a": 1}\nnull\n', "line 2: a row must be a JSON object"),
        ('[\n{"a": 1},\n{"a": 2}\n', "line 1: the array that starts here is not closed"),
        ('{"a": "x"}\n{"a": "\\ud800"}\n', "line 2: .* field 'a'"),
        ("", "has no rows"),
        ("[]", "has no rows"),
        ("{}\n{}\n", "has no columns"),
    ],
)
def test_an_error_names_the_file_and_line(files, content, message):
    with pytest.raises(ValueError, match=f"data.jsonl,? {message}"):
        files.load(content, "data.jsonl")


@pytest.mark.parametrize("indent", [None, 1])
def test_values_cut_by_the_end_of_a_block(files, small_blocks, indent):
    rng = random.Random(0)
    numbers = [rng.uniform(-1, 1) * 10.0 ** rng.randrange(-20, 15) for _ in range(200)]
    rows = [{"f": f, "s": '語"\\é\n' * rng.randrange(20), "b": f > 0} for f in numbers]
    same(rows_of(files, json.dumps(rows, indent=indent, ensure_ascii=bool(indent))), rows)
    assert files.columns(json.dumps(numbers, indent=indent), "data.json") == {"text": numbers}


@pytest.mark.parametrize("streaming", [False, True])
def test_a_chat_with_floats_reads_back_as_written(files, streaming):
    rng = random.Random(0)
    floats = [rng.uniform(-1, 1) * 10.0 ** rng.randrange(-30, 15) for _ in range(50)]
    rows = [{"chat": [{"text": "go"}, {"calls": [{"to": x}]}]} for x in floats]
    ds = files.load(lines(rows), "data.jsonl", streaming=streaming)
    cut = ds.map(lambda row: {"chat": row["chat"][1:]}, features=ds.features)
    wanted = ds.filter(lambda row: row["chat"][1]["calls"][0]["to"] == floats[7])
    for format in ("numpy", "torch", None):
        same([dict(row) for row in ds.with_format(format)], rows)
        same([row["chat"] for row in cut.with_format(format)], [row["chat"][1:] for row in rows])
    same(list(ds.with_transform(dict)), rows)
    same(list(wanted), rows[7:8])
    assert datasets.utils.json.pd is pandas and files.warnings == []
