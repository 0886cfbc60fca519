"""The collators for language models, and `collate_fn` under a `Loader`."""

import pickle
import random

import datasets
import numpy as np
import pytest
import tiny
import torch
import transformers
from torch.utils.data import DataLoader

from hfbridge import Dataset, Loader, collators, compat
from hfbridge.collators import DataCollatorForPacking
from hfbridge.pytorch.links import Link

MASKING = tiny.tokenizer(mask_token="w36")


@pytest.fixture
def no_rows(monkeypatch):
    """Call it to forbid the slow way from then on."""
    return lambda: monkeypatch.setattr(collators._ReadsSources, "_batch_from_rows", None)


def plain(batches):
    return [[(n, v.dtype, v.tolist()) for n, v in batch.items()] for batch in batches]


def documents(count=30, seed=0):
    rng = random.Random(seed)
    return [rng.choices(range(tiny.SIZE), k=rng.randint(2, 9)) for _ in range(count)]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mlm": False},
        {"seed": 3, "pad_to_multiple_of": 4},
        {"mlm_probability": 0.6, "mask_replace_prob": 0.3, "random_replace_prob": 0.5},
    ],
)
@pytest.mark.parametrize("marked", [False, True])
def test_language_modelling_draws_as_transformers_does(options, marked, no_rows):
    stored = {"input_ids": (ids := documents())}
    if marked:
        stored["special_tokens_mask"] = [[token % 2 for token in row] for row in ids]

    def batches(module, library):
        torch.manual_seed(0)
        collator = library.DataCollatorForLanguageModeling(MASKING, **options)
        return plain(DataLoader(module.Dataset.from_dict(stored), 8, collate_fn=collator))

    wanted = batches(datasets, transformers)
    assert batches(datasets, collators) == wanted
    no_rows()
    assert batches(compat, collators) == wanted


@pytest.mark.parametrize("kind", ["dataset", "stream"])
def test_a_loaders_masks_depend_on_its_seed_alone(kind, no_rows):
    ds = Dataset({"input_ids": documents()})
    ds = ds.to_iterable_dataset() if kind == "stream" else ds
    collator = collators.DataCollatorForLanguageModeling(MASKING, mlm_probability=0.5)

    def loader(ds=ds, seed=0, **options):
        return Loader(ds, 8, seed=seed, collate_fn=collator, **options)

    by_rows = plain(loader(ds.with_format("torch").with_batch_transform(dict)))
    no_rows()
    first = plain(whole := loader())
    assert first == by_rows == plain(loader(num_threads=2)) == plain(loader(num_workers=1))
    assert first == plain(loader(device="cpu")) == plain(pickle.loads(pickle.dumps(loader())))
    assert plain(whole) != first != plain(loader(seed=1))
    next(iter(stopped := loader()))
    (resumed := loader()).load_state_dict(stopped.state_dict())
    assert plain(resumed) == first[1:]


@pytest.mark.parametrize(
    ("stored", "is_fast"),
    [
        ({"text": ["a", "b"], "ids": [[1, 2], [3, 4]], "label": [0, 1]}, True),
        ({"label": [0.5, 1.0], "flag": [True, False], "x": [[[0.1]], [[0.2]]]}, True),
        ({"label_ids": [[1], [2]], "labels": [[3], [4]]}, True),
        ({"ids": [[1], [2], [3, 4], [5, 6]]}, True),
        ({"label": [True, False]}, False),
        ({"label": [None, 1], "x": [1, 2]}, False),
    ],
)
def test_the_default_collator(stored, is_fast, no_rows):
    theirs = datasets.Dataset.from_dict(stored)
    wanted = plain(DataLoader(theirs, 2, collate_fn=transformers.default_data_collator))
    if is_fast:
        no_rows()
    ours = compat.Dataset(theirs)
    for make, ds in (DataLoader, ours), (Loader, theirs), (Loader, theirs.to_iterable_dataset()):
        assert plain(make(ds, 2, collate_fn=collators.default_data_collator)) == wanted


@pytest.mark.parametrize("options", [{}, {"num_threads": 2}, {"num_workers": 1}])
@pytest.mark.parametrize("kind", ["dataset", "stream"])
def test_collate_fn_gets_rows_and_transform_its_result(kind, options):
    rows = [{"x": n, "ids": [n] * (n + 1), "text": "abcde"[n]} for n in range(5)]
    theirs = datasets.Dataset.from_list(rows)
    theirs = theirs.to_iterable_dataset() if kind == "stream" else theirs
    assert list(Loader(theirs, 3, collate_fn=list, **options)) == [rows[:3], rows[3:]]

    def joined(rows):
        return np.concatenate([row["ids"] for row in rows])

    ours = Loader(theirs.with_format("numpy"), 3, collate_fn=joined, transform=sum, **options)
    assert list(ours) == [8, 32]


def test_collate_fn_does_not_get_skipped_rows():
    ds = Dataset({"x": [1, None, 3]}).with_format("torch")
    with pytest.warns(UserWarning, match="skipping"):
        (rows,) = Loader(ds, 3, collate_fn=list, on_error="skip")
    assert rows == [{"x": 1}, {"x": 3}]
    with pytest.raises(TypeError, match="collate_fn must be callable"):
        Loader(ds, collate_fn=True)


def test_a_collator_that_cannot_make_an_empty_batch_is_explained():
    ds = Dataset({"x": [1, None]}).with_format("torch")
    options = {"rank": 1, "world_size": 2, "on_error": "skip"}
    with pytest.warns(UserWarning, match="skipping"):
        assert list(Loader(ds, collate_fn=list, **options)) == [[]]
    with pytest.raises(ValueError, match=r"every row of this batch was skipped.*'x', row 1"):
        list(Loader(ds, collate_fn=collators.default_data_collator, **options))


def test_the_batches_of_a_collator_are_sent_ahead(monkeypatch):
    arrived, send = [], Link.send
    monkeypatch.setattr(Link, "send", lambda *args: arrived.extend(args[2]) or send(*args))
    collator = collators.DataCollatorWithPadding(MASKING)
    (batch,) = Loader(Dataset({"input_ids": [[5], [6, 7]]}), 2, collate_fn=collator, device="meta")
    assert type(batch) is transformers.BatchEncoding and batch.input_ids.is_meta
    assert [name for name, _ in arrived] == ["input_ids", "attention_mask"]


# The pad id, 1, also ends the documents.
TEXTS = [[5, 6, 7, 1], [8, 1], [4, 4, 1]]
OWN_LABELS = [[-100, -100, 7, 1], [8, 1], [4, 4, 1]]


@pytest.mark.parametrize(
    ("pads", "pad_token_id", "second"),
    [
        ({}, None, 6),
        ({}, 1, 6),
        ({"attention_mask": 0}, None, 6),
        ({"labels": -100}, None, -100),
        ({"labels": 1}, 1, -100),
    ],
)
def test_packed_labels(pads, pad_token_id, second, no_rows):
    masks = [[1] * len(text) for text in TEXTS]
    ds = Dataset({"input_ids": TEXTS, "labels": OWN_LABELS, "attention_mask": masks})
    packed, collator = ds.pack({"input_ids": 1} | pads, 6), DataCollatorForPacking(pad_token_id)
    wanted = {
        "input_ids": (torch.int64, [[5, 6, 7, 1, 8, 1], [4, 4, 1, 1, 1, 1]]),
        "position_ids": (torch.int64, [[0, 1, 2, 3, 0, 1], [0, 1, 2, 0, 1, 2]]),
        "labels": (torch.int64, [[-100, second, 7, 1, -100, 1], [-100, 4, 1, -100, -100, -100]]),
    }
    found = [collator(list(packed.with_format(format))) for format in (None, "numpy", "torch")]
    no_rows()
    for source in (packed, packed.to_iterable_dataset()):
        found += Loader(source, 2, collate_fn=collator)
    for batch in found:
        assert {name: (v.dtype, v.tolist()) for name, v in batch.items()} == wanted


def test_boundaries_are_those_of_transformers():
    options = {"return_flash_attn_kwargs": True, "return_seq_idx": True}
    texts = [[5, 6, 7], [8], [4, 3], [9, 2]]
    wanted = transformers.DataCollatorWithFlattening(**options)([{"input_ids": t} for t in texts])
    packed = Dataset({"input_ids": texts}).pack({"input_ids": 0}, 4)
    (found,) = Loader(packed, 2, collate_fn=DataCollatorForPacking(**options))
    torch.testing.assert_close(found, wanted)


@pytest.mark.parametrize("flat", [False, True])
def test_the_loss_of_a_packed_batch_is_that_of_its_documents(flat):
    ids, model = tiny.tokenizer()(tiny.texts(12))["input_ids"], tiny.causal_model()
    packed = Dataset({"input_ids": ids}).pack({"input_ids": 2}, 24, "best_fit")
    (batch,) = Loader(packed, 99, collate_fn=DataCollatorForPacking(return_flash_attn_kwargs=flat))
    alone = [(len(each) - 1) * model(t := torch.tensor([each]), labels=t).loss for each in ids]
    wanted = sum(alone) / sum(len(each) - 1 for each in ids)
    torch.testing.assert_close(model(**batch, use_cache=False).loss, wanted, rtol=0, atol=2e-6)


def test_a_collator_that_does_not_fit_the_rows_says_so():
    ds = Dataset({"input_ids": TEXTS})
    causal = collators.DataCollatorForLanguageModeling(MASKING, mlm=False)
    with pytest.warns(UserWarning, match="attend to each other"):
        list(Loader(ds.pack({"input_ids": 2}, 6), 2, collate_fn=causal))
    for size, message in (1, "no 'position_ids'"), (2, "one length"):
        with pytest.raises(ValueError, match=message):
            list(Loader(ds, size, collate_fn=DataCollatorForPacking()))
    with pytest.raises(TypeError, match="pad_token_id must be an integer"):
        DataCollatorForPacking(MASKING)
