"""`pack`, against lists packed by hand."""

import pickle
import random
from collections import Counter
from itertools import pairwise

import datasets
import numpy as np
import pytest
import torch
from versions import IS_DATASETS_4

import hfbridge
from hfbridge import Dataset, DatasetDict, IterableDataset, Loader, RowError
from hfbridge.streams import packing

STRATEGIES = ["concat", "best_fit"]
PADS = {"ids": -1, "labels": -100, "mask": False}


def documents(count, seed=0, longest=40):
    """Each token is a number of its own."""
    rng, ends = random.Random(seed), [0]
    for _ in range(count):
        ends.append(ends[-1] + rng.choice([0, 1, 3, 5, 8, rng.randrange(longest)]))
    ids = [list(range(a, b)) for a, b in pairwise(ends)]
    labels, mask = (
        [[f(n) for n in each] for each in ids] for f in (lambda n: 2 * n, lambda n: n % 2 == 0)
    )
    return Dataset({"ids": ids, "labels": labels, "mask": mask, "other": range(count)})


def rows_of(packed):
    return [{name: values.tolist() for name, values in row.items()} for row in packed]


def pieces_of(rows):
    """The runs of tokens between restarts of the positions, without the padding."""
    for row in rows:
        starts = [at for at, position in enumerate(row["position_ids"]) if position == 0]
        for a, b in pairwise([*starts, len(row["ids"])]):
            assert row["position_ids"][a:b] == list(range(b - a)) and starts[0] == 0
            if row["ids"][a:b] != [-1] * (b - a):
                yield tuple(row["ids"][a:b])


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr(packing, "_WINDOW_ROWS", 5)
    monkeypatch.setattr(packing, "_STREAMED_ROWS", 3)
    monkeypatch.setattr("hfbridge.api.packing._DOCUMENTS", 33)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow
def test_no_token_is_lost_and_columns_stay_aligned(strategy, seed):
    ds, length = documents(150, seed).shuffle(seed=seed), [16, 1, 7, 64][seed % 4]
    whole = [each for each in ds["ids"].tolist() if each]
    rows = rows_of(ds.pack(PADS, length, strategy))
    assert rows == rows_of(ds.to_iterable_dataset(3).pack(PADS, length, strategy))
    assert rows == rows_of(ds.to_iterable_dataset().map(dict).pack(PADS, length, strategy))
    for row in rows:
        assert list(row) == [*PADS, "position_ids"] and len(row["ids"]) == length
        assert row["labels"] == [-100 if n < 0 else 2 * n for n in row["ids"]]
        assert row["mask"] == [n >= 0 and n % 2 == 0 for n in row["ids"]]
    if strategy == "best_fit":
        wanted = [
            tuple(each[at : at + length]) for each in whole for at in range(0, len(each), length)
        ]
        assert Counter(pieces_of(rows)) == Counter(wanted)
    else:
        tokens, firsts = [n for each in whole for n in each], {each[0] for each in whole}
        cuts = [at for at, n in enumerate(tokens) if n in firsts or at % length == 0]
        assert list(pieces_of(rows)) == [
            tuple(tokens[a:b]) for a, b in pairwise([*cuts, len(tokens)])
        ]
        assert len(rows) == -(-len(tokens) // length)


def test_best_fit_fills_its_rows(monkeypatch):
    monkeypatch.undo()
    lengths = np.random.default_rng(0).lognormal(4, 1, 3000).astype(int)
    packed = Dataset({"ids": [[1] * n for n in lengths]}).pack({"ids": 0}, 128, "best_fit")
    assert packed[:]["ids"].mean() > 0.99 and packed[:]["ids"].sum() == lengths.sum()


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.slow
def test_a_packed_stream_is_an_ordinary_one(strategy):
    stream = documents(100).to_iterable_dataset(2).with_format("torch").pack(PADS, 8, strategy)
    rows = rows_of(stream)
    assert stream.features["ids"] == datasets.List(datasets.Value("int64"), length=8)
    assert list(stream.hf.with_format(None)) == rows_of(pickle.loads(pickle.dumps(stream))) == rows
    assert rows_of(hfbridge.concatenate_datasets([stream.take(3), stream.skip(3)])) == rows
    shard_by_shard = {} if IS_DATASETS_4 else {"max_buffer_input_shards": 1}
    shuffled = rows_of(stream.shuffle(seed=0, **shard_by_shard))
    assert sorted(map(str, shuffled)) == sorted(map(str, rows))
    halves = [piece for n in (0, 1) for piece in pieces_of(rows_of(stream.shard(2, n)))]
    assert sorted(n for piece in halves for n in piece) == sorted(
        n for p in pieces_of(rows) for n in p
    )
    loader = Loader(stream, 4)
    states = [loader.state_dict() for _ in loader]
    for step, state in enumerate(states, 1):
        loader.load_state_dict(state)
        assert [ids for b in loader for ids in b["ids"].tolist()] == [
            r["ids"] for r in rows[4 * step :]
        ]


def test_types_formats_splits_and_nothing_to_pack():
    ds = Dataset({"ids": [np.uint16([1, 2, 3])], "w": [np.float16([0.5, 1, 2])]})
    packed = (
        DatasetDict(a=ds, b=ds.select([]))
        .with_format("torch", dtype=None)
        .pack({"ids": 0, "w": np.nan}, 2)
    )
    assert [str(t.dtype) for t in packed["a"][:].values()] == [
        "torch.uint16",
        "torch.float16",
        "torch.int32",
    ]
    assert packed["a"][1]["w"].isnan().tolist() == [False, True] and len(packed["b"]) == 0


def test_a_dataset_on_disk_is_packed_to_disk_once_and_again_if_it_changes(tmp_path):
    documents(50).save_to_disk(tmp_path)
    ds = hfbridge.load_from_disk(tmp_path)
    first = ds.pack(PADS, 8)
    (file,) = tmp_path.glob("cache-*")
    written, rows = file.stat().st_mtime_ns, rows_of(first)
    assert rows_of(pickle.loads(pickle.dumps(ds.pack(PADS, 8)))) == rows
    assert file.stat().st_mtime_ns == written and rows_of(ds.pack(PADS, 9)) != rows
    state = (tmp_path / "state.json").read_text()
    documents(50, seed=1).save_to_disk(tmp_path)
    (tmp_path / "state.json").write_text(state)  # the same fingerprint
    assert rows_of(hfbridge.load_from_disk(tmp_path).pack(PADS, 8)) == rows_of(
        documents(50, seed=1).pack(PADS, 8)
    )


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([[1], [1], [1, 2]], "column 'labels', row 1: it has 1 items, where 'ids' has 2"),
        ([[1], [1, 2], None], "column 'labels', row 2: it is null"),
        ([[1], [1, None], [1, 2]], "column 'labels', row 1: it holds a null"),
    ],
)
def test_a_bad_row_is_named(labels, message, streamed):
    ds = Dataset({"ids": [[1], [1, 2], [1, 2]], "labels": labels})
    with pytest.raises(RowError, match=message):
        list((ds.to_iterable_dataset() if streamed else ds).pack({"ids": 0, "labels": 0}, 4))


@pytest.mark.parametrize("columns", [("a", "b"), ("b", "a")])
@pytest.mark.parametrize(
    ("cell", "message"), [([], "items, where"), (None, "it is null"), ([None], "holds a null")]
)
def test_a_bad_row_is_named_though_its_column_has_no_type(cell, message, columns):
    stream = IterableDataset.from_generator(lambda: iter([{"a": cell, "b": [1]}] * 3))
    with pytest.raises(RowError, match=f"row 0: .*{message}"):
        list(stream.pack(dict.fromkeys(columns, 0), 2))


def test_empty_documents_without_a_type_leave_the_tokens_as_they_are():
    rows = [{"a": []}] * 1100 + [{"a": [2**60 + 1]}] + [{"a": []}] * 1100
    packed = IterableDataset.from_generator(lambda: iter(rows)).pack({"a": 0}, 2)
    assert rows_of(packed) == [{"a": [2**60 + 1, 0], "position_ids": [0, 0]}]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    "options", [{"max_length": 4}, {"multiple_of": 5}, {"max_length": 2, "lengths": True}]
)
def test_the_padding_of_documents_leaves_packed_rows_whole(options, streamed):
    ds = Dataset({"ids": [[1, 2, 3], [4, 5, 6, 7, 8]], "position_ids": [[0], [0]]})
    ds = ds.to_iterable_dataset() if streamed else ds
    ds = ds.with_padding({"ids": 0, "position_ids": 0}, **options)
    before = rows_of(ds)
    (batch,) = Loader(ds.pack({"ids": 0}, 8), 4)
    assert batch["ids"].tolist() == [[1, 2, 3, 4, 5, 6, 7, 8]]
    assert batch["position_ids"].tolist() == [[0, 1, 2, 0, 1, 2, 3, 4]]
    assert "lengths" not in options or batch["ids_length"].tolist() == [8]
    assert rows_of(ds) == before


@pytest.mark.parametrize("streamed", [False, True])
def test_an_embedding_takes_the_positions(streamed):
    ds = Dataset({"ids": [[2, 3, 4], [3, 4]]})
    packed = (ds.to_iterable_dataset() if streamed else ds).pack({"ids": 0}, 5)
    embed = torch.nn.Embedding.from_pretrained(torch.arange(5.0)[:, None])
    for (batch,) in (Loader(packed, 1, device="cpu"), torch.utils.data.DataLoader(packed)):
        assert embed(batch["position_ids"]).flatten().tolist() == [0, 1, 2, 0, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ids"], "a pad value for each column"),
        ([{"nope": 0}], "no column 'nope'"),
        ([{"other": 0}], "column 'other' cannot be packed"),
        ([{"ids": 0.5}], "cannot be padded with 0.5"),
        ([{"position_ids": 0}], "by itself"),
        ([{"ids": 0}, 0], "length must be"),
        ([{"ids": 0}, 4, "bfd"], "must be 'concat' or 'best_fit'"),
    ],
)
def test_bad_arguments(arguments, message):
    for ds in (documents(5), documents(5).to_iterable_dataset()):
        with pytest.raises((TypeError, ValueError), match=message):
            ds.pack(*arguments)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("overlong", ["split", "truncate", "drop"])
@pytest.mark.parametrize("eos", [None, {"ids": 7, "labels": 8, "mask": True}])
@pytest.mark.slow
def test_eos_and_overlong_equal_editing_the_documents(strategy, overlong, eos, tmp_path):
    def edited(row):
        lists = {name: row[name] + ([eos[name]] if eos else []) for name in PADS}
        stop = {"split": None, "truncate": 8, "drop": 0}[overlong]
        return {name: items[:stop] if len(items) > 8 else items for name, items in lists.items()}

    documents(200).save_to_disk(tmp_path)
    ds = hfbridge.load_from_disk(tmp_path)
    ds.pack(PADS, 8, strategy)  # its cached file must not be taken
    wanted = rows_of(ds.map(edited).pack(PADS, 8, strategy))
    assert rows_of(ds.pack(PADS, 8, strategy, eos=eos, overlong=overlong)) == wanted
    stream = ds.to_iterable_dataset(3).pack(PADS, 8, strategy, eos=eos, overlong=overlong)
    next(iter(stopped := Loader(stream, 47)))
    (resumed := pickle.loads(pickle.dumps(Loader(stream, 47)))).load_state_dict(
        stopped.state_dict()
    )
    assert rows_of(stream) == wanted
    assert [ids for b in resumed for ids in b["ids"].tolist()] == [r["ids"] for r in wanted[47:]]


def test_one_eos_is_for_the_tokens_and_their_labels():
    ds = Dataset({name: [[3], []] for name in ("attention_mask", "input_ids", "labels", "tags")})
    pads = {"attention_mask": 0, "input_ids": 0, "labels": -100}
    assert rows_of(ds.pack(pads, 4, eos=9)) == [
        {
            "attention_mask": [3, 1, 1, 0],
            "input_ids": [3, 9, 9, 0],
            "labels": [3, 9, 9, -100],
            "position_ids": [0, 1, 0, 0],
        }
    ]
    for options, message in (
        ({"eos": 9}, "column 'tags' needs a last item too"),
        ({"eos": {"tag": 1}}, "no packed column 'tag'"),
        ({"eos": {"input_ids": 1, "tags": 0.5}}, "column 'tags' holds int64"),
        ({"overlong": "cut"}, "overlong='cut' must be"),
    ):
        with pytest.raises(ValueError, match=message):
            ds.pack({"input_ids": 0, "tags": 0}, **options)
