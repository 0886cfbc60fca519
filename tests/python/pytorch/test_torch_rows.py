"""A stock torch DataLoader over a `Dataset`."""

import copy
import json
import operator
import pickle
from collections import namedtuple

import numpy as np
import pyarrow as pa
import pytest
import torch
from PIL import Image
from torch.utils.data import (
    BatchSampler,
    ConcatDataset,
    DataLoader,
    StackDataset,
    Subset,
    default_collate,
    random_split,
)

import hfbridge
from hfbridge import Dataset

PIXELS = np.arange(10 * 6, dtype=np.uint8).reshape(10, 2, 3)
Pair = namedtuple("Pair", "x y")


@pytest.fixture(scope="module")
def ds(tmp_path_factory):
    columns = {
        "x": range(10),
        "image": list(map(Image.fromarray, PIXELS)),
        "ids": [[row] * (1 + row // 4) for row in range(10)],
        "text": list("abcdefghij"),
        "day": np.arange(10).astype("datetime64[D]"),
    }
    Dataset(columns).save_to_disk(folder := tmp_path_factory.mktemp("saved"))
    return hfbridge.load_from_disk(folder).with_format("torch")


def check(batches, rows):
    """Each batch has the form and values of `ds[its rows]`, written out."""
    seen = []
    for batch in batches:
        at = batch["x"].tolist()
        assert type(batch) is dict
        assert torch.equal(batch["image"], torch.from_numpy(PIXELS[at][:, None]))
        assert type(batch["ids"]) is list
        assert [ids.tolist() for ids in batch["ids"]] == [[row] * (1 + row // 4) for row in at]
        assert batch["text"] == ["abcdefghij"[row] for row in at]
        assert batch["day"].astype("datetime64[D]").astype(int).tolist() == at
        seen += at
    assert seen == list(rows)


@pytest.mark.parametrize("context", [None, "fork", "spawn"])
@pytest.mark.slow
def test_batches_need_no_collate_fn(ds, context):
    workers = {"num_workers": 1 + (context == "fork"), "multiprocessing_context": context}
    order = [9, 0, 3, 3, 8, 1, -1]
    check(DataLoader(ds, 4, sampler=order, **workers if context else {}), [*order[:-1], 9])


def test_whole_batches_are_passed_on_and_not_restacked(ds):
    made = []
    watched = ds.with_batch_transform(lambda batch: made.append(batch) or batch)
    batches = list(DataLoader(watched, 4))
    assert [b["image"] is m["image"] for b, m in zip(batches, made, strict=True)] == [True] * 3


def test_torchs_dataset_wrappers(ds):
    check(DataLoader(Subset(Subset(ds, [7, 2, 9, 4]), [3, 0, 1]), 2), [4, 7, 2])
    for part in random_split(ds, [7, 3], torch.Generator().manual_seed(0)):
        check(DataLoader(part, 4), part.indices)
    check(DataLoader(ConcatDataset([ds, ds.select([5, 0])]), 4), [*range(10), 5, 0])
    stacked = list(DataLoader(StackDataset(ds, ds.select(range(9, -1, -1))), 4))
    check([first for first, _ in stacked], range(10))
    check([second for _, second in stacked], range(9, -1, -1))
    check(
        DataLoader(ds, None, sampler=BatchSampler(range(10), 4, False), collate_fn=dict), range(10)
    )


def test_rows_of_several_padded_datasets_are_padded_together():
    parts = [Dataset({"ids": rows}).with_format("torch") for rows in ([[1]], [[2, 3], [4]])]
    parts = [part.with_padding({"ids": 9}, side="left", mask=True, lengths=True) for part in parts]
    (batch,) = DataLoader(ConcatDataset(parts), 3)
    assert batch["ids"].tolist() == [[9, 1], [2, 3], [9, 4]]
    assert batch["ids_mask"].tolist() == [[False, True], [True, True], [False, True]]
    assert batch["ids_length"].tolist() == [1, 2, 1]


def test_the_numpy_format_collates_to_tensors_and_keeps_nulls():
    ds = Dataset({"x": np.float64([0.1, 0.2]), "n": [1, None]})
    for collate in (None, lambda rows: default_collate([row for row in rows if row["x"]])):
        (batch,) = DataLoader(ds, 2, collate_fn=collate)
        assert torch.equal(batch["x"], torch.tensor([0.1, 0.2], dtype=torch.float64))
        assert batch["n"].tolist() == [1, None]


@pytest.mark.parametrize(
    "transform", [None, lambda batch: {"x": torch.tensor(batch["x"]), "y": tuple(batch["text"])}]
)
def test_other_formats_collate_as_with_datasets(ds, transform):
    ours = ds.select_columns(["x", "text"]).with_format(None)
    ours = ours.with_transform(transform) if transform else ours
    for each in (ours, ours.with_format("pandas")):
        assert repr(list(DataLoader(each, 4))) == repr(list(DataLoader(each.hf, 4)))


@pytest.mark.parametrize(
    "use",
    [
        *(len, list, dict, bool, repr, sorted, copy.copy, copy.deepcopy),
        *map(operator.methodcaller, ["keys", "items", "copy", "popitem"]),
        lambda row: list(row.values()),
        lambda row: (row.get("x"), "x" in row, row.pop("text"), row.setdefault("x", 0)),
        lambda row: ({**row}, row | {"x": 1}, {"x": 1} | row, (lambda **kw: kw)(**row)),
        lambda row: {"x": 0, "text": "a"} == row,  # noqa: SIM300
        lambda row: list(reversed(row)),
        lambda row: pickle.loads(pickle.dumps(row)),
        lambda row: type(row)(x=1),
    ],
)
def test_a_collate_fn_gets_a_list_of_dicts(ds, use):
    narrow = ds.select_columns(["x", "text"])
    rows = next(iter(DataLoader(narrow, 2, collate_fn=lambda rows: rows)))
    assert type(rows) is list and isinstance(rows[0], dict)
    expected = [use({"x": torch.tensor(x), "text": text}) for x, text in enumerate("ab")]
    assert repr(list(map(use, rows))) == repr(expected)


@pytest.mark.parametrize(
    "use",
    [
        *(len, list, tuple, repr, copy.copy, lambda row: pickle.loads(pickle.dumps(row))),
        lambda row: (row[-1], row[:1], [*row], list(reversed(row)), row.index("b"), "b" in row),
        lambda row: (row + row, (0,) + row, row * 2, row == (1, "b")),  # noqa: RUF005
        lambda row: type(row)([1, 2]),
    ],
)
def test_a_collate_fn_gets_a_list_of_tuples(ds, use):
    pairs = ds.with_batch_transform(operator.itemgetter("x", "text"))
    rows = next(iter(DataLoader(pairs, 2, collate_fn=lambda rows: rows)))
    assert isinstance(rows[1], tuple)
    assert repr(use(rows[1])) == repr(use((torch.tensor(1), "b")))


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda rows: rows[1].update(x=torch.tensor(7)), [0, 7, 2]),
        (lambda rows: operator.setitem(rows[2], "x", torch.tensor(7)), [0, 1, 7]),
        (lambda rows: rows[0]["x"].add_(7), [7, 1, 2]),
        (lambda rows: rows.reverse(), [2, 1, 0]),
        (lambda rows: rows.pop(), [0, 1]),
        (lambda rows: rows.append(rows[0]), [0, 1, 2, 0]),
        (lambda rows: operator.setitem(rows, 1, rows[2]), [0, 2, 2]),
        (lambda rows: operator.setitem(rows, 0, dict(rows[1])), [1, 1, 2]),
    ],
)
def test_the_edits_of_a_collate_fn_count(ds, edit, expected):
    def collate(rows):
        edit(rows)
        return default_collate(rows)

    batch = next(iter(DataLoader(ds.remove_columns("day"), 3, collate_fn=collate)))
    assert batch["x"].tolist() == expected


def test_a_collate_fn_may_pad_add_and_remove_entries(ds):
    def collate(rows):
        for row in rows:
            del row["image"]
            row.update(ids=torch.nn.functional.pad(row["ids"], (0, 2 - len(row["ids"]))))
            row["size"] = len(row.pop("text"))
        return default_collate(rows)

    (batch,) = DataLoader(ds, 2, sampler=[3, 4], collate_fn=collate)
    assert list(batch) == ["x", "ids", "day", "size"]
    assert (batch["ids"].tolist(), batch["size"].tolist()) == ([[3, 0], [4, 4]], [1, 1])


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("pack", [lambda x, y: (x, y), Pair])
def test_a_batch_transform_gives_pairs(ds, pack, workers):
    pairs = ds.with_batch_transform(lambda batch: pack(batch["image"] / 255, batch["x"]))
    for source in (pairs, ConcatDataset([pairs])):
        labels = []
        context = "fork" if workers else None  # torch does not send a lambda
        for x, y in DataLoader(source, 4, num_workers=workers, multiprocessing_context=context):
            assert torch.equal(x, torch.from_numpy(PIXELS[y.numpy()][:, None]) / 255)
            labels += y.tolist()
        assert labels == list(range(10))


def test_edited_pairs_keep_their_ragged_column(ds):
    pairs = ds.with_batch_transform(operator.itemgetter("x", "ids"))
    collate = lambda rows: default_collate([row for row in rows if row[0] != 4])  # noqa: E731
    ((x, ids),) = DataLoader(pairs, 3, sampler=[3, 4, 5], collate_fn=collate)
    assert (x.tolist(), [cell.tolist() for cell in ids]) == ([3, 5], [[3], [5, 5]])


@pytest.mark.parametrize("wrap", [lambda ds: ds, lambda ds: Subset(ds, [0, 1])])
def test_rows_are_whole_for_code_written_in_c(wrap):
    def collated(ds, collate):
        return next(iter(DataLoader(wrap(ds), 2, collate_fn=collate)))

    rows = [{"q": "sun", "a": "hot"}, {"q": "ice", "a": "cold"}]
    assert json.loads(collated(Dataset.from_list(rows), json.dumps)) == rows
    assert collated(Dataset.from_list(rows), pa.array).to_pylist() == rows
    pairs = Dataset({"x": [[1], [2]], "y": [[3], [4]]}).with_format("torch")
    pairs = pairs.with_batch_transform(operator.itemgetter("x", "y"))
    assert collated(pairs, lambda rows: [torch.cat(r).tolist() for r in rows]) == [[1, 3], [2, 4]]


def test_a_dataset_of_ones_own_gets_every_row(ds):
    class Reversed(Subset):
        def __getitems__(self, keys):
            return super().__getitems__(keys)[::-1]

    check(DataLoader(Reversed(ds, [1, 2, 3]), 3), [3, 2, 1])
