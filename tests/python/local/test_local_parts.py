"""Parquet, Arrow and tar files that differ from one another, or that other libraries wrote."""

import io
import json
import pickle
import struct
import tarfile

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets import ClassLabel, Features, List, Value
from local_files import same

import hfbridge
from hfbridge.streams import layouts


def write(files, *parts):
    paths = [str(files.folder / f"{number}.parquet") for number in range(len(parts))]
    for path, part in zip(paths, parts, strict=True):
        pq.write_table(part if isinstance(part, pa.Table) else pa.table({"v": part}), path)
    return paths


WAYS = {
    "load": lambda paths, **kw: hfbridge.load_dataset("parquet", data_files=paths, **kw)["train"],
    "from_parquet": lambda paths, **kw: hfbridge.Dataset.from_parquet(paths, **kw),
    "stream": lambda paths, **kw: WAYS["load"](paths, streaming=True, **kw),
    "pickled": lambda paths, **kw: pickle.loads(pickle.dumps(WAYS["stream"](paths, **kw))),
    "datasets' stream": lambda paths, **kw: WAYS["stream"](paths, **kw).hf,
}
every_way = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)


def values(ds):
    return [row["v"] for row in ds.with_format(None)]


NO_INTS = pa.array([], pa.int64())
MAP = pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int32()))


@every_way
@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([[1, 2], NO_INTS, [3]], [1, 2, 3]),
        ([pa.array([], pa.float32()), [1]], [1]),
        ([[None], ["a"], [None]], [None, "a", None]),
        ([[[]], [[1]], [None]], [[], [1], None]),
        ([np.int8([1]), [300]], [1, 300]),
        ([[1], [1.5]], [1.0, 1.5]),
        ([[1], [2.0, None]], [1, 2, None]),
        ([np.float32([1]), [16777217.1, np.nan]], [1.0, 16777217.1, np.nan]),
        ([pa.array([[1]], pa.list_(pa.float32())), [[0.1], None]], [[1.0], [0.1], None]),
        ([["a"], pa.array(["b"], pa.large_string()), [7]], ["a", "b", "7"]),
        ([[{"a": 1}], [{"b": "x"}, None]], [{"a": 1, "b": None}, {"a": None, "b": "x"}, None]),
        ([MAP], [[{"key": "a", "value": 1}], []]),
    ],
)
@pytest.mark.slow
def test_parts_keep_their_values(files, way, parts, expected):
    same(values(way(write(files, *parts))), expected)


@every_way
@pytest.mark.parametrize("nested", [False, True])
def test_classes_are_renumbered(files, way, nested):
    def part(names, ids):
        feature = List(ClassLabel(names=names)) if nested else ClassLabel(names=names)
        return pa.table({"v": [ids] if nested else ids}, Features(v=feature).arrow_schema)

    ds = way(write(files, part(["cat", "dog"], [0, 1]), part(["dog", "eel"], [0, 1, -1, None])))
    feature = ds.features["v"].feature if nested else ds.features["v"]
    assert feature.names == ["cat", "dog", "eel"]
    assert values(ds) == ([[0, 1], [1, 2, -1, None]] if nested else [0, 1, 1, 2, -1, None])


@every_way
@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([[1], ["007"]], r"1\.parquet.*column 'v'.*'007'.*features="),
        ([[True], [2]], r"1\.parquet.*column 'v'"),
        ([[2**53 + 1], [0.5]], r"0\.parquet.*column 'v'"),
    ],
)
def test_a_value_that_would_change_is_an_error(files, way, parts, message):
    with pytest.raises(ValueError, match=message):
        values(way(write(files, *parts)))


@every_way
def test_a_column_that_only_some_parts_have(files, way):
    ds = way(write(files, [1], pa.table({"w": ["x"], "v": [2]}), pa.table({"w": ["y"]})))
    expected = [{"v": 1, "w": None}, {"v": 2, "w": "x"}, {"v": None, "w": "y"}]
    same(list(ds.with_format(None)), expected)


@every_way
def test_declared_features_convert(files, way):
    ds = way(write(files, [1], NO_INTS, ["007"]), features=Features(v=Value("string")))
    assert values(ds) == ["1", "007"]


def test_a_stream_names_a_file_beyond_those_it_has_looked_at(files, monkeypatch):
    monkeypatch.setattr("hfbridge.local.parquet.STREAM_FILES", 1)
    parts = [
        pa.table({"v": [0]}, Features(v=ClassLabel(names=[name])).arrow_schema) for name in "ab"
    ]
    with pytest.raises(ValueError, match=r"1\.parquet.*'b' is none of their classes"):
        values(WAYS["stream"](write(files, *parts)))


@every_way
def test_columns_that_a_file_lacks(files, way):
    paths = write(files, pa.table({"v": [0], "text": ["a"]}), pa.table({"v": [1], "body": ["b"]}))
    assert values(way(paths, columns=["v"])) == [0, 1]
    with pytest.raises(ValueError, match=r"(?s)1\.parquet.*text"):
        values(way(paths, columns=["v", "text"]))
    with pytest.raises((ValueError, datasets.exceptions.DatasetGenerationError)) as caught:
        values(way(paths[:1], columns=["v", "txet"]))
    assert "txet" in f"{caught.value} {caught.value.__cause__}"


def test_parts_that_are_alike_share_the_cache_of_datasets(files):
    paths = write(files, [1], [2])
    theirs = datasets.load_dataset("parquet", data_files=paths, split="train")
    assert WAYS["load"](paths).cache_files == theirs.cache_files
    theirs = datasets.Dataset.from_parquet(paths)
    assert WAYS["from_parquet"](paths).cache_files == theirs.cache_files


def test_compat_and_detect_false_load_as_datasets_does(files):
    from hfbridge import compat

    paths = write(files, [1], ["007"])
    assert values(compat.load_dataset("parquet", data_files=paths)["train"]) == [1, 7]
    assert values(WAYS["load"](paths, detect=False)) == [1, 7]


def test_a_part_that_a_split_name_leaves_out_is_named(files):
    write(files, [1])
    pq.write_table(pa.table({"v": [2]}), files.folder / "test_1.parquet")
    files.call(hfbridge.load_dataset, files.folder)
    assert files.warned("left out: '0.parquet'")


def arrow_file(table, writer):
    """As a library begins the file: arrow-rs pads the magic, and Polars omits a prefix."""
    with pa.ipc.new_file(sink := io.BytesIO(), table.schema) as out:
        out.write_table(table)
    data = sink.getvalue()
    batch, footer = (
        16 + struct.unpack_from("<i", data, 12)[0],
        -10 - struct.unpack("<i", data[-10:-6])[0],
    )
    schema = {
        "pyarrow": data[8:batch],
        "arrow-rs": bytes(56) + data[8:batch],
        "Polars": data[16:batch],
    }
    head = data[:8] + schema[writer]
    moved = data[footer:].replace(struct.pack("<q", batch), struct.pack("<q", len(head)), 1)
    return head + data[batch:footer] + moved


@pytest.mark.parametrize("writer", ["pyarrow", "arrow-rs", "Polars"])
def test_arrow_files_by_shard(files, writer):
    paths = [
        files.write(arrow_file(pa.table({"v": range(50)}), writer), f"{n}.arrow") for n in "ab"
    ]
    stream = hfbridge.load_dataset("arrow", data_files=paths, split="train", streaming=True)
    batches = hfbridge.Loader(stream, 10, split_by="shard")
    assert sorted(v for batch in batches for v in batch["v"].tolist()) == sorted([*range(50)] * 2)


def test_a_remote_arrow_file_is_counted_without_its_large_columns():
    table = pa.table(
        {"blob": [bytes(100_000)] * 7, "kind": pa.array(["x"] * 7).dictionary_encode()}
    )
    table = table.append_column("v", pa.array(range(7)))
    with pa.ipc.new_file(sink := io.BytesIO(), table.schema) as out:
        out.write_table(table, 3)
    data, fetched = sink.getvalue(), []
    remote = object.__new__(type("Uncached", (layouts.RemoteFile,), {"cached": None}))
    remote.size, remote.fetch = len(data), lambda a, b: fetched.append(len(data[a:b])) or data[a:b]
    layout = layouts.ArrowLayout(layouts.arrow_index(layouts.File("remote", remote)))
    assert layout.ends.tolist() == [3, 6, 7] and sum(fetched) < 50_000
    assert layout.group(layouts.File("remote", remote), 1, None) == table[3:6]


def tar(files, *members):
    with tarfile.open(path := files.folder / "a.tar", "w") as archive:
        for name, content in (each if isinstance(each, tuple) else (each, "1") for each in members):
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content.encode()))
    return str(path)


def samples(files, path, **kwargs):
    def read():
        ds = hfbridge.load_dataset("webdataset", data_files=path, split="train", **kwargs)
        return list(pickle.loads(pickle.dumps(ds)).with_format(None))

    return files.call(read)


@pytest.mark.parametrize(("count", "streaming"), [(1, True), (7, False), (7, True), (100, False)])
def test_a_late_field_of_a_tar_is_loaded(files, count, streaming):
    path = tar(files, *(f"{n}.txt" for n in range(count)), "z.txt", "z.cls")
    rows = samples(files, path, streaming=streaming)
    assert [(row["txt"], row["cls"]) for row in rows] == [("1", None)] * count + [("1", 1)]
    assert files.warnings == []


@pytest.mark.parametrize(("count", "streaming"), [(7, True), (100, False)])
@pytest.mark.parametrize(
    ("usual", "late"),
    [
        ({"a": 1}, {"a": 1, "b": "x"}),
        ({"a": 1}, {"a": 1.5}),
        ({"a": None}, {"a": "x"}),
        ({"a": []}, {"a": [{"b": 2}]}),
    ],
)
def test_a_late_value_in_the_json_of_a_tar_is_kept(files, usual, late, count, streaming):
    members = [(f"{n}.json", json.dumps(each)) for n, each in enumerate([usual] * count + [late])]
    same(samples(files, tar(files, *members), streaming=streaming)[-1]["json"], late)


def test_a_field_that_comes_too_late_for_a_stream_is_named(files):
    path = tar(files, *(f"{n}.txt" for n in range(100)), "z.cls")
    assert len(samples(files, path, streaming=True)) == 101
    assert files.warned("a.tar", "'z'", "'cls'", "features=")
    features = Features(txt=Value("string"), cls=Value("int64"))
    assert samples(files, path, streaming=True, features=features)[-1]["cls"] == 1


def test_a_tar_that_is_not_grouped_by_sample_is_named(files):
    samples(files, tar(files, *(f"{n}.{field}" for field in ("txt", "cls") for n in range(7))))
    assert files.warned("a.tar", "'cls' of sample '0'", "--sort=name")


def test_an_even_tar_loads_as_in_datasets(files):
    path = tar(files, *(f"{n}.{field}" for n in range(7) for field in ("txt", "cls")))
    same(samples(files, path), list(datasets.load_dataset("webdataset", data_files=path)["train"]))
