import csv
import io
import random

import datasets
import pytest
from datasets import ClassLabel, Features, Value
from local_files import same

from hfbridge.local.csv import segments


def column(cells, sep=","):
    return f"x{sep}other\n" + "".join(f"{cell}{sep}a\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["NA", "None", "007"], ["NA", "None", "007"]),
        (["NA", "null"], [None, None]),
        (["NA", "DE", ""], ["NA", "DE", None]),
        (["1", "", "NA", " 3 "], [1, None, None, 3]),
        (["9007199254740993", ""], [9007199254740993, None]),
        (["18446744073709551615", "1"], [18446744073709551615, 1]),
        (["-9223372036854775808", "+1"], [-(2**63), 1]),
        (["0", "0.5", "1e3", "-inf", "NaN", "5."], [0.0, 0.5, 1000.0, -float("inf"), None, 5.0]),
        (["0.30000000000000004", "1e-320", "1e300"], [0.1 + 0.2, 1e-320, 1e300]),
        (["+4930123456", "+4940123456"], ["+4930123456", "+4940123456"]),
        (["0x1F", "0x20"], ["0x1F", "0x20"]),
        (["12e999", "34e999"], ["12e999", "34e999"]),
        (["true", "FALSE", ""], [True, False, None]),
    ],
)
def test_types(files, cells, expected):
    same(files.columns(column(cells))["x"], expected)
    assert files.warnings == []


@pytest.mark.parametrize(
    ("cells", "sep", "advice", "arguments", "settled"),
    [
        (["1", "?", "3"], ",", "na_values=['?']", {"na_values": ["?"]}, [1, None, 3]),
        (["7", "1,234"], ";", "thousands=','", {"thousands": ","}, [7, 1234]),
        (["7", "1,234"], ";", "decimal=','", {"decimal": ","}, [7.0, 1.234]),
        (["7", '"4,5"'], ",", "decimal=','", {"decimal": ","}, [7.0, 4.5]),
        (["7", "1 234"], ",", "thousands=' '", {"thousands": " "}, [7, 1234]),
        (["7", "$5"], ",", "converters=", {"converters": {"x": lambda s: int(s[-1])}}, [7, 5]),
        (["7", "1" * 25], ",", "features=", {"converters": {0: len}}, [1, 25]),
        (["0.5", "9007199254740993"], ",", "features=", {"nrows": 1}, [0.5]),
    ],
)
def test_a_doubt_names_the_line_and_what_settles_it(files, cells, sep, advice, arguments, settled):
    assert files.columns(column(cells, sep))["x"] == [cell.strip('"') for cell in cells]
    assert files.warned("line 3", "column 'x'", advice)
    same(files.columns(column(cells, sep), **arguments)["x"], settled)
    assert files.warnings == []


def test_the_decimal_mark_is_the_whole_tables(files):
    content = "a;b;c;d;e\n4,5;1,234;1.234,5;1.234;31.01.2024\n"
    expected = {"a": [4.5], "b": [1.234], "c": [1234.5], "d": ["1.234"], "e": ["31.01.2024"]}
    same(files.columns(content), expected)
    assert files.warned("'d'", "thousands='.'")
    same(files.columns(content, decimal=",", thousands="."), expected | {"d": [1234]})


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        ("1", "1.5", [1.0, 1.5]),
        ("1", "007", ["1", "007"]),
        ("1", "0x1F", ["1", "0x1F"]),
        ("0.5", "+4930123456", ["0.5", "+4930123456"]),
        ("0.5", "nan", [0.5, None]),
        ("0.5", "9007199254740993", ["0.5", "9007199254740993"]),
        ("1.50", "x", ["1.50", "x"]),
        ("", "2", [None, 2]),
        ("NA", "2", [None, 2]),
        ("true", "2", ["true", "2"]),
        ("1", "4,5", [1.0, 4.5]),
        ("4,5", "1.234", ["4,5", "1.234"]),
        ("1", str(2**63), [1, 2**63]),
        ("-1", str(2**63), ["-1", str(2**63)]),
    ],
)
@pytest.mark.slow
def test_a_late_change_widens_the_column(files, small_blocks, early, late, expected):
    values = files.columns(column([early] * 4000 + [late], ";"))["x"]
    same(values, expected[:1] * 4000 + expected[1:])


@pytest.mark.parametrize("count", [10_000, 200_000])
@pytest.mark.slow
def test_many_integers_and_then_a_float(files, count):
    assert files.columns(column([*range(count), 1.5]))["x"] == [*range(count), 1.5]


def test_a_stream_widens_as_far_as_it_has_looked(files, small_blocks, monkeypatch):
    content = column(["1"] * 10_000 + ["1.5"])
    assert files.load(content, streaming=True).features["x"] == Value("float64")
    monkeypatch.setattr("hfbridge.local.builder.STREAM_SCAN", 100)
    with pytest.raises(ValueError, match=r"line 10002: column 'x' is int64.*'1.5'.*features="):
        list(files.load(content, streaming=True).hf.iter(5000))


@pytest.mark.parametrize(
    ("content", "arguments", "expected"),
    [
        ("a;b\n1;2\n", {"sep": ","}, {"a;b": ["1;2"]}),
        ("a:b\n01:2\n", {"delimiter": ":"}, {"a": ["01"], "b": [2]}),
        ("a;b\n1;4,5\n", {"decimal": "."}, {"a": [1], "b": ["4,5"]}),
        ("a\ncafé\n", {"encoding": "latin-1"}, {"a": ["cafÃ©"]}),
        (b"a\nx\xff\n", {"encoding_errors": "replace"}, {"a": ["x\ufffd"]}),
        ("T,\na,b\n", {"skiprows": 0}, {"T": ["a"], "Unnamed: 1": ["b"]}),
        ("x\ny\na;b\n1;2\n", {"skiprows": 2}, {"a": [1], "b": [2]}),
        ("x,y\na,b\n1,2\n", {"header": 1}, {"a": [1], "b": [2]}),
        ("x,y\n1,2\n", {"header": 0, "names": ["a", "b"]}, {"a": [1], "b": [2]}),
        ("a\n1\n2\n3\n", {"skiprows": lambda row: row == 2}, {"a": [1, 3]}),
        ("a, b\n1, x\n", {"skipinitialspace": False}, {"a": [1], "b": [" x"]}),
        ("a\nNA\nx\n", {"keep_default_na": True}, {"a": [None, "x"]}),
        ("a,b\n,1\nx,2\n", {"keep_default_na": False}, {"a": ["", "x"], "b": [1, 2]}),
        ("a,b\n9,9\n1,1\n", {"na_values": {"a": [9]}}, {"a": [None, 1], "b": [9, 1]}),
        ("a\n-9.0\n0.5\n", {"na_values": [-9]}, {"a": [None, 0.5]}),
        ("a\ny\nn\n", {"true_values": ["y"], "false_values": ["n"]}, {"a": [True, False]}),
        ("a,b\n1,2\n,\n", {"skip_blank_lines": False}, {"a": [1, None], "b": [2, None]}),
        ("a,b,c\n1,2,03\n", {"usecols": ["c", "a"]}, {"a": [1], "c": ["03"]}),
        ("a,b\n1,2\n3,4,5\n", {"on_bad_lines": "skip"}, {"a": [1], "b": [2]}),
        ("a;b\n01;2%x\n%y\n", {"comment": "%"}, {"a": ["01"], "b": [2]}),
        ("a  b\n01 2\n", {"sep": r"\s+"}, {"a": ["01"], "b": [2]}),
        ("a::b\n01::2\n", {"sep": "::"}, {"a": ["01"], "b": [2]}),
        ("a,b\n1,02\n", {"index_col": 0}, {"b": ["02"], "a": [1]}),
        ('"a","b"\n"x",2\n', {"quoting": csv.QUOTE_NONNUMERIC}, {"a": ["x"], "b": [2.0]}),
    ],
)
def test_an_argument_wins(files, content, arguments, expected):
    same(files.columns(content, **arguments), expected)


def test_declared_features(files):
    types = {"n": Value("int8"), "s": Value("string"), "f": Value("float32"), "b": Value("bool")}
    features = Features(types | {"y": ClassLabel(names=["neg", "pos"]), "d": Value("date32")})
    content = "s;n;f;b;y;d\nNA;007;0,5;1;pos;2024-03-05\n1.50;;2;0;neg;\n"
    ds = files.load(content, features=features)
    assert ds.features == features
    columns = ds.hf.with_format(None)[:]
    assert [str(day) for day in columns.pop("d")] == ["2024-03-05", "None"]
    expected = {"n": [7, None], "s": ["NA", "1.50"], "f": [0.5, 2.0], "b": [True, False]}
    same(columns, expected | {"y": [1, 0]})
    for wrong, name in [("300;2;0;neg", "n"), ("1.5;2;0;neg", "n"), ("1;2;0;meh", "y")]:
        with pytest.raises(ValueError, match=f"data.csv, line 4: .* in column '{name}'"):
            files.load(f"{content}x;{wrong};\n", features=features)
    with pytest.raises(ValueError, match=r"data\.csv has no column 'n'"):
        files.load("a,b\n1,2\n", features=features)


def test_a_clean_file_loads_as_with_datasets(files):
    content = 'n,f,s,b,e\n1,0.5,"a,""b""",True,\n-2,1e3,é,False,\n'
    plain = datasets.load_dataset("csv", data_files=files.write(content), split="train")
    ours = files.load(content)
    assert ours.features == plain.features
    same(ours.hf.to_dict(), plain.to_dict())


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.slow
def test_what_the_csv_module_writes_reads_back(files, small_blocks, seed):
    rng = random.Random(seed)
    pieces = ["a", "NA", "é", "語", " ", ",", ";", "\t", '"', "\n", "\r\n", "'", "07", "#"]

    def cell(make):
        return None if rng.random() < 0.1 else make()

    rows = [
        (
            row,
            cell(lambda: "w" + "".join(rng.choices(pieces, k=rng.randrange(30)))),
            cell(lambda: rng.uniform(-1, 1) * 10.0 ** rng.randrange(-30, 30)),
            cell(lambda: rng.randrange(-(2**63), 2**63)),
        )
        for row in range(1500)
    ]
    text, names = io.StringIO(), ["row", "text", "float", "int"]
    dialect = {"delimiter": ",;\t"[seed % 3], "lineterminator": ["\n", "\r\n"][seed % 2]}
    csv.writer(text, quoting=seed // 3, **dialect).writerows([names, *rows])
    columns = files.columns(text.getvalue().encode(rng.choice(["utf-8", "utf-8", "utf-16"])))
    assert columns == dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
    assert files.warnings == []


def test_a_column_of_nothing_but_gap_words_is_null(files):
    content = "a,b,c\n1.5,NA,null\nNA,NA,\n"
    assert files.columns(content) == {"a": [1.5, None], "b": [None, None], "c": [None, None]}
    assert files.columns(content, keep_default_na=False)["b"] == ["NA", "NA"]


def test_gap_words_are_text_again_if_text_follows(files, small_blocks):
    assert files.columns("n,s\n" + "1,NA\n" * 40 + "2,US\n")["s"] == ["NA"] * 40 + ["US"]


def test_an_unclosed_quote_leaves_the_later_segments_to_arrow(files, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_BYTES", 1 << 14)
    careful, split = [], segments._Splitter._carefully
    monkeypatch.setattr(
        segments._Splitter, "_carefully", lambda *a: careful.append(block := split(*a)) or block
    )
    columns = files.columns('a,b\n1,"oops\n' + "2,text\n" * 20_000)
    assert columns == {"a": [1] + [2] * 20_000, "b": ['"oops'] + ["text"] * 20_000}
    assert 0 < max(len(segment.cells) for segment in careful) < 3000 and len(careful) <= 2
