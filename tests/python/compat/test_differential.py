"""Random schemas, verbs, formats and reads, through `compat` and through `datasets`."""

import copy
import os
import pickle
import random
from itertools import islice

import datasets
import numpy as np
import pytest
import torch
from cases import CASES, LAYOUTS
from identical import outcome
from random_data import random_dataset
from torch.utils.data import DataLoader

from hfbridge import compat
from hfbridge.compat import forms, reads
from hfbridge.compat.classes import adopt

pytestmark = [pytest.mark.usefixtures("eager"), pytest.mark.filterwarnings("ignore")]
SEEDS = int(os.environ.get("HFBRIDGE_TEST_SEEDS", 80))
FORMATS = [
    *[(None, {}), ("numpy", {}), ("torch", {})] * 3,
    ("jax", {}),
    ("numpy", {"dtype": None}),
    ("numpy", {"dtype": "float64"}),
    ("torch", {"dtype": torch.float64}),
    ("torch", {"dtype": None, "device": "cpu"}),
    ("arrow", {}),
    ("pandas", {}),
]


@pytest.fixture(autouse=True)
def few_rows_suffice(monkeypatch):
    monkeypatch.setattr(forms, "FEW", 2)
    monkeypatch.setattr(reads, "_BLOCK", 5)


def verb(rng, hf):
    count, name, seed = len(hf), rng.choice(hf.column_names), rng.randrange(99)
    return rng.choice(
        [
            lambda ds: ds.shuffle(seed=seed),
            lambda ds: ds.select(range(count // 2, count)),
            lambda ds: ds.repeat(2),
            lambda ds: ds.rename_column(name, name + "_"),
            lambda ds: ds.select_columns(name),
            lambda ds: ds.flatten(),
            lambda ds: ds.flatten_indices(),
            lambda ds: ds.add_column(f"n{seed}", list(range(count))),
            lambda ds: ds.map(lambda _, i: {f"m{seed}": [i] * (i % 3)}, with_indices=True),
            lambda ds: ds.filter(lambda _, i: i % 3 != 1, with_indices=True),
            lambda ds: ds.train_test_split(0.3, seed=seed)["train"],
            lambda ds: pickle.loads(pickle.dumps(ds)),
            copy.deepcopy,
        ]
    )


def formatting(rng, hf):
    name, kwargs = rng.choice(FORMATS)
    columns = rng.choice([None, None, rng.sample(hf.column_names, 1), hf.column_names[::-1]])
    everything = rng.random() < 0.15
    return lambda ds: ds.with_format(name, columns, everything, **kwargs)


def some_reads(rng, hf):
    count, name, size = len(hf), rng.choice(hf.column_names), rng.randint(1, 6)
    rows, row = rng.choices(range(count), k=rng.randint(2, 9)), rng.randrange(count)
    keys = [row, np.int32(row), row - count, rows, np.array(rows), [row] * 3, slice(None), name]
    keys += [slice(row, None), slice(None, None, -2), range(row, count)]
    odd = [count, [], [-1, 0], [count], [True, False], tuple(rows), torch.tensor(rows), True, 1.0]
    odd += [slice(0, 0), range(count + 1), np.array(row), np.array([-1]), None, "no such column"]
    return {
        **{repr(key): lambda ds, key=key: ds[key] for key in keys + rng.sample(odd, 3)},
        "cell of a column": lambda ds: ds[name][row],
        "cells of a column": lambda ds: ds[name][rows],
        "iteration": list,
        "iter": lambda ds: list(ds.iter(size, drop_last_batch=size % 2)),
        "rows for a collator": lambda ds: ds.__getitems__(rows),
        "DataLoader": lambda ds: list(islice(DataLoader(ds, size), 3)),
    }


def assert_alike(rng, ours, theirs):
    assert type(ours) is compat.Dataset and type(theirs) is datasets.Dataset
    assert (ours.features, ours.format) == (theirs.features, theirs.format)
    for what, read in some_reads(rng, theirs).items():
        assert outcome(read, ours) == outcome(read, theirs), (what, theirs.format, theirs.features)


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.slow
def test_random_programs(seed, tmp_path):
    rng, theirs = random.Random(seed), random_dataset(seed, tmp_path)
    ours = adopt(copy.copy(theirs))
    for choose in (formatting, verb, formatting):
        step = choose(rng, theirs)
        try:
            theirs = step(theirs)
        except Exception as error:
            with pytest.raises(type(error)):
                step(ours)
            continue
        ours = step(ours)
        assert ours._fingerprint == theirs._fingerprint
        if not theirs.column_names:
            return
        assert_alike(rng, ours, theirs)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_every_kind_of_column(name, tmp_path):
    rng = random.Random(name)
    theirs, _ = rng.choice(list(LAYOUTS.values()))(CASES[name].build(), tmp_path)
    ours = adopt(copy.copy(theirs))
    for format in (None, "numpy", "torch"):
        assert_alike(rng, ours.with_format(format), theirs.with_format(format))
