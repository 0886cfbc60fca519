"""Image, audio and video folders, loose or zipped, with and without metadata."""

import json
import pickle
import zipfile

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets import ClassLabel, Features, Image, Value
from local_files import same

import hfbridge

SUFFIXES = {"image": "png", "audio": "wav", "video": "mp4"}
both_ways = pytest.mark.parametrize("streaming", [False, True])
every_kind = pytest.mark.parametrize("kind", SUFFIXES)


def write(files, contents, archive=None):
    """A media file holds its own name, since these tests decode none."""
    contents = contents if isinstance(contents, dict) else {name: name for name in contents}
    if archive is None:
        for name, content in contents.items():
            files.write(content, name)
        return
    with zipfile.ZipFile(files.write("", archive), "w") as packed:
        for name, content in contents.items():
            packed.writestr(name, content)


def load(files, kind="image", **kwargs):
    return files.call(hfbridge.load_dataset, f"{kind}folder", data_dir=str(files.folder), **kwargs)


def rows(ds):
    """With the content of each media file in its place."""

    def opened(value):
        if isinstance(value, list):
            return list(map(opened, value))
        if isinstance(value, dict) and value.keys() == {"bytes", "path"}:
            with datasets.utils.file_utils.xopen(value["path"], "rb") as file:
                return file.read().decode()
        return {k: opened(v) for k, v in value.items()} if isinstance(value, dict) else value

    return [
        opened(row) for table in ds.hf.with_format("arrow").iter(9) for row in table.to_pylist()
    ]


CLEAN = "file_name,text,speaker\na.@,NA,007\nb.@,très bon,012\n"
VARIANTS = {
    "clean": ("metadata.csv", CLEAN.encode()),
    "semicolons": ("metadata.csv", CLEAN.replace(",", ";").encode()),
    "tabs": ("metadata.csv", CLEAN.replace(",", "\t").encode()),
    "bars": ("metadata.csv", CLEAN.replace(",", "|").encode()),
    "capital": ("Metadata.csv", CLEAN.encode()),
    "capitals": ("METADATA.CSV", CLEAN.replace("file_name", "File_Name").encode()),
    "byte-order-mark": ("metadata.csv", CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
    "empty-rows": ("metadata.csv", CLEAN.replace("007\n", "007\n\n,,\n").encode()),
    "padded-names": ("metadata.csv", CLEAN.replace("@,", "@  ,").encode()),
    "cp1252": ("metadata.csv", CLEAN.encode("cp1252")),
}


# Each variant meets each kind and each place.
@pytest.mark.parametrize(
    ("kind", "place", "variant"),
    [
        (kind, ["loose", "in-zip", "beside-zip"][(row + column) % 3], variant)
        for row, kind in enumerate(SUFFIXES)
        for column, variant in enumerate(VARIANTS)
    ],
)
@pytest.mark.slow
def test_metadata_reads_alike_in_every_folder(files, kind, place, variant):
    name, content = VARIANTS[variant]
    a, b = (f"{stem}.{SUFFIXES[kind]}" for stem in "ab")
    media, metadata = {a: a, b: b}, {name: content.replace(b"@", SUFFIXES[kind].encode())}
    if place == "in-zip":
        write(files, media | metadata, "all.zip")
    else:
        write(files, media, "media.zip" if place == "beside-zip" else None)
        write(files, metadata)
    expected = [
        {kind: a, "text": "NA", "speaker": "007"},
        {kind: b, "text": "très bon", "speaker": "012"},
    ]
    for streaming in (False, True):
        ds = load(files, kind, split="train", streaming=streaming)
        assert files.warnings == []
        assert type(ds.features[kind]).__name__ == kind.title()
        same(rows(ds), expected)


@both_ways
@every_kind
@pytest.mark.slow
def test_a_word_in_a_name_drops_no_file(files, kind, streaming):
    names = [f"{stem}.{SUFFIXES[kind]}" for stem in ("a", "b", "test_1")]
    write(files, {"metadata.csv": "\n".join(["file_name", *names]), **{n: n for n in names}})
    ds = files.call(hfbridge.load_dataset, files.folder, split="train", streaming=streaming)
    assert rows(ds) == [{kind: name} for name in names]


def test_clips_in_class_folders(files):
    soundfile = pytest.importorskip("soundfile")
    for length, name in enumerate(["cat/a.wav", "cat/test_1.wav", "dog/b.wav"], 1):
        soundfile.write(files.write("", name), [0.0] * length, 8000)
    assert load(files, "audio")["train"].class_counts("label") == {"cat": 2, "dog": 1}


@both_ways
def test_several_columns_of_files(files, streaming):
    write(files, ["a.png", "m.png"])
    files.write("mask_file_name;file_name;code\nm.png;a.png;007\n;m.png;NA\n", "metadata.csv")
    first = {"mask": "m.png", "image": "a.png", "code": "007"}
    expected = [first, {"mask": None, "image": "m.png", "code": "NA"}]
    same(rows(load(files, split="train", streaming=streaming)), expected)


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_lists_and_nested_names_load_as_in_datasets(files, suffix):
    write(files, ["a.png", "b.png"])
    chat = [{"file_name": "b.png", "n": 1}, {"n": 2}]
    records = [
        {"view_file_names": ["a.png", "b.png"], "pair": {"x_file_name": "a.png"}, "chat": chat}
    ]
    if suffix == "jsonl":
        files.write(json.dumps(records[0]), "metadata.jsonl")
    else:
        pq.write_table(pa.Table.from_pylist(records), files.folder / "metadata.parquet")
    ours = load(files, split="train")
    assert files.warnings == []
    theirs = datasets.load_dataset("imagefolder", data_dir=str(files.folder), split="train")
    assert ours.features == theirs.features
    chat = [{"image": "b.png", "n": 1}, {"image": None, "n": 2}]
    assert rows(ours) == [{"view": ["a.png", "b.png"], "pair": {"x": "a.png"}, "chat": chat}]


def test_features_and_filters(files):
    write(files, ["a.png", "b.png"])
    files.write("file_name;size;y\na.png;1.50;pos\nb.png;2;neg\n", "metadata.csv")
    features = Features(image=Image(), size=Value("string"), y=ClassLabel(names=["neg", "pos"]))
    ds = load(files, split="train", features=features)
    assert ds.features == features
    assert rows(ds)[0] == {"image": "a.png", "size": "1.50", "y": 1}
    kept = rows(load(files, split="train", filters=[("y", "==", "neg")]))
    assert kept == [{"image": "b.png", "size": 2.0, "y": "neg"}]


def test_a_split_without_metadata_keeps_its_files(files):
    write(files, ["train/a.png", "test/b.png"])
    files.write("file_name,n\na.png,1\n", "train/Metadata.csv")
    assert {name: rows(ds) for name, ds in load(files).items()} == {
        "train": [{"image": "train/a.png", "n": 1}],
        "test": [{"image": "test/b.png", "n": None}],
    }


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("metadata.csv", "file_name,n\ntrain/a.png,1\n"),
        ("train/metadata.json", "[]"),
        ("train/Metadata.csv", "camera,n\nx,1\n"),
    ],
)
def test_metadata_that_is_not_used_is_named(files, name, content):
    write(files, {"train/a.png": "", "test/b.png": "", name: content})
    assert load(files, streaming=True)["train"].column_names == ["image"]
    assert files.warned("left out", repr(name))
    load(files, streaming=True, drop_metadata=True)
    assert files.warnings == []


def test_metadata_without_file_names_is_an_error(files):
    write(files, {"a.png": "", "metadata.csv": "name,n\na.png,1\n"})
    with pytest.raises(ValueError, match=r"metadata\.csv has no file_name.*'name', 'n'"):
        load(files)


def test_metadata_without_rows_is_an_error(files):
    write(files, {"a.png": "", "metadata.csv": "file_name,n\n"})
    with pytest.raises(ValueError, match=r"metadata\.csv has no rows"):
        load(files)


def test_a_column_whose_name_is_taken_is_named(files):
    write(files, {"a.png": "a", "metadata.csv": "file_name,image\na.png,7\n"})
    assert rows(load(files, split="train")) == [{"image": "a"}]
    assert files.warned("column 'image' was left out")


@both_ways
@every_kind
@pytest.mark.slow
def test_a_zip_of_class_folders(files, kind, streaming):
    cat, dog = f"pets/cat/1.{SUFFIXES[kind]}", f"pets/dog/2.{SUFFIXES[kind].upper()}"
    write(files, [dog, cat, "pets/README.txt", f"__MACOSX/{cat}"], "cat/pets.zip")
    ds = load(files, kind, split="train", streaming=streaming)
    assert ds.features["label"].names == ["cat", "dog"]
    expected = [{kind: cat, "label": 0}, {kind: dog, "label": 1}]
    assert rows(ds) == rows(pickle.loads(pickle.dumps(ds))) == expected
    assert files.warnings == []


def test_each_zip_has_its_own_files(files):
    for split in ("train", "test"):
        write(files, {"1.png": split, "metadata.csv": "file_name\n1.png\n"}, f"{split}.zip")
    assert [rows(ds) for ds in load(files).values()] == [[{"image": "train"}], [{"image": "test"}]]


def test_a_name_in_two_zips_needs_the_name_of_one(files):
    for name in "ab":
        write(files, {"1.png": name}, f"{name}.zip")
    files.write("file_name\n1.png\n", "metadata.csv")
    with pytest.raises(ValueError, match=r"'1.png' may be .*a\.zip.* or .*b\.zip"):
        load(files)
    files.write("file_name\nb/1.png\n", "metadata.csv")
    assert rows(load(files, split="train")) == [{"image": "b"}]
    assert files.warned("1 file was left out")


def test_a_zip_beside_what_it_held_repeats_no_row(files):
    contents = {"a.png": "a", "metadata.csv": "file_name\na.png\n"}
    write(files, contents)
    write(files, contents, "download.zip")
    assert rows(load(files, split="train")) == [{"image": "a"}]
    load(files, drop_metadata=True)
    assert files.warned("download.zip", "come twice")


def test_splits_inside_a_zip_and_a_zip_outside_the_splits_are_named(files):
    write(files, ["train/cat/1.png", "test/cat/2.png"], "train.zip")
    write(files, ["3.png"], "more.zip")
    assert len(load(files, split="train")) == 2
    assert files.warned("train.zip", "one split") and files.warned("left out: 'more.zip'")
