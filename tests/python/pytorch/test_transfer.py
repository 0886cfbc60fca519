"""Batches cross from workers in a few buffers, however many cells and columns they have."""

import os
import pickle

import numpy as np
import pytest
import torch
from comparing import canonical
from PIL import Image
from torch.utils.data import BatchSampler, ConcatDataset, DataLoader

from hfbridge import Dataset, Loader
from hfbridge.pytorch.transfer import for_sending

ROWS = 96
COLUMNS = {
    "ids": [[row] * (row % 5) for row in range(ROWS)],
    "point": [{"n": row, "v": [0.5] * (1 + row % 2), "s": "a"} for row in range(ROWS)],
    "image": [Image.new("L", (2, 1 + row % 3), row) for row in range(ROWS)],
}
WHOLE = BatchSampler(range(ROWS), ROWS, False)


def by_column(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


@pytest.mark.parametrize(
    "loader",
    [
        lambda ds: Loader(ds, ROWS, num_workers=1),
        lambda ds: Loader(ds.to_iterable_dataset(), ROWS, num_workers=1),
        lambda ds: DataLoader(ds, ROWS, num_workers=1),
        lambda ds: DataLoader(ds, ROWS, num_workers=1, collate_fn=by_column),
        lambda ds: DataLoader(ds, None, sampler=WHOLE, num_workers=1),
        lambda ds: DataLoader(ConcatDataset([ds]), ROWS, num_workers=1),
        lambda ds: DataLoader(ds.to_iterable_dataset(), ROWS, num_workers=1),
    ],
)
@pytest.mark.slow
def test_a_buffer_a_column(loader):
    ds = Dataset(COLUMNS).with_format("torch")
    expected, before = canonical(ds[:]), len(os.listdir("/proc/self/fd"))
    (batch,) = loader(ds)
    assert len(os.listdir("/proc/self/fd")) - before < 12
    assert type(batch) is dict and canonical(batch) == expected
    batch["ids"][1][0] = -1
    assert batch["ids"][2].tolist() == [2, 2]


def test_many_small_columns_need_no_shared_memory():
    ds = Dataset({f"c{n}": np.full(4, n) for n in range(200)}).with_format("torch")
    for loader in (Loader(ds, 4, num_workers=1), DataLoader(ds, 4, num_workers=1)):
        (batch,) = loader
        assert [column.tolist() for column in batch.values()] == [[n] * 4 for n in range(200)]
        assert not any(column.is_shared() for column in batch.values())


def test_any_tensor_keeps_its_dtype_shape_and_values():
    grid = torch.arange(6).reshape(2, 3)
    cells = [grid.T, grid[:, :1], grid[0, 0], grid[:0], grid > 2, grid.bfloat16(), grid * 1j]
    cells += [torch.ones(2, requires_grad=True), torch.zeros(1 << 16), torch.empty(0).half()]
    for sent in (cells, *([cell] for cell in cells)):
        back, text = pickle.loads(pickle.dumps(for_sending((sent, "text"))))
        torch.testing.assert_close(back, sent, rtol=0, atol=0)
        assert text == "text" and [t.requires_grad for t in back] == [t.requires_grad for t in sent]
