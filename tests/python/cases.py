"""One table of columns and their values, for every read path in Python and in Julia."""

import io
import json
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import pairwise

import datasets
import media
import numpy as np
import pyarrow as pa
from datasets import Array2D, Array3D, Audio, ClassLabel, Image, LargeList, List, Value
from PIL import Image as Pillow


@dataclass(frozen=True)
class Case:
    feature: object
    expected: list  # plain Python values, in numpy's axis order
    dtype: str | None = None  # of the leaves, where they all are arrays of one dtype
    dense: bool = False  # whether a numpy batch is one array
    stored: list | None = None  # what Arrow holds, if that is not `expected`

    def build(self) -> datasets.Dataset:
        return media.column(self.feature, self.expected if self.stored is None else self.stored)


CASES: dict[str, Case] = {}


def add(name, feature, expected, dtype=None, dense=False, stored=None):
    """The case, and its twin with null rows."""
    CASES[name] = Case(feature, expected, dtype, dense, stored)

    def holed(rows):
        return rows and [rows[0], None, *rows[1:], None]

    CASES[f"{name}_null"] = Case(feature, holed(expected), dtype, dense, holed(stored))


def scalars(name, kind, values, dtype=None):
    add(name, Value(kind), values, dtype, dense=dtype is not None)


for kind in ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"):
    scalars(kind, kind, [np.iinfo(kind).min, 1, np.iinfo(kind).max, 100], kind)
for kind in ("float16", "float32", "float64"):
    limits = np.finfo(kind)
    extremes = [0.1, limits.min, limits.max, limits.smallest_subnormal, -np.inf]
    scalars(kind, kind, np.array(extremes, kind).tolist(), kind)
CASES["nan"] = Case(Value("float32"), [np.nan, 1, np.nan], "float32", True)
CASES["nan_and_null"] = Case(Value("float64"), [np.nan, None, 1], "float64", True)
scalars("bool", "bool", [True, False, False, True, True, True, False, True, False, True], "bool")
add("class_label", ClassLabel(names=["a", "b", "c"]), [2, 0, -1, 1], "int64", True)
CASES["null"] = Case(Value("null"), [None, None, None])
CASES["int32_all_null"] = Case(Value("int32"), [None, None, None], "int32", True)

TEXTS = ["", "twelve bytes", "thirteen byte", "naïve 日本語 🙂 and some more", "nul\0\0"]
BLOBS = [b"", b"\xff\x00\x00", b"\x00", bytes(range(256))]
for kind in media.TEXT_KINDS:
    scalars(kind.format("string"), kind.format("string"), TEXTS)
    scalars(kind.format("binary"), kind.format("binary"), BLOBS)
scalars("string_all_empty", "string", ["", "", ""])

DAYS = [date(1970, 1, 1), date(1969, 12, 31), date(2024, 2, 29), date(1, 1, 1), date(9999, 12, 31)]
scalars("date32", "date32", DAYS, "datetime64[D]")
scalars("date64", "date64", DAYS, "datetime64[D]")
for unit, micro in {"s": 0, "ms": 123000, "us": 123456, "ns": 123456}.items():
    moments = [datetime(1970, 1, 1), datetime(1969, 7, 20, 20, 17, 40, micro), datetime(2200, 1, 2)]
    scalars(f"timestamp_{unit}", f"timestamp[{unit}]", moments, f"datetime64[{unit}]")
    spans = [timedelta(0), timedelta(days=-3, microseconds=micro), timedelta(days=900, seconds=7)]
    scalars(f"duration_{unit}", f"duration[{unit}]", spans, f"timedelta64[{unit}]")
    clock = [time(0), time(23, 59, 59, micro), time(12, 30)]
    kind = f"time{32 if unit in ('s', 'ms') else 64}[{unit}]"
    scalars(f"time_{unit}", kind, clock, f"timedelta64[{unit}]")
ZONED = [datetime(2024, month, 1, 23, 30, tzinfo=UTC) for month in (1, 7, 12)]
scalars("timestamp_zoned", "timestamp[us, tz=Asia/Tokyo]", ZONED, "datetime64[us]")
AMOUNTS = [Decimal("0.10"), Decimal("-12345678901234567890.99"), Decimal("3.00")]
scalars("decimal128", "decimal128(30, 2)", AMOUNTS)
scalars("decimal256", "decimal256(50, 2)", AMOUNTS)

INT, FLOAT, BOOL, TEXT = Value("int32"), Value("float64"), Value("bool"), Value("string")
PAIRS = [[1, 2], [3, 4], [5, -6]]
RAGGED = [[1, 2], [3, 4], [5, 6, 7, 8, 9], [], [10]]
BLOCKS = np.arange(24).reshape(4, 2, 3).tolist()
STACKS = [[[1, 2, 3]], [], [[4, 5, 6], [7, 8, 9]]]
add("list_fixed", List(INT, length=2), PAIRS, "int32", True)
add("list_rectangular", List(INT), PAIRS, "int32", True)
add("list_of_one", List(FLOAT), [[0.1], [0.2], [0.3]], "float64", True)
add("list_wide", List(Value("int64")), np.arange(3090).reshape(3, -1).tolist(), "int64", True)
add("list_ragged", List(INT), RAGGED, "int32")
add("list_ragged_floats", List(FLOAT), [[0.1], [], [0.2, 0.3]], "float64")
CASES["list_empty"] = Case(List(INT), [[], [], []], "int32", True)
# An array with no items has nowhere to carry a mask.
CASES["list_empty_null"] = Case(List(INT), [[], None, []], "int32")
CASES["list_all_null"] = Case(List(INT), [None, None, None], "int32")
CASES["nested_empty_null"] = Case(List(List(INT)), [[[], []], None, [[], []]], "int32")
add("list_untyped", List(Value("null")), [[], [None], []])
add("large_list_rectangular", LargeList(INT), PAIRS, "int32", True)
add("large_list_ragged", LargeList(INT), RAGGED, "int32")
add("list_of_bools", List(BOOL), [[True, False, True], [False] * 3, [True] * 3], "bool", True)
add("list_ragged_bools", List(BOOL), [[True], [False, True] * 5, []], "bool")
add("list_of_labels", List(ClassLabel(names=["a", "b"])), [[0], [1, -1, 0], []], "int64")
add("list_of_strings", List(TEXT), [TEXTS[:2], TEXTS[2:4], TEXTS[3:]])
add("list_ragged_strings", List(TEXT), [TEXTS, [], ["a"]])
add("list_of_bytes", List(Value("binary")), [BLOBS, [], [b"a"]])
add("list_of_dates", List(Value("date32")), [DAYS[:2], DAYS[2:4], DAYS[3:]], "datetime64[D]", True)
add("list_ragged_dates", List(Value("date32")), [DAYS, [], DAYS[:1]], "datetime64[D]")
add("list_of_decimals", List(Value("decimal128(30, 2)")), [AMOUNTS, [], AMOUNTS[:1]])
add("list_with_holes", List(INT), [[1, None], [3, 4], [None, None]], "int32", True)
add("list_fixed_with_holes", List(FLOAT, length=2), [[0.5, None], [3, 4], [5, 6]], "float64", True)
add("list_ragged_with_holes", List(INT), [[1, None, 2], [], [3], [None]], "int32")
add("list_of_strings_with_holes", List(TEXT), [["a", None], [None], []])
add("nested_rectangular", List(List(INT)), BLOCKS, "int32", True)
add("nested_fixed", List(List(INT, length=3), length=2), BLOCKS, "int32", True)
add("nested_large", LargeList(List(INT, length=3)), BLOCKS, "int32", True)
add("nested_ragged_outside", List(List(INT)), STACKS, "int32")
add("nested_ragged_inside", List(List(INT)), [[[1], [2, 3]], [[], [4]], [[5], [6]]], "int32")
add("nested_ragged_both", List(List(INT)), [RAGGED, [], [[]], [[1]]], "int32")
add("nested_null_inside", List(List(INT)), [[[1, 2], None], PAIRS[:2], [None] * 2], "int32", True)
add("nested_holes_everywhere", List(List(INT)), [[[1, None], None, []], [], [[2]]], "int32")
add("nested_strings", List(List(TEXT)), [[["a"], ["b", "c"]], [], [[], None]])

CUBES = np.arange(72).reshape(3, 2, 3, 4)
add("array2d", Array2D((2, 3), "uint8"), BLOCKS, "uint8", True)
add("array2d_bool", Array2D((2, 3), "bool"), (CUBES[..., 0] % 3 == 0).tolist(), "bool", True)
add("array3d", Array3D((2, 3, 4), "float32"), (CUBES / 4).tolist(), "float32", True)
add("array4d", datasets.Array4D((1, 2, 3, 4), "int16"), CUBES[:, None].tolist(), "int16", True)
FIVE = CUBES.reshape(3, 2, 1, 3, 2, 2)
add("array5d", datasets.Array5D(FIVE.shape[1:], "float64"), (FIVE / 10).tolist(), "float64", True)
add("array2d_dynamic", Array2D((None, 3), "int64"), STACKS, "int64")
add("array2d_dynamic_even", Array2D((None, 3), "int64"), BLOCKS, "int64", True)

POINTS = [{"n": 1, "s": "a"}, {"n": 2, "s": ""}, {"n": 3, "s": "ccc"}]
POINT = {"n": INT, "s": TEXT}
add("struct", POINT, POINTS)
add("struct_with_holes", POINT, [{"n": None, "s": "a"}, {"n": 2, "s": None}, POINTS[2]])
add(
    "struct_of_lists",
    {"box": List(FLOAT), "ids": List(INT)},
    [{"box": [0.1, n], "ids": ids} for n, ids in enumerate(RAGGED)],
)
add(
    "struct_nested",
    {"point": POINT, "day": Value("date32"), "ok": BOOL},
    [{"point": p, "day": DAYS[n], "ok": n == 1} for n, p in enumerate([*POINTS, None])],
)
add("list_of_structs", List(POINT), [POINTS, [], POINTS[:1]])
add("list_of_structs_with_holes", List(POINT), [[None, POINTS[0]], [{"n": None, "s": None}], []])
add(
    "translation",
    datasets.Translation(["fr", "en"]),
    [{"en": "cat", "fr": "chat"}, {"en": "", "fr": "été"}, {"en": "no", "fr": "non"}],
)
add(
    "translation_variable",
    datasets.TranslationVariableLanguages(["de", "en"]),
    [{"language": ["de", "en"][:n], "translation": ["Katze", "cat"][:n]} for n in (2, 0, 1)],
)
if hasattr(datasets, "Json"):
    DOCUMENTS = [{"a": 1, "b": [0.5, "x"]}, [1, 2], {"c": None}]
    add("json", datasets.Json(), DOCUMENTS, stored=list(map(json.dumps, DOCUMENTS)))


def images(name, shapes, dtype="uint8", format="PNG"):
    arrays = [media.pixels(*shape, seed=n, dtype=dtype) for n, shape in enumerate(shapes)]
    stored = [media.stored(media.encode(array, format)) for array in arrays]
    add(name, Image(), [a.tolist() for a in arrays], dtype, len(set(shapes)) == 1, stored)


images("image_grey", [(4, 6)] * 3)
images("image_rgb", [(4, 6, 3)] * 3)
images("image_rgba", [(4, 6, 4)] * 3)
images("image_grey_alpha", [(4, 6, 2)] * 3)
images("image_16_bit", [(4, 6)] * 3, "uint16")
images("image_1_bit", [(4, 6)] * 3, "bool")
images("image_tiff", [(4, 6)] * 3, "int32", "TIFF")
images("image_sizes", [(4, 6, 3), (4, 6, 3), (5, 2, 3)])
images("image_modes", [(4, 6), (4, 6, 3), (4, 6, 4)])
JPEGS = [media.encode(media.pixels(2, 4, 3, seed=n), "JPEG") for n in range(3)]
PHOTOS = [Pillow.open(io.BytesIO(data)) for data in JPEGS]
RGB = [np.asarray(photo).tolist() for photo in PHOTOS]
GREY = [np.asarray(photo.convert("L")).tolist() for photo in PHOTOS]
add("image_jpeg", Image(), RGB, "uint8", True, media.stored(JPEGS))
add("image_with_mode", Image(mode="L"), GREY, "uint8", True, media.stored(JPEGS))
add("image_undecoded", Image(decode=False), media.stored(JPEGS))
for name, pick in {
    "list_of_images": lambda items: [items[:2], items[1:], items[::2]],
    "list_ragged_images": lambda items: [items, [], items[:1]],
}.items():
    add(name, List(Image()), pick(RGB), "uint8", "ragged" not in name, media.stored(pick(JPEGS)))
add(
    "struct_with_image",
    {"image": Image(), "n": INT},
    [{"image": image, "n": n} for n, image in enumerate(RGB)],
    stored=media.stored([{"image": data, "n": n} for n, data in enumerate(JPEGS)]),
)

for name, clips in {
    "audio_mono": [[0, 16384, -32768], [1], [5, 6, 7]],
    "audio_stereo": [[[0, 1, 2], [3, 4, 5]], [[32767], [-1]], [[8, 9], [10, 11]]],
}.items():
    sounds = list(zip(clips, (8000, 16000, 44100), strict=True))
    decoded = [{"array": (np.array(c) / 32768).tolist(), "sampling_rate": r} for c, r in sounds]
    add(name, Audio(), decoded, "float32", stored=[media.stored(media.wav(*s)) for s in sounds])


# Each layout holds every row at least once, so a case's `dtype` and `dense` stay true.


def _repeated(dataset, times):
    """The rows several times over, in one chunk."""
    table = pa.concat_tables([dataset.data.table] * times).combine_chunks()
    return table, list(range(len(dataset))) * times


def plain(dataset, folder):
    return dataset, list(range(len(dataset)))


def sliced(dataset, folder):
    table, rows = _repeated(dataset, 5)
    whole = media.from_table(table, dataset.features)
    return whole.select(range(9, len(rows) - 1)), rows[9:-1]


def chunked(dataset, folder):
    table, rows = _repeated(dataset, 3)
    edges = [0, 1, 1, 5, 7, len(rows)]
    chunks = [table.column(0).chunk(0).slice(a, b - a) for a, b in pairwise(edges)]
    chunks[2] = pa.concat_arrays(chunks[2:3])  # buffers of its own, among slices of one
    return media.from_table(pa.table({"x": pa.chunked_array(chunks)}), dataset.features), rows


def saved(dataset, folder):
    table, rows = _repeated(dataset, 3)
    paths = [os.path.join(tempfile.mkdtemp(dir=folder), "part.arrow") for _ in range(3)]
    for path, part in zip(paths, (table[:2], table[2:7], table[7:]), strict=True):
        with pa.ipc.new_stream(path, table.schema) as writer:
            writer.write_table(part, max_chunksize=2)
    return datasets.concatenate_datasets(list(map(datasets.Dataset.from_file, paths))), rows


def concatenated(dataset, folder):
    parts = [layout(dataset, folder) for layout in (sliced, saved, plain)]
    joined = datasets.concatenate_datasets([part for part, _ in parts])
    return joined, [row for _, rows in parts for row in rows]


def reindexed(dataset, folder):
    whole, rows = saved(dataset, folder)
    picks = [*range(len(rows) - 1, 1, -1), 4, 4]
    return whole.select(picks), [rows[pick] for pick in picks]


LAYOUTS: dict[str, Callable] = {
    f.__name__: f for f in (plain, sliced, chunked, saved, concatenated, reindexed)
}
