"""Every public member of `datasets`' four types, through the wrappers."""

import inspect
import rlcompleter
import sqlite3

import datasets
import numpy as np
import pytest
import torch

import hfbridge
from hfbridge import Dataset, DatasetDict, IterableDataset, IterableDatasetDict
from hfbridge.api.wrapper import Wrapper, unwrap, wrap
from hfbridge.distributed import split_dataset_by_node

FEATURES = datasets.Features(
    id=datasets.Value("int64"),
    ratio=datasets.Value("float64"),
    word=datasets.Value("string"),
    label=datasets.ClassLabel(names=["no", "yes"]),
)
COLUMNS = {
    "id": [5, 4, 3, 2, 1, 0],
    "ratio": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6],
    "word": list("ababab"),
    "label": [0, 1, 1, 0, 0, 1],
}
# The arguments of each verb that gives datasets back.
VERBS = {
    "add_column": ("extra", list(range(6))),
    "add_item": ({"id": 9, "ratio": 0.7, "word": "c", "label": 0},),
    "align_labels_with_mapping": ({"no": 1, "yes": 0}, "label"),
    "batch": (3,),
    "cast": (datasets.Features(FEATURES | {"id": datasets.Value("int16")}),),
    "cast_column": ("id", datasets.Value("int16")),
    "class_encode_column": ("word",),
    "decode": (False,),
    "filter": (lambda row: row["id"] > 1,),
    "flatten": (),
    "flatten_indices": (),
    "map": (lambda row: {"extra": 1},),
    "remove_columns": (["word"],),
    "rename_column": ("word", "text"),
    "rename_columns": ({"word": "text", "label": "y"},),
    "repeat": (2,),
    "reshard": (),
    "select": ([3, 0],),
    "select_columns": (["id", "ratio"],),
    "shard": (2, 1),
    "shuffle": (7,),
    "skip": (2,),
    "sort": ("ratio",),
    "take": (3,),
    "to_iterable_dataset": (2,),
    "train_test_split": (2, None, False),
}
# Those that give something else.
QUERIES = {
    "cleanup_cache_files": (),
    "is_index_initialized": ("id",),
    "list_indexes": (),
    "to_dict": (),
    "to_list": (),
    "to_pandas": (),
    "unique": ("ratio",),
}
WRITERS = {"save_to_disk", "to_csv", "to_json", "to_parquet", "to_sql"}
# These need a server or a package that the tests lack.
OUT_OF_REACH = ("index", "search", "nearest", "push_to_hub", "polars", "to_tf_dataset")


def original(kind):
    one = datasets.Dataset.from_dict(COLUMNS, FEATURES).select([1, 0, 2, 3, 5, 4])
    if kind in (IterableDataset, IterableDatasetDict):
        one = one.to_iterable_dataset(num_shards=2)
    return kind._hf_type(train=one, test=one) if issubclass(kind, dict) else one


def splits(value):
    return dict(value) if isinstance(value, dict) else {None: value}


def tagged(batch):
    return {"tagged": batch}


def shifted(batch):
    return batch | {"ratio": [np.add(ratio, 1).tolist() for ratio in batch["ratio"]]}


KINDS = [Dataset, DatasetDict, IterableDataset, IterableDatasetDict]
CALLS = [(kind, verb) for kind in KINDS for verb in VERBS if hasattr(kind._hf_type, verb)]


@pytest.mark.parametrize("kind", KINDS)
def test_every_public_member_is_reachable_and_covered_here(kind):
    theirs = original(kind)
    ours = wrap(theirs)
    assert type(ours) is kind
    for name in (name for name in dir(kind._hf_type) if not name.startswith("_")):
        assert name in dir(ours)
        if not callable(value := getattr(theirs, name)):
            assert name == "format" or getattr(ours, name) == value, name
            continue
        assert callable(getattr(ours, name))
        ours_itself = name in (*dir(kind), "set_epoch")  # tested where it is defined
        known = name in {*VERBS, *QUERIES, *WRITERS} or any(part in name for part in OUT_OF_REACH)
        assert ours_itself or known, name


@pytest.mark.parametrize(("kind", "verb"), CALLS)
@pytest.mark.slow
def test_a_verb_gives_the_same_rows_and_keeps_format_and_transforms(kind, verb):
    args = VERBS[verb]
    if verb == "shuffle" and kind is DatasetDict:
        args = (None, *args)
    theirs = getattr(original(kind), verb)(*args)
    plain = wrap(original(kind))
    formatted = plain.with_format("torch").with_batch_transform(tagged)
    results = [getattr(each, verb)(*args) for each in (plain, formatted)]
    results.append(getattr(plain.with_transform(shifted), verb)(*args))
    assert all(isinstance(r, Wrapper) and type(r.hf) is type(theirs) for r in results)
    for name, expected in splits(theirs).items():
        rows = list(expected)
        as_numpy, as_torch, transformed = (splits(result)[name] for result in results)
        assert [row["ratio"].tolist() for row in as_numpy] == [row["ratio"] for row in rows]
        assert as_numpy.features == expected.features
        assert type(next(iter(as_torch))["tagged"]["id"]) is torch.Tensor
        if verb != "map":  # which stores what its callback sees, as in `datasets`
            for each in (as_numpy, as_torch, transformed):
                assert list(each.with_batch_transform(None).with_format(None)) == rows
            assert next(iter(transformed))["ratio"] == np.add(rows[0]["ratio"], 1).tolist()


@pytest.mark.parametrize(("kind", "verb"), [c for c in CALLS if c[0] in (Dataset, IterableDataset)])
@pytest.mark.slow
def test_a_verb_keeps_hidden_columns_hidden(kind, verb):
    shown = ["id", "word"]
    result = getattr(wrap(original(kind)).with_format("torch", shown), verb)(*VERBS[verb])
    for split in splits(result).values():
        names = set(next(iter(split)))
        assert "id" in names and not names & {"ratio", "label", "y"}
        assert ("text" in names) == verb.startswith("rename")


def answer(dataset, verb, args):
    result = getattr(dataset, verb)(*args)
    return repr(list(result) if inspect.isgenerator(result) else result)  # as `datasets` 4 gives


@pytest.mark.parametrize("kind", KINDS)
def test_queries_ignore_the_format(kind):
    theirs = original(kind)
    for verb, args in QUERIES.items():
        for ours in (wrap(theirs).with_format("torch"), wrap(theirs).with_transform(shifted)):
            if hasattr(theirs, verb):
                assert answer(ours, verb, args) == answer(theirs, verb, args)


@pytest.mark.parametrize("kind", [Dataset, IterableDataset])
def test_writers_write_what_datasets_writes(kind, tmp_path):
    theirs = original(kind)
    ours = wrap(theirs).with_format("torch").with_batch_transform(tagged)
    for verb in ("to_csv", "to_json", "to_parquet"):
        if hasattr(theirs, verb):
            getattr(ours, verb)(tmp_path / "ours")
            getattr(theirs, verb)(tmp_path / "theirs")
            assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()
    if hasattr(theirs, "to_sql"):
        database = sqlite3.connect(":memory:")
        ours.to_sql("rows", database)
        assert database.execute("select ratio from rows").fetchone() == (0.2,)
        database.close()


@pytest.mark.parametrize("kind", [Dataset, DatasetDict])
@pytest.mark.parametrize("format", ["numpy", "torch"])
def test_saving_keeps_rows_and_format(kind, format, tmp_path):
    wrap(original(kind)).with_format(format).save_to_disk(tmp_path)
    for split in splits(hfbridge.load_from_disk(tmp_path)).values():
        assert (split.to_dict(), split.format["type"]) == (original(Dataset).to_dict(), format)


@pytest.mark.parametrize("kind", [Dataset, IterableDataset])
@pytest.mark.parametrize("verb", ["concatenate_datasets", "interleave_datasets"])
def test_combined_datasets_read_as_the_first(kind, verb):
    theirs = original(kind)
    first = wrap(theirs).with_format("torch").with_batch_transform(lambda batch: batch["id"])
    expected = [row["id"] for row in getattr(datasets, verb)([theirs, theirs])]
    combined = getattr(hfbridge, verb)([first, theirs])
    assert torch.stack(list(combined)).tolist() == expected


@pytest.mark.parametrize("kind", [Dataset, IterableDataset])
def test_split_dataset_by_node(kind):
    whole = wrap(original(kind)).with_batch_transform(lambda batch: batch["id"])
    assert [list(split_dataset_by_node(whole, rank, 2)) for rank in (0, 1)] == [
        [4, 5, 3],
        [2, 0, 1],
    ]


def test_padding_follows_a_renamed_column():
    padded = Dataset({"a": [[1], [2, 3]]}).with_padding({"a": 0})
    for renamed in (padded.rename_column("a", "b"), padded.rename_columns({"a": "b"})):
        assert renamed[:]["b"].tolist() == [[1, 0], [2, 3]]


@pytest.mark.parametrize("kind", KINDS)
def test_printing_completion_and_help(kind):
    theirs = original(kind)
    ours = wrap(theirs)
    assert repr(ours) == str(ours) == repr(theirs)
    assert unwrap(ours) is theirs
    completions = rlcompleter.Completer({"ds": ours}).attr_matches("ds.")
    assert {"ds.shuffle(", "ds.with_padding(", "ds.hf"} <= set(completions)
    assert ours.shuffle.__doc__ == theirs.shuffle.__doc__
    with pytest.raises(AttributeError, match=f"'{kind.__name__}' object has no attribute 'shufle'"):
        ours.shufle()


def test_the_rest_of_datasets_imports_from_here():
    assert (hfbridge.Features, hfbridge.Image) == (datasets.Features, datasets.Image)
    assert "from_csv" in dir(Dataset)
