import base64
import io
import re
from xml.etree import ElementTree

import datasets
import media
import numpy as np
import pytest
from cases import CASES
from datasets import Audio, ClassLabel, Features, List, Value
from PIL import Image

from hfbridge import Dataset, DatasetDict, IterableDataset, IterableDatasetDict
from hfbridge.display.notebook import to_html

MARKUP = '<script a="&">'


def page(wrapper):
    """A strict parser, so any text that is not escaped fails."""
    html = re.sub(r"(<img [^>]*)>", r"\1/>", to_html(wrapper))
    return ElementTree.fromstring(html.replace("<br>", " "))


def text(element):
    return "".join(element.itertext())


def rows(wrapper):
    return [[text(cell) for cell in row] for row in page(wrapper).iter("tr")]


def cells(hf):
    return [row[1] for row in rows(Dataset(hf))[1:]]


def pictures(wrapper):
    sources = (image.get("src").split(",")[1] for image in page(wrapper).iter("img"))
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(s)))) for s in sources]


def refuse(*_):
    raise AssertionError("showing a dataset must not run this")


def test_the_first_rows_follow_the_row_mapping():
    ds = Dataset({"n": list(range(9)), "s": list("abcdefghi")}).select([8, 0, 3, 3, 1, 2])
    assert rows(ds) == [
        ["", "n int64", "s string"],
        *(["0", "8", "i"], ["1", "0", "a"], ["2", "3", "d"], ["3", "3", "d"], ["4", "1", "b"]),
    ]
    assert "6 rows, 2 columns" in text(page(ds))
    assert ds._repr_html_() == to_html(ds)


def test_formats_and_transforms_change_nothing():
    ds = Dataset(media.files([media.encode(media.pixels(4, 6, 3))])).add_column("n", [1])
    for other in (
        ds.with_format("pandas", columns=["n"]),
        ds.with_transform(refuse),
        ds.with_batch_transform(refuse),
        ds.with_images("x", mode="L", size=(2, 2)),
    ):
        assert to_html(other) == to_html(ds)


def test_thumbnails_hold_the_pixels():
    pixels = media.pixels(4, 6, 3)
    (picture,) = pictures(Dataset(media.files([media.encode(pixels)])))
    assert np.array_equal(picture, pixels.repeat(14, 0).repeat(14, 1))


def test_every_kind_of_column_shows():
    for name, case in CASES.items():
        shown = cells(case.build())
        assert not any("cannot be decoded" in cell for cell in shown), name
        nulls = [value is None for value in case.expected[:5]]
        assert [cell == "null" for cell in shown] == nulls, name


@pytest.mark.parametrize(
    ("feature", "value", "expected"),
    [
        (ClassLabel(names=["cat", "dog"]), 1, "dog (1)"),
        (ClassLabel(names=["cat"]), -1, "unlabelled (-1)"),
        (ClassLabel(names=["cat"]), 7, "no such class (7)"),
        (List(ClassLabel(names=["cat", "dog"])), [1, None], "[dog (1), null]"),
        (Value("float32"), 0.1, "0.1"),
        (Value("string"), "a" * 5000, "a" * 119 + "…"),
        (Value("binary"), b"a" * 5000, "b'aaaaaaaaaaaaaaaa'… 5,000 bytes"),
        (List(Value("int32")), list(range(5000)), "[0, 1, 2, 3, 4, 5, … 4,994 more]"),
        ({"a": Value("string"), "b": Value("bool")}, {"a": "x", "b": None}, '{a: "x", b: null}'),
        (datasets.Video(), {"bytes": b"abc", "path": "clip.mp4"}, "clip.mp4"),
        (
            datasets.Image(),
            {"bytes": None, "path": "elsewhere://a.png"},
            "not fetched: elsewhere://a.png",
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_cells(feature, value, expected):
    assert cells(media.column(feature, [value])) == [expected]


def test_audio_shows_its_length():
    pytest.importorskip("soundfile")
    good, bad = cells(media.files([media.wav(np.zeros((2, 4000)), 8000), b"junk"], Audio()))
    assert good == "♪ 0.50 s, 8,000 Hz, 2 channels"
    assert bad.startswith("cannot be decoded")


def test_bad_images_leave_the_others(tmp_path):
    png = media.encode(media.pixels(40, 40))
    gone = {"bytes": None, "path": str(tmp_path / "gone.png")}
    hf = media.files([b"junk", png[:200], gone, png])
    assert [cell.startswith("cannot be decoded") for cell in cells(hf)] == [True] * 3 + [False]
    assert len(pictures(Dataset(hf))) == 1


def test_all_text_is_escaped():
    features = {
        MARKUP: Value("string"),
        "label": ClassLabel(names=[MARKUP]),
        "struct": {MARKUP: List(Value("string"))},
        "image": datasets.Image(),
    }
    data = {MARKUP: [MARKUP], "label": [0], "struct": [{MARKUP: [MARKUP]}]}
    data["image"] = [{"bytes": None, "path": MARKUP}]
    ds = Dataset(datasets.Dataset.from_dict(data, features=Features(features)))
    splits = DatasetDict({f"{MARKUP}{n}": ds for n in range(9)})
    streams = IterableDatasetDict({MARKUP: ds.to_iterable_dataset()})
    for wrapper, places in ((ds, 7), (splits, 8 * 8 + 1), (streams, 3)):
        assert "<script" not in to_html(wrapper)
        assert text(page(wrapper)).count(MARKUP) == places


def test_large_things_stay_small():
    wide = Dataset({f"c{n}": [n] for n in range(300)})
    assert rows(wide)[0][-2:] == ["c19 int64", "and 280 more"]
    assert len(to_html(Dataset({"x": np.zeros((1, 9, 9, 9, 9), "uint8")}))) < 3000
    album = media.files([[media.encode(media.pixels(2, 2))] * 50], List(datasets.Image()))
    assert len(pictures(Dataset(album))) == 4


def test_each_split_has_a_table():
    splits = DatasetDict(train=Dataset({"x": [1, 2, 3, 4]}), test=Dataset({"y": [5]}).take(0))
    assert [text(p) for p in page(splits).iter("p")] == [
        "train 4 rows, 1 column",
        "test 0 rows, 1 column",
    ]
    assert [row[1] for row in rows(splits)] == ["x int64", "1", "2", "3", "y int64"]
    assert to_html(DatasetDict()) is None


def test_streams_are_not_read():
    make = datasets.IterableDataset.from_generator
    known = IterableDataset(make(refuse, features=Features({"x": List(Value("int8"))})))
    assert rows(known) == [["column", "type"], ["x", "List(int8)"]]
    assert "unknown until it is read" in text(page(IterableDataset(make(refuse))))
