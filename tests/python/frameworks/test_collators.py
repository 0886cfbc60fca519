"""Our collators against those of transformers."""

import random

import datasets
import pytest
import tiny
import transformers
from torch.utils.data import DataLoader, Subset
from transformers.trainer_utils import RemoveColumnsCollator

import hfbridge
from hfbridge import collators, compat

pytestmark = pytest.mark.filterwarnings("ignore")
PADDING, TAGS, SEQ2SEQ = NAMES = [
    "DataCollatorWithPadding",
    "DataCollatorForTokenClassification",
    "DataCollatorForSeq2Seq",
]


@pytest.fixture
def padded_rows(monkeypatch):
    """A count for each batch that the tokenizer pads."""
    counts, pad = [], transformers.PreTrainedTokenizerBase.pad

    def counted(self, rows, **options):
        counts.append(len(rows))
        return pad(self, rows, **options)

    monkeypatch.setattr(transformers.PreTrainedTokenizerBase, "pad", counted)
    return counts


def columns(name, rng, count=11):
    lengths = [rng.randint(1, 9) for _ in range(count)]

    def lists(draw, lengths=lengths):
        return [[draw() for _ in range(length)] for length in lengths]

    found = {"input_ids": lists(lambda: rng.randrange(tiny.SIZE))}
    for extra in ("attention_mask", "token_type_ids", "special_tokens_mask"):
        if rng.random() < 0.6:
            found[extra] = lists(lambda: rng.randint(0, 1))
    label = rng.choice(["label", "labels", "labels", None])
    if label and name == PADDING:
        draw = rng.choice([rng.random, lambda: rng.randrange(3), lambda: [rng.random(), 0.0]])
        found[label] = [draw() for _ in lengths]
    elif label:
        own = lengths if name == TAGS else rng.sample(lengths, count)
        found[label] = lists(lambda: rng.randrange(tiny.SIZE), own)
    if rng.random() < 0.3:
        found["flag"] = [rng.random() < 0.5 for _ in lengths]
    return dict(rng.sample(list(found.items()), len(found)))


def batches(dataset, collator, **options):
    try:
        return [
            (
                type(batch),
                [(n, None if v is None else (v.dtype, v.tolist())) for n, v in batch.items()],
            )
            for batch in DataLoader(dataset, 4, collate_fn=collator, **options)
        ]
    except Exception as error:
        return type(error)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_batches_are_equal_and_no_row_is_padded_in_python(name, seed, padded_rows):
    rng = random.Random(seed)
    stored = columns(name, rng)
    tokenizer = tiny.tokenizer(padding_side=rng.choice(["left", "right"]))
    options = rng.choice([{}, {"padding": "longest"}, {"padding": "max_length", "max_length": 10}])
    options = options | {"pad_to_multiple_of": rng.choice([None, 4])}
    if name != PADDING:
        options["label_pad_token_id"] = rng.choice([-100, -1000])
    if name == SEQ2SEQ and options["label_pad_token_id"] == -100 and seed % 2:
        options["model"] = tiny.translator()
    format = rng.choice([None, None, "torch", "numpy"])

    def load(module):
        ds = module.Dataset.from_dict(stored).shuffle(seed=0)
        if "labels" in stored and name != PADDING and seed % 3 == 0:
            ds = ds.cast_column("labels", datasets.List(datasets.Value("uint8")))
        return ds

    ours = getattr(collators, name)(tokenizer, **options)
    theirs = getattr(transformers, name)(tokenizer, **options)
    found = batches(load(compat).with_format(format), ours), batches(load(hfbridge), ours)
    assert padded_rows == []
    assert found[0] == batches(load(datasets).with_format(format), theirs)
    assert found[1] == batches(load(datasets), theirs) and len(found[1]) == 3


IRREGULAR = {
    "text": ({"text": ["a", "b"]}, {}),
    "a null label": ({"labels": [None, 1]}, {}),
    "a list that nothing pads": ({"other": [[1], [1, 2]]}, {}),
    "a mask of other lengths": ({"attention_mask": [[1], [1]]}, {}),
    "no padding": ({}, {"padding": False}),
    "a row past max_length": ({}, {"padding": "max_length", "max_length": 2}),
    "numpy": ({}, {"return_tensors": "np"}),
    "empty rows": ({"input_ids": [[], []]}, {}),
    "floats for ids": ({"input_ids": [[1.5], [2.0, 3.0]]}, {}),
    "too many tags": ({"labels": [[1, 1, 1, 1], [1]]}, {}),
}


@pytest.mark.parametrize("case", IRREGULAR)
@pytest.mark.parametrize("name", NAMES)
def test_odd_rows_give_the_same_batch_or_error(name, case):
    extra, options = IRREGULAR[case]
    stored, tokenizer = {"input_ids": [[5, 6, 7], [8]], **extra}, tiny.tokenizer()
    found, wanted = (
        batches(module.Dataset.from_dict(stored), getattr(library, name)(tokenizer, **options))
        for module, library in ((compat, collators), (datasets, transformers))
    )
    assert found == wanted


def test_workers_subsets_and_the_columns_that_trainer_leaves_out(padded_rows):
    stored = {"input_ids": [[5, 6, 7], [8], [9, 9]], "text": ["a", "b", "c"]}
    ours = RemoveColumnsCollator(collators.DataCollatorWithPadding(tiny.tokenizer()), ["input_ids"])
    subset = Subset(hfbridge.Dataset(stored), [2, 1])
    for workers in (0, 1):
        (batch,) = DataLoader(subset, 2, collate_fn=ours, num_workers=workers)
        assert {name: values.tolist() for name, values in batch.items()} == {
            "input_ids": [[9, 9], [8, 2]],
            "attention_mask": [[1, 1], [1, 0]],
        }
    assert padded_rows == []


def test_a_subclass_and_a_transform_are_not_bypassed():
    class Reversing(collators.DataCollatorWithPadding):
        def __call__(self, rows):
            return super().__call__(rows[::-1])

    ds, tokenizer = compat.Dataset.from_dict({"input_ids": [[5], [6, 7]]}), tiny.tokenizer()
    (batch,) = DataLoader(ds, 2, collate_fn=Reversing(tokenizer))
    assert batch["input_ids"].tolist() == [[6, 7], [5, 2]]

    def first_token(batch):
        return {"input_ids": [ids[:1] for ids in batch["input_ids"]]}

    for changed in (
        ds.with_transform(first_token),
        hfbridge.Dataset(ds).with_batch_transform(first_token),
    ):
        (batch,) = DataLoader(changed, 2, collate_fn=collators.DataCollatorWithPadding(tokenizer))
        assert batch["input_ids"].tolist() == [[5], [6]]
