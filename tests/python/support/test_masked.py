"""A null stays a null, or at least is no number, in the usual things that people do to a batch."""

import pickle

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, default_collate

from hfbridge import Dataset

DS = Dataset({"n": [30, None, 50], "f": [1.5, 2.5, None], "v": [[0.5, None], None, [1, 2]]})


@pytest.mark.parametrize(
    "read",
    [
        lambda: DS[:]["f"],
        lambda: DS[:]["v"],
        lambda: DS[0]["v"],
        lambda: DS[:]["n"].astype("float32"),
        lambda: DS[:]["n"] / 100,
        lambda: 2 * DS[:]["f"],
        lambda: DS.with_format("numpy", dtype="float64")[:]["n"],
        lambda: DS.with_padding({"v": 0})[:]["v"],
        lambda: pickle.loads(pickle.dumps(DS[:]["f"])),
        lambda: next(iter(DataLoader(DS, 3, collate_fn=lambda r: default_collate(r[::-1]))))["f"],
    ],
)
def test_floats_hold_nan_under_the_mask(read):
    values = read()
    assert values.mask.any()
    assert torch.from_numpy(values).isnan().tolist() == values.mask.tolist()


def test_dates_hold_nat_under_the_mask():
    days = np.ma.masked_array(np.array([1, 2], "datetime64[D]"), [True, False])
    assert np.isnat(np.asarray(Dataset({"d": days})[:]["d"])).tolist() == [True, False]


@pytest.mark.parametrize(
    ("join", "expected"),
    [
        (lambda n, f: np.stack([n, f], 1), [[30, 1.5], [None, 2.5], [50, None]]),
        (lambda n, f: np.column_stack((n, f)), [[30, 1.5], [None, 2.5], [50, None]]),
        (lambda n, f: np.dstack([n, f]), [[[30, 1.5], [None, 2.5], [50, None]]]),
        (lambda n, f: np.vstack([n, [1, 2, 3]]), [[30, None, 50], [1, 2, 3]]),
        (lambda n, f: np.hstack([np.zeros(1, int), n]), [0, 30, None, 50]),
        (lambda n, f: np.concatenate([n, n], axis=0, dtype="f4"), [30, None, 50] * 2),
        (lambda n, f: np.append(n, [7]), [30, None, 50, 7]),
        (lambda n, f: np.block([[n], [f]]), [[30, None, 50], [1.5, 2.5, None]]),
        (lambda n, f: np.stack([n[:2] + 1, f[1:]]), [[31, None], [2.5, None]]),
    ],
)
def test_joining_keeps_the_mask(join, expected):
    batch = DS[:]
    joined = join(batch["n"], batch["f"])
    assert joined.tolist() == expected
    assert joined.dtype.kind != "f" or (np.isnan(joined.data) == joined.mask).all()
    assert batch["n"].tolist() == [30, None, 50]
