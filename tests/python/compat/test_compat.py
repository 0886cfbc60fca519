"""The types of `compat`, and who does the reading."""

import copy
import inspect
import pickle

import datasets
import media
import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader

import hfbridge
from hfbridge import compat
from hfbridge.compat.distributed import split_dataset_by_node
from hfbridge.media.images.decoding import ColumnTask

TYPES = ["Dataset", "IterableDataset", "DatasetDict", "IterableDatasetDict"]


def table(rows=40):
    ids = [[n] * (1 + n % 3) for n in range(rows)]
    return compat.Dataset.from_dict({"x": range(rows), "ids": ids, "s": list("ab") * (rows // 2)})


def each_type():
    ds, stream = table(), table().to_iterable_dataset(2)
    return [ds, stream, compat.DatasetDict(a=ds), compat.IterableDatasetDict(a=stream)]


def is_ours(value):
    own = type(value) is getattr(compat, type(value).__name__)
    return own and all(map(is_ours, value.values() if isinstance(value, dict) else ()))


@pytest.fixture
def slow_reads(monkeypatch):
    """The keys of the reads that reach `datasets`."""
    keys, query = [], datasets.arrow_dataset.query_table

    def counted(table, key, indices=None):
        keys.append(key)
        return query(table, key, indices)

    monkeypatch.setattr(datasets.arrow_dataset, "query_table", counted)
    return keys


@pytest.mark.parametrize("name", TYPES)
def test_a_true_subclass_with_the_same_methods(name):
    ours, theirs = getattr(compat, name), getattr(datasets, name)
    assert issubclass(ours, theirs) and ours is not theirs
    public = [name for name in dir(theirs) if not name.startswith("_")]
    assert [name for name in dir(ours) if not name.startswith("_")] == public
    for name in public:
        if inspect.isfunction(method := getattr(theirs, name)):
            assert list(inspect.signature(getattr(ours, name)).parameters) == list(
                inspect.signature(method).parameters
            )


def test_every_other_name_is_that_of_datasets():
    scope = {}
    exec("from hfbridge.compat import *", scope)
    assert scope["Dataset"] is compat.Dataset and scope["Features"] is datasets.Features
    assert (compat.__version__, compat.config) == (datasets.__version__, datasets.config)
    assert pickle.loads(pickle.dumps(compat.load_dataset)) is compat.load_dataset
    assert not hasattr(compat, "Loader")


VERBS = [
    lambda ds: ds.map(dict),
    lambda ds: ds.filter(bool),
    lambda ds: ds.shuffle(seed=0),
    lambda ds: ds.with_format("torch"),
    lambda ds: ds.rename_column("x", "y").remove_columns("s").select_columns("y"),
    lambda ds: ds.cast_column("x", datasets.Value("int8")),
    lambda ds: pickle.loads(pickle.dumps(ds)),
    copy.copy,
    copy.deepcopy,
]


@pytest.mark.parametrize("verb", VERBS)
def test_each_type_stays_ours(verb):
    assert all(is_ours(verb(each)) for each in each_type())


def test_joins_parts_and_constructors_are_ours(tmp_path):
    ds, stream, splits, _ = each_type()
    for each in (ds, stream):
        joins = [compat.concatenate_datasets([each] * 2), compat.interleave_datasets([each] * 2)]
        parts = [each.take(3), each.skip(3), each.shard(2, 0), split_dataset_by_node(each, 0, 2)]
        assert all(map(is_ours, [*joins, *parts, each.batch(2), each.repeat(2)]))
    splits.save_to_disk(tmp_path / "saved")
    ds.to_json(file := str(tmp_path / "rows.jsonl"))
    made = [
        ds.train_test_split(5),
        ds.map(dict, num_proc=2),
        compat.Dataset.from_json(file),
        compat.Dataset.from_generator(lambda: iter([{"x": 1}])),
        compat.IterableDataset.from_generator(lambda: iter([{"x": 1}])),
        compat.load_from_disk(tmp_path / "saved"),
        compat.DatasetDict.load_from_disk(tmp_path / "saved"),
        compat.load_dataset("json", data_files=file),
        compat.load_dataset("json", data_files=file, streaming=True),
        *compat.load_dataset("json", data_files=file, split=["train[:2]", "train[2:]"]),
    ]
    assert all(map(is_ours, made))


def test_another_librarys_dataset_passes_a_programs_isinstance():
    class Own(compat.Dataset):
        def __getitem__(self, key):
            return {"x": torch.zeros(len(key))}

    plain = datasets.Dataset.from_dict({"x": [1, 2]})
    assert isinstance(plain, compat.Dataset) and not isinstance(plain, Own | compat.DatasetDict)
    own = Own.from_dict({"x": [1, 2]}).with_format("torch")
    assert type(own) is Own and next(iter(DataLoader(own, 2)))["x"].tolist() == [0, 0]


def test_local_files_load_as_in_datasets(tmp_path):
    (file := tmp_path / "a.csv").write_text("code;note\n007;NA\n")
    ours, theirs = (
        m.load_dataset("csv", data_files=str(file))["train"] for m in (compat, datasets)
    )
    assert ours[:] == theirs[:] == {"code;note": ["007;NA"]}


def test_loader_and_our_own_types_take_them():
    ds, stream, splits, _ = each_type()
    for each in (ds, stream):
        assert [x for batch in hfbridge.Loader(each, 7) for x in batch["x"]] == list(range(40))
    assert hfbridge.Dataset(ds)[3]["x"] == hfbridge.DatasetDict(splits)["a"][3]["x"] == np.int64(3)
    assert ds[3] == {"x": 3, "ids": [3], "s": "b"}


@pytest.mark.parametrize("format", [None, "numpy", "torch", "jax"])
def test_our_readers_do_the_reading(eager, slow_reads, format):
    ds = table().shuffle(seed=0).with_format(format)
    assert len(ds[list(range(20))]["ids"]) == 20 and len(list(ds)) == 40
    assert len(list(ds.iter(20))) == 2 and len(ds["x"][:]) == 40
    assert slow_reads == []


def test_a_few_reads_build_nothing_and_many_do(slow_reads, monkeypatch):
    clock = iter(np.arange(0, 10, 1e-4))
    monkeypatch.setattr(compat.faster_reads, "perf_counter", lambda: next(clock))
    ds = table().with_format("torch", ["x"])
    assert [ds[n % 40]["x"].item() for n in range(100)] == [n % 40 for n in range(100)]
    assert 5 < len(slow_reads) < 50


def test_an_iteration_changes_hands_without_losing_a_row(monkeypatch):
    ds = table(200).with_format("torch", ["x"])
    for size in (None, 7):
        fresh, seen = copy.copy(ds), []
        for item in fresh.iter(size, drop_last_batch=True) if size else fresh:
            seen += item["x"].reshape(-1).tolist()
            if len(seen) >= 21:
                fresh._wait = 0
        assert seen == list(range(196 if size else 200)) and fresh._reads._by_count


def test_changes_in_place_are_seen(eager):
    ds = compat.Dataset.from_dict({"image": [Image.new("RGB", (2, 2))] * 8, "x": range(8)})
    ds.set_format("torch")
    assert ds[:]["image"].shape == (8, 3, 2, 2) and torch.is_tensor(ds["x"][:])
    ds.info.features["image"].mode = "L"
    assert ds[:]["image"].shape == (8, 1, 2, 2)
    with ds.formatted_as("numpy", ["x"]):
        assert list(ds[:]) == ["x"] and isinstance(ds["x"][:], np.ndarray)
    assert torch.is_tensor(ds[0]["x"])


def test_an_edited_image_file_is_read_again(eager, tmp_path, slow_reads):
    Image.new("L", (2, 2), 1).save(file := tmp_path / "a.png")
    ds = compat.Dataset.from_dict({"image": [str(file)] * 8})
    ds = ds.cast_column("image", datasets.Image()).with_format("numpy")
    assert ds[:]["image"].tolist() == [[[1, 1], [1, 1]]] * 8
    Image.new("L", (1, 1), 9).save(file)
    assert ds[:]["image"].tolist() == [[[9]]] * 8 and slow_reads == []


def test_a_bad_image_raises_the_error_of_datasets(eager):
    files = [media.encode(media.pixels(2, 2))] * 8 + [b"junk"]
    ds = compat.concatenate_datasets([media.files(files)]).with_format("torch")
    with pytest.raises(Image.UnidentifiedImageError):
        ds[:]


def test_reading_changes_neither_a_pickle_nor_a_hash(eager):
    ds = table().with_format("torch")
    before = pickle.dumps(ds), datasets.fingerprint.Hasher.hash(ds)
    _ = ds[:], ds["x"][0]
    assert (pickle.dumps(ds), datasets.fingerprint.Hasher.hash(ds)) == before


def test_torchs_default_device_is_followed(eager):
    with torch.device("meta"):
        assert table().with_format("torch")[:]["x"].is_meta


@pytest.mark.parametrize("context", ["fork", "spawn"])
@pytest.mark.slow
def test_what_workers_decode_outlives_them(context, eager, monkeypatch):
    images = [Image.new("L", (2, 2), n + 50 * (context == "fork")) for n in range(16)]
    ds = compat.Dataset.from_dict({"image": images}).with_format("torch")
    first = torch.cat(
        [b["image"] for b in DataLoader(ds, 8, num_workers=1, multiprocessing_context=context)]
    )
    monkeypatch.setattr(ColumnTask, "run", None)
    assert torch.equal(ds[:]["image"], first)
    assert first[:, 0, 0, 0].tolist() == [image.getpixel((0, 0)) for image in images]
