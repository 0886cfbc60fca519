"""One table, saved in the ways that people and spreadsheets save it."""

import csv
import gzip
import re
import subprocess
import sys

import pytest
from local_files import same

CLEAN = """id,text,score,zip,date,label
1,good value for the price,4.5,01234,2024-03-05,pos
2,"slow, but it works",2.25,90210,2024-11-20,neg
3,arrived broken,1.5,00501,2023-01-13,neg
4,would buy again,4.75,30301,2022-07-28,pos
"""
TABLE = {
    "id": [1, 2, 3, 4],
    "text": ["good value for the price", "slow, but it works", "arrived broken", "would buy again"],
    "score": [4.5, 2.25, 1.5, 4.75],
    "zip": ["01234", "90210", "00501", "30301"],
    "date": ["2024-03-05", "2024-11-20", "2023-01-13", "2022-07-28"],
    "label": ["pos", "neg", "neg", "pos"],
}
HEADER, BODY = CLEAN.split("\n", 1)


def separated(sep):
    return re.sub(",(?! )", sep, CLEAN).replace('"', "")


def quoted(quote):
    rows = (line.split("|") for line in separated("|").splitlines())
    return "".join(",".join(quote + cell + quote for cell in row) + "\n" for row in rows)


FORMS = {
    "clean": (CLEAN, None),
    "crlf": (CLEAN.replace("\n", "\r\n"), None),
    "cr": (CLEAN.replace("\n", "\r"), None),
    "no-final-newline": (CLEAN.rstrip(), None),
    "blank-lines": (CLEAN.replace("pos\n", "pos\n\n  \n"), None),
    "byte-order-mark": (CLEAN.encode("utf-8-sig"), None),
    "quote-all": (quoted('"'), None),
    "header-spaces": (HEADER.replace(",", " ,") + "\n" + BODY, None),
    "single-quotes": (quoted("'"), "quotechar="),
    "semicolons": (separated(";"), "sep=';'"),
    "tabs": (separated("\t"), r"sep='\t'"),
    "bars": (separated("|"), "sep='|'"),
    "decimal-comma": (separated(";").replace(".", ","), "sep=';', decimal=','"),
    "title-rows": ("Sales report,,,,,\n,,,,,\n" + CLEAN, "skiprows=2"),
    "bare-title": ("Sales, by region\n\n" + separated(";"), "sep=';', skiprows=2"),
    "metadata-rows": ("# Exported: 2020-12-09\n# Source: shop\n" + CLEAN, "skiprows=2"),
    "export-details": ("By:,Ann,Lee,sales\n" + CLEAN, "skiprows=1"),
    "two-row-header": ("Review,,,Order,,\n" + CLEAN, "skiprows=1"),
    "sep-line": ("sep=,\n" + CLEAN, "skiprows=1"),
    "sep-line-semicolon": ("sep=;\n" + separated(";"), "sep=';'"),
    "code-fence": (f"```csv\n{CLEAN}```\n", "skiprows=1"),
    "trailing-separator": (CLEAN.replace("\n", ",\n"), "trailing separator"),
    "trailing-separator-in-rows": (HEADER + "\n" + BODY.replace("\n", ",\n"), None),
    "separator-rows": (CLEAN + ",,,,,\n,,,,,\n", "empty rows (from line 6"),
    "space-after-separator": (re.sub(',(?![ "])', ", ", CLEAN), "skipinitialspace=True"),
    "space-before-quote": (re.sub(",(?! )", ", ", CLEAN), "skipinitialspace=True"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.slow
def test_reads_as_the_clean_file_and_says_what_it_found(files, form):
    content, finding = FORMS[form]
    same(files.columns(content), TABLE)
    assert files.warnings == []
    assert len(files.notes) == (finding is not None)
    assert all(finding in line and "data.csv" in line for line in files.notes)


@pytest.mark.parametrize("form", ["decimal-comma", "title-rows", "trailing-separator"])
def test_streams_the_same(files, form):
    rows = list(files.load(FORMS[form][0], streaming=True).hf.with_format(None))
    same({name: [row[name] for row in rows] for name in rows[0]}, TABLE)
    assert len(files.notes) == 1


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "très bon café"),
        ("cp1252", "Größe “XL” für 5 €"),
        ("utf-16", "très bon café"),
        ("utf-16-le", "très bon café"),
        ("utf-16-be", "très bon café"),
        ("utf-32", "très bon café"),
        ("cp1251", "Отличное качество за эту цену"),
        ("cp1250", "Świetna jakość za tę cenę i szybka wysyłka"),
        ("cp932", "とても良い商品でした。また買いたいです"),
        ("gb18030", "这个产品的质量非常好我们下次还会再买"),
        ("cp949", "가격에 비해 품질이 아주 좋습니다"),
    ],
)
@pytest.mark.slow
def test_encodings(files, encoding, text):
    columns = files.columns(CLEAN.replace("good value", text).encode(encoding))
    same(columns, TABLE | {"text": [f"{text} for the price", *TABLE["text"][1:]]})
    assert "encoding=" in files.notes[0]


def test_an_encoding_that_shows_only_late(files):
    content = "id,text\n" + "1,plain\n" * 20_000 + "2,café\n"
    assert files.columns(content.encode("cp1252"))["text"] == ["plain"] * 20_000 + ["café"]
    assert "line 20002" in files.notes[0]


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.slow
def test_a_first_accent_after_megabytes(files, encoding, streaming):
    content = "id,text\n" + f"1,{'plain ' * 100}\n" * 5000 + "2,très bon\n"
    *_, last = files.load(content.encode(encoding), streaming=streaming).hf
    assert last == {"id": 2, "text": "très bon"}
    assert ["line 5002 then reads 'très'" in note for note in files.notes] == [True] * (
        encoding == "cp1252"
    )


@pytest.mark.parametrize(
    "start", ["<meta charset=cp1251>", "\x1b$B~{+AGE-", "a\0b", "\1\2\3", "ID3", "PAR1", "OTTO"]
)
@pytest.mark.parametrize("between", [0, 30_000])
@pytest.mark.slow
def test_utf8_is_never_taken_for_another_encoding(files, start, between):
    cells = [start, *["plain"] * between, "é", "Ã©", "語"]
    assert files.columns("\n".join(cells), names=["x"], sep=",") == {"x": cells}
    assert files.notes == []


@pytest.mark.parametrize("shift", range(3))
def test_a_character_that_is_cut_by_the_end_of_the_sample(files, shift):
    text = "x" * shift + "語" * 100_000
    assert files.columns(f"text\n{text}\n") == {"text": [text]}


def test_a_byte_that_does_not_fit_is_named(files):
    content = "id,text\n1,café\n".encode() + b"1,plain\n" * 20_000 + "1,café\n".encode("cp1252")
    with pytest.raises(ValueError, match=r"data.csv, line 20003 is not valid utf-8.*encoding="):
        files.load(content)
    assert files.columns(content, encoding_errors="replace")["text"][::20_001] == [
        "café",
        "caf\ufffd",
    ]


def test_the_note_shows_what_a_guess_makes_of_mixed_encodings(files):
    first, _ = files.columns("text\ncafé\n".encode() + "café\n".encode("cp1252"))["text"]
    assert f"line 2 then reads {first!r}" in files.notes[0]


@pytest.mark.slow
def test_the_limit_of_the_csv_module_is_left_alone():
    code = "import csv, hfbridge.local.load; print(csv.field_size_limit())"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"131072\n"


def test_a_compressed_file(files):
    same(files.columns(gzip.compress(separated(";").encode("utf-16")), "data.csv.gz"), TABLE)


def test_a_total_row_is_named(files):
    content = CLEAN + "Total,,13.00,,,\n"
    assert files.columns(content)["id"] == ["1", "2", "3", "4", "Total"]
    assert files.warned("line 6", "column 'id'", "skipfooter=1")
    same(files.columns(content, skipfooter=1), TABLE)
    assert files.warnings == []


def test_a_total_row_that_changes_no_type_is_named(files):
    files.load("name,sold\nAnn,2\nBob,3\nTotal,5\n")
    assert files.warned("line 4", "skipfooter=1")


def test_a_units_row_is_named(files):
    content = f"{HEADER}\n,,-,,,\n{BODY}"
    files.load(content)
    assert files.warned("line 2", "column 'score'", "skiprows=[1]")
    same(files.columns(content, skiprows=[1]), TABLE)


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("content", ["", HEADER, HEADER + "\n", HEADER + "\n,,,,,\n", "\n\n"])
def test_no_rows(files, content, streaming):
    with pytest.raises(ValueError, match=r"data\.csv has no rows"):
        files.load(content, streaming=streaming)


def test_a_missing_header_is_named(files):
    files.load(BODY)
    assert files.warned("line 1", "header=None")
    same(files.columns(BODY, column_names=list(TABLE)), TABLE)
    same(list(files.columns(BODY, header=None).values()), list(TABLE.values()))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("land,2019,2020\nx,1,2\n", {"land": ["x"], "2019": [1], "2020": [2]}),
        (",a\n0,5\n", {"Unnamed: 0": [0], "a": [5]}),
        ("#id,n\n1,2\n", {"#id": [1], "n": [2]}),
        ("a,a,b\n1,2,3\n", {"a": [1], "a.1": [2], "b": [3]}),
        ("text\na; b\nc; d\n", {"text": ["a; b", "c; d"]}),
        ('n\n1\n""\n3\n', {"n": [1, None, 3]}),
        ("tags,n\na|b|c,1\nd|e|f,2\n", {"tags": ["a|b|c", "d|e|f"], "n": [1, 2]}),
        ("a,b,,\nx,y,,\nz,w,v,\n", {"a": ["x", "z"], "b": ["y", "w"], "Unnamed: 2": [None, "v"]}),
        ("a,b,c\n1, x,y\n2, z,w\n", {"a": [1, 2], "b": [" x", " z"], "c": ["y", "w"]}),
    ],
)
def test_nothing_is_seen_that_is_not_there(files, content, expected):
    same(files.columns(content), expected)
    assert files.warnings == []


@pytest.mark.parametrize("content", ["a,b\n1,4,5\n2,2,25\n", "text\nhello, you\nwell, then\n"])
def test_rows_wider_than_the_header_are_an_error(files, content):
    with pytest.raises(ValueError, match=r"data.csv, line 2: has \d cells.*sep="):
        files.load(content)


def test_a_title_above_two_columns_of_text(files):
    assert files.columns("Report,\ntext,label\nhello,pos\n") == {
        "text": ["hello"],
        "label": ["pos"],
    }


def test_spaces_as_separators_are_named(files):
    files.load("x y\n1 2\n3 4\n")
    assert files.warned("one column", "sep=")


def test_a_short_row_is_named(files):
    same(files.columns('a,b\n"x\ny",2\nz\n'), {"a": ["x\ny", "z"], "b": [2, None]})
    assert files.warned("line 4", "'b'")


def test_a_stray_quote_swallows_no_rows(files):
    content = 'n\ttext\n1\t"Hello" she said\n2\t"unclosed\n3\tplain\n4\t"again\n5\ta 5" nail\n'
    expected = ['"Hello" she said', '"unclosed', "plain", '"again', 'a 5" nail']
    assert files.columns(content, "data.tsv", quoting=3)["text"] == expected
    assert files.columns(content.replace('5"', "5"), "data.tsv")["text"][:4] == expected[:4]
    assert files.warned("line 2", "quoting=3")


def test_blank_lines_in_one_column_are_mentioned(files):
    assert files.columns("n\n1\n\n3\n") == {"n": [1, 3]}
    assert "line 3" in files.notes[0]
    assert files.columns("n\n1\n\n3\n", skip_blank_lines=False) == {"n": [1, None, 3]}


def test_a_cell_longer_than_the_sample(files):
    text = "one, two, three, four, 5\n" * 30_000
    assert files.columns(f'text,n\n"{text}",1\nx,2\n') == {"text": [text, "x"], "n": [1, 2]}
    assert files.warnings == files.notes == []


def test_a_long_cell_that_arrow_does_not_split(files):
    text = "one, two\n" * 30_000
    assert files.columns(f'n, text\n1, "{text}"\n', skipinitialspace=True)["text"] == [text]
    assert csv.field_size_limit() < len(text)


def test_backslash_escapes(files):
    assert files.columns('n,text\n1,"say \\"hi\\", ok"\n')["text"] == ['say "hi", ok']


def test_a_workbook_is_not_read_as_text(files):
    with pytest.raises(ValueError, match=r"data.xlsx is not a text file.*workbook"):
        files.load(b"PK\x03\x04" + bytes(40), "data.xlsx")
