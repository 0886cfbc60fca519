import io
import os

import pytest
from PIL import Image

import hfbridge


def make(files, *names):
    picture = io.BytesIO()
    Image.new("L", (2, 2), 7).save(picture, "PNG")
    for name in names:
        files.write(picture.getvalue(), name)


def load(files, **kwargs):
    return files.call(hfbridge.load_dataset, "imagefolder", data_dir=str(files.folder), **kwargs)


def names(files, splits):
    def of(split):
        rows = split.hf.cast_column("image", hfbridge.Image(decode=False)).with_format(None)
        return sorted(os.path.relpath(row["image"]["path"], files.folder) for row in rows)

    return {name: of(split) for name, split in splits.items()}


@pytest.mark.parametrize("how", ["data_dir", "folder", "stream"])
@pytest.mark.parametrize(
    "images",
    [
        ["a.png", "b.png", "test_1.png"],
        ["cat/a.png", "cat/test_1.png", "dog/b.png"],
        ["bus/a.png", "train/b.png", "train/c.png"],
        ["a.png", "b.png", "c.png", "test_1.png", "val_1.png"],
    ],
)
@pytest.mark.slow
def test_a_name_like_a_splits_drops_no_image(files, images, how):
    make(files, *images)
    if how == "folder":
        splits = files.call(hfbridge.load_dataset, files.folder)
    else:
        splits = load(files, streaming=how == "stream")
    assert names(files, splits) == {"train": images}
    assert "one split" in files.notes[0]
    assert files.warnings == []


def test_classes_keep_their_labels(files):
    make(files, "cat/a.png", "cat/test_1.png", "dog/b.png")
    ds = load(files, split="train")
    assert ds.class_counts("label") == {"cat": 2, "dog": 1}
    assert ds[0]["image"].tolist() == [[7, 7], [7, 7]]


def test_real_splits_stay_and_the_rest_is_named(files):
    make(files, "train/cat/a.png", "train/dog/b.png", "test/cat/c.png")
    expected = {"train": ["train/cat/a.png", "train/dog/b.png"], "test": ["test/cat/c.png"]}
    assert names(files, load(files)) == expected
    assert files.warnings == files.notes == []
    make(files, "holdout/cat/d.png")
    assert names(files, load(files)) == expected
    assert files.warned("'holdout/cat/d.png'", "data_files=")


def test_a_class_named_train_does_not_leak_test_images(files):
    train, test = ["train/bus/a.png", "train/train/b.png"], ["test/bus/c.png", "test/train/d.png"]
    make(files, *train, *test)
    assert names(files, load(files)) == {"train": train, "test": test}


def test_the_users_choice_wins(files):
    make(files, "a.png", "b.png", "test_1.png")
    assert len(load(files, split="test")) == 1
    assert files.warned("'a.png', 'b.png'")
    assert names(files, load(files, data_files={"x": "a.png"})) == {"x": ["a.png"]}
    assert files.warnings == []


@pytest.mark.parametrize("name", ["b.heic", ".b.png", "__other__/b.png"])
def test_an_image_that_datasets_passes_over_is_named(files, name):
    make(files, "a.png", name, "._a.png", ".ipynb_checkpoints/a.png")
    assert len(load(files, split="train")) == 1
    assert files.warned("1 file was left out", name)


def test_a_linked_folder_is_named(files, tmp_path_factory):
    make(files, "cat/a.png", "dog/b.png")
    elsewhere = tmp_path_factory.mktemp("elsewhere") / "dog"
    (files.folder / "dog").rename(elsewhere)
    (files.folder / "dog").symlink_to(elsewhere)
    assert names(files, load(files)) == {"train": ["cat/a.png"]}
    assert files.warned("1 file was left out", "'dog/b.png'")


def test_images_outvoted_by_their_annotations_are_named(files):
    make(files, "a.png", "b.png")
    for name in ("a.txt", "b.txt", "classes.txt"):
        files.write("0 0.5 0.5\n", name)
    files.call(hfbridge.load_dataset, files.folder)
    assert files.warned("'a.png', 'b.png'", "'imagefolder'")


def test_lost_labels_are_explained(files):
    make(files, "cat/a.png", "dog/b.png", "dog/old/c.png")
    assert load(files, split="train").column_names == ["image"]
    assert files.warned("'dog/old/c.png'", "drop_labels=False")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("metadata.csv", "file_name;code;n\na.png;007;1\nsub/b.png;NA;\n"),
        (
            "metadata.jsonl",
            '{"file_name": "a.png", "code": "007", "n": 1}\n'
            '{"file_name": "./sub/b.png", "code": "NA"}\n',
        ),
    ],
)
def test_metadata(files, name, content):
    make(files, "a.png", "sub/b.png", "c.png")
    files.write(content, name)
    rows = load(files, split="train").with_format(None)[:]
    assert (rows["code"], rows["n"]) == (["007", "NA"], [1, None])
    assert [image.getpixel((0, 0)) for image in rows["image"]] == [7, 7]
    assert files.warned("1 file was left out: 'c.png'", name, "drop_metadata=True")
    assert len(load(files, split="train", drop_metadata=True)) == 3


def test_metadata_with_several_images_a_row(files):
    make(files, "a.png", "b.png", "c.png")
    files.write("in_file_name,out_file_name\na.png,b.png\n", "metadata.csv")
    assert load(files, split="train").column_names == ["in", "out"]
    assert files.warned("1 file was left out: 'c.png'")


def test_metadata_stays_inside_its_folder(files):
    make(files, "a.png")
    files.write("file_name,n\n../a.png,1\n", "metadata.csv")
    with pytest.raises(ValueError, match=r"'../a.png' is outside"):
        load(files)


@pytest.mark.parametrize("folders", [("train", "test"), ("train2017", "val2017")])
def test_a_splits_folder_is_no_class(files, folders):
    make(files, *(f"{folder}/{n}.png" for folder in folders for n in range(2)))
    assert list(load(files).column_names.values()) == [["image"], ["image"]]
    assert load(files, drop_labels=False)["train"].class_names("label") == sorted(folders)


def test_one_class_for_each_split_is_still_a_class(files):
    make(files, "train/cat/a.png", "test/dog/b.png")
    assert load(files)["test"].class_counts("label") == {"cat": 0, "dog": 1}
