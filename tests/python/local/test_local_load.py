"""The ways in, several files, and the cache."""

import os
import pickle
import zipfile
from pathlib import Path

import datasets
import pytest
from local_files import same

import hfbridge

TABLE = {"zip": ["01234"], "n": [1]}
CONTENT = {"csv": "zip;n\n01234;1\n", "json": '{"zip": "01234", "n": 1}\n'}


def columns(ds):
    return ds.hf.to_dict()


@pytest.mark.parametrize("kind", CONTENT)
def test_every_way_in(files, kind):
    path = files.write(CONTENT[kind], f"sub/data.{kind}")
    one, several = (getattr(c, f"from_{kind}") for c in (hfbridge.Dataset, hfbridge.DatasetDict))
    for ds in [
        one(path),
        one([Path(path)], "test", keep_in_memory=True),
        several({"x": path})["x"],
        hfbridge.load_dataset(kind, data_dir=files.folder / "sub")["train"],
        hfbridge.load_dataset(kind, None, None, {"x": [path]}, "x[:1]"),
        hfbridge.load_dataset(files.folder, split="train"),
        hfbridge.load_dataset(files.folder, data_dir="sub", split="train"),
        hfbridge.load_dataset(files.folder, data_files=f"*/*.{kind}", split="train"),
    ]:
        assert isinstance(ds, hfbridge.Dataset)
        same(columns(ds), TABLE)


def test_a_stream_pickles_and_shards(files):
    paths = [files.write(f"zip;n\n0{n};{n}\n", f"{n}.csv") for n in range(2)]
    stream = hfbridge.load_dataset("csv", data_files=paths, split="train", streaming=True)
    second = pickle.loads(pickle.dumps(stream.hf)).shard(2, 1).with_format(None)
    assert list(second) == [{"zip": "01", "n": 1}]


@pytest.mark.parametrize(
    ("name", "content", "row"),
    [
        ("data.csv", "zip;v\n01;4,5\n", {"zip": "01", "v": 4.5}),
        ("data.jsonl", '{"a": {"b": [0.5]}}\n', {"a": {"b": [0.5]}}),
    ],
)
def test_a_pickled_stream_names_none_of_our_classes(files, name, content, row):
    data = pickle.dumps(files.load(content, name, streaming=True).hf)
    assert b"hfbridge.local" not in data
    same(list(pickle.loads(data).with_format(None)), [row])


def test_a_name_with_brackets_and_an_archive(files):
    same(files.columns(CONTENT["csv"], "copy [1]/data.csv"), TABLE)
    with zipfile.ZipFile(archive := files.folder / "both.zip", "w") as both:
        both.writestr("a.csv", CONTENT["csv"])
        both.writestr("b.csv", "zip,n\n9,2\n")
    assert columns(hfbridge.Dataset.from_csv(archive)) == {"zip": ["01234", "9"], "n": [1, 2]}


def test_splits_share_their_types_but_not_their_dialect(files):
    files.write("zip;n;y\n90210;1;a\n", "train.csv")
    files.write("n,zip\n1.5,01234\n", "test.csv")
    files.write("n,zip\n2,3\n", "other.csv")
    splits = files.call(hfbridge.load_dataset, files.folder)
    same(columns(splits["train"]), {"zip": ["90210"], "n": [1.0], "y": ["a"]})
    same(columns(splits["test"]), {"zip": ["01234"], "n": [1.5], "y": [None]})
    assert files.warned("test.csv", "no column 'y'")
    assert files.warned("left out: 'other.csv'")


@pytest.mark.slow
def test_worker_processes_widen_warn_and_fail_alike(files):
    paths = [files.write("a,b\n1,2\n", f"{n}.csv") for n in range(10)]
    paths += [files.write("a,b\n", "empty.csv"), files.write("a,b\n1.5\n", "late.csv")]
    ds = files.call(hfbridge.Dataset.from_csv, paths, num_proc=2)
    same(columns(ds), {"a": [1.0] * 10 + [1.5], "b": [2] * 10 + [None]})
    assert files.warned("empty.csv: has no rows")
    assert files.warned("late.csv, line 2")
    files.write("a,b\n1,2,3\n", "late.csv")
    with pytest.raises(ValueError, match=r"late\.csv, line 2"):
        hfbridge.Dataset.from_csv(paths, num_proc=2)


def test_unrelated_files_are_not_joined(files):
    files.write("a,b\n1,2\n", "a.csv")
    files.write("some words\nmore\n", "notes.txt")
    assert len(files.call(hfbridge.load_dataset, "csv", data_dir=files.folder)["train"]) == 1
    assert files.warned("'notes.txt'")
    files.write("c,d\n1,2\n", "b.csv")
    with pytest.raises(ValueError, match=r"b\.csv has the columns 'c', 'd'"):
        files.call(hfbridge.load_dataset, files.folder)


def test_a_card_is_followed_to_the_letter(files):
    files.write("zip,n\n01234,1\n", "data.csv")
    files.write("---\nlicense: mit\n---\nconfigs: none\n", "README.md")
    same(columns(hfbridge.load_dataset(files.folder, split="train")), TABLE)
    files.write("---\nconfigs:\n- config_name: default\n  data_files: data.csv\n---\n", "README.md")
    plain = datasets.load_dataset(str(files.folder), split="train")
    assert columns(hfbridge.load_dataset(files.folder, split="train")) == plain.to_dict() != TABLE


def test_the_cache_of_plain_datasets_is_apart(files):
    path = files.write("zip,n\n01234,1\n")
    for _ in range(2):
        assert datasets.Dataset.from_csv(path)[0]["zip"] == 1234
        assert datasets.load_dataset("csv", data_files=path)["train"][0]["zip"] == 1234
        same(columns(hfbridge.Dataset.from_csv(path)), TABLE)


def test_a_cached_load_is_reused_and_says_the_same(files):
    path = files.write("a;b\n1;2\n?;3\n")
    first = files.call(hfbridge.Dataset.from_csv, path)
    said, written = (files.warnings, files.notes), os.stat(first.cache_files[0]["filename"])
    second = files.call(hfbridge.Dataset.from_csv, path)
    assert os.stat(second.cache_files[0]["filename"]).st_mtime_ns == written.st_mtime_ns
    assert (files.warnings, files.notes) == said
    assert all(said)


def test_a_change_that_keeps_size_and_time_is_seen(files):
    for value in (1, 2):
        os.utime(path := files.write(f"a\n{value}\n"), (1e9, 1e9))
        ds = hfbridge.Dataset.from_csv(path)
        assert columns(ds.map(lambda row: {"a": row["a"] * 10})) == {"a": [value * 10]}


def test_a_misspelt_argument_is_rejected(files):
    with pytest.raises((TypeError, ValueError), match="seperator"):
        files.load(CONTENT["csv"], seperator=";")


def test_a_broken_archive_is_named(files):
    with pytest.raises(ValueError, match=r"data\.csv\.gz.*gzip"):
        files.load(b"plain text", "data.csv.gz")


def test_the_cache_is_read_again_only_when_its_version_changes(files, monkeypatch):
    path = files.write("x\n1\n")

    def cached():
        return hfbridge.Dataset.from_csv(path).cache_files

    first = cached()
    monkeypatch.setattr("pathlib.Path.read_bytes", lambda path: b"# an edited source file")
    assert cached() == first
    monkeypatch.setattr("hfbridge.local.load.CACHE_VERSION", -1)
    assert cached() != first


@pytest.mark.parametrize("streaming", [False, True])
def test_without_detection_files_load_as_in_datasets(files, streaming):
    for kind, content in {"csv": "zip;n\n007;NA\n", "json": '[{"x": 0.12345678901234}]'}.items():
        path = files.write(content, f"data.{kind}")
        settings = {"data_files": path, "split": "train", "streaming": streaming}
        theirs = list(datasets.load_dataset(kind, **settings))
        assert list(hfbridge.load_dataset(kind, detect=False, **settings).hf) == theirs
        assert list(getattr(hfbridge.Dataset, f"from_{kind}")(path, detect=False).hf) == theirs
        assert list(hfbridge.load_dataset(kind, **settings).hf) != theirs
