"""Small batches are read several at a time, and nothing shows it."""

import io
from itertools import combinations

import datasets
import numpy as np
import pytest
import torch
from identical import described
from PIL import Image

from hfbridge import Dataset, Loader, RowError
from hfbridge.loader import bundles
from hfbridge.pipeline.gather import Gather


@pytest.fixture(autouse=True)
def counts(monkeypatch):
    """How many batches each read held."""
    found, several = [], Gather.several

    def counted(self, positions, sizes):
        found.append(len(sizes))
        return several(self, positions, sizes)

    monkeypatch.setattr(Gather, "several", counted)
    monkeypatch.setattr(bundles, "_SECONDS", 1e9)  # however slow this machine is
    return found


def png(level):
    Image.new("RGB", (3, 2), (level, 1, 2)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def table(bad=None):
    x = np.arange(200)
    images = [{"bytes": png(n)[: 45 if n == bad else None], "path": None} for n in range(200)]
    columns = {"x": x, "a": x / 2, "b": x / 3, "c": x / 4, "small": x.astype(np.int8)}
    columns |= {"holed": [n / 2 if n % 7 else None for n in x], "pair": np.c_[x, -x]}
    return Dataset(columns | {"image": images}).cast_column("image", datasets.Image())


@pytest.mark.parametrize("format", ["numpy", "torch"])
def test_each_batch_is_that_of_its_rows_and_its_own(format, counts):
    ds = table().shuffle(seed=1).with_format(format)
    batches = list(Loader(ds, 3))
    assert max(counts) > 10
    assert described(batches) == described([ds[at : at + 3] for at in range(0, 200, 3)])
    values = [value for batch in batches[:6] for value in batch.values()]
    arrays = [np.asarray(value) for value in values]
    assert all(array.flags.writeable and array.flags.c_contiguous for array in arrays)
    assert not any(np.shares_memory(a, b) for a, b in combinations(arrays, 2))
    if format == "torch":  # or `torch.save` of one would write them all
        assert all(each.untyped_storage().nbytes() == each.nbytes for each in values)
        assert isinstance(values[0], torch.Tensor)


@pytest.mark.parametrize("format", ["numpy", "torch"])
@pytest.mark.parametrize("size", [3, 40])
@pytest.mark.parametrize("side", ["left", "right"])
def test_each_padded_batch_has_its_own_width(format, size, side, counts):
    rows = [list(range(n, n + n * 7 % 23 + n // 40)) for n in range(400)]
    parts = [datasets.Dataset.from_dict({"ids": part}) for part in (rows[:90], rows[90:])]
    ds = Dataset(datasets.concatenate_datasets(parts)).with_format(format)
    ds = ds.with_padding({"ids": -1}, side=side, max_length=25, lengths=True, mask=True)
    batches = list(Loader(ds, size))
    assert max(counts) > 5
    assert described(batches) == described([ds[at : at + size] for at in range(0, 400, size)])
    for at, batch in zip(range(0, 400, size), batches, strict=True):
        kept = [row[:25] for row in rows[at : at + size]]
        fills = [[-1] * (max(map(len, kept)) - len(row)) for row in kept]
        pairs = zip(kept, fills, strict=True) if side == "right" else zip(fills, kept, strict=True)
        assert batch["ids"].tolist() == [a + b for a, b in pairs]


def test_errors_and_transforms_come_in_their_turn(counts):
    events = []
    with pytest.raises(RowError, match="'image', row 100"):
        for batch in Loader(table(bad=100), 4, transform=lambda b: events.append("made") or b):
            events.append(batch["x"][0])
    assert events == [event for first in range(0, 100, 4) for event in ("made", first)]
    with pytest.warns(UserWarning, match="row 100"):
        kept = [x for batch in Loader(table(bad=100), 4, on_error="skip") for x in batch["x"]]
    assert kept == [x for x in range(200) if x != 100] and max(counts) > 10


def test_large_batches_are_read_one_by_one(counts):
    list(Loader(Dataset({"x": np.zeros((12, 1 << 16))}), 2))
    assert counts == [1] * 6
