"""The Python contestants. Names that start with "datasets" are baselines."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from harness import Contestant, Pass, afresh
from inputs import BATCH, Array, Batch, Input, dense, pad
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import BatchSampler, DataLoader, RandomSampler, TensorDataset, default_collate

import hfbridge


def ours(hf: Any, format: str = "numpy") -> hfbridge.Dataset:
    ds = hfbridge.Dataset(hf).with_format(format)
    return ds.with_padding({"input_ids": 0}) if "input_ids" in hf.column_names else ds


def shuffling(hf: Any, format: str = "numpy") -> hfbridge.Loader:
    return hfbridge.Loader(ours(hf, format), BATCH, shuffle=True, seed=0)


def again(loader: Any, steps: int | None = None) -> Pass:
    return Pass(lambda: loader, steps)


def stacked(batch: Batch) -> Batch:
    """For `with_transform`: each column of Python values as one tensor."""
    special: dict[str, Callable[[Any], Array]] = {
        "image": lambda images: np.stack([np.asarray(image) for image in images]),
        "input_ids": pad,
        "label": np.array,
    }
    floats = partial(np.array, dtype=np.float32)
    return {name: torch.from_numpy(special.get(name, floats)(batch[name])) for name in batch}


def collate_padded(rows: list[Batch]) -> Batch:
    ids = pad_sequence([torch.as_tensor(row["input_ids"]) for row in rows], batch_first=True)
    return {"input_ids": ids, "label": default_collate([row["label"] for row in rows])}


def collator(data: Input) -> Callable[[Any], Any]:
    return collate_padded if data.kind == "tokens" else default_collate


def bare(arrays: dict[str, Array]) -> Iterator[Batch]:
    """The limit: a new order, and one `take` into a new array for each column."""
    order = np.random.default_rng().permutation(len(next(iter(arrays.values()))))
    for start in range(0, len(order), BATCH):
        rows = order[start : start + BATCH]
        yield {name: array.take(rows, axis=0) for name, array in arrays.items()}


def epochs(data: Input) -> dict[str, Contestant]:
    hf, arrays = data.load(), data.arrays()
    stock = partial(DataLoader, batch_size=BATCH, shuffle=True)
    steps, transformed = -(-len(hf) // BATCH), hf.with_transform(stacked)
    # Rows that `datasets` splits and torch stacks again are quickest as they come, or as tensors.
    by_row = hf.with_transform(dict) if data.kind == "table" else transformed
    sampler = BatchSampler(RandomSampler(hf), BATCH, drop_last=False)
    by_batch = partial(DataLoader, transformed, batch_size=None, sampler=sampler)
    tensors = stock(TensorDataset(*map(torch.from_numpy, arrays.values())))
    found: dict[str, Contestant] = {
        "datasets, torch format": again(
            stock(hf.with_format("torch"), collate_fn=collator(data)), steps
        ),
        "datasets, with_transform": again(stock(by_row), steps),
        "datasets, whole batches": again(by_batch(), steps),
        "datasets, whole batches, 2 workers": again(
            by_batch(num_workers=2, persistent_workers=True)
        ),
        "TensorDataset in memory": Pass(
            lambda: tensors, steps, lambda batch: dict(zip(arrays, batch, strict=True))
        ),
        "hfbridge Loader, torch, first epoch": afresh(data, partial(shuffling, format="torch")),
        "hfbridge Loader, numpy, first epoch": afresh(data, shuffling),
        "hfbridge in a stock DataLoader": again(stock(ours(hf, "torch"))),
        "hfbridge Loader, torch": again(shuffling(hf, "torch")),
        "hfbridge Loader, numpy": again(shuffling(hf)),
        "bare numpy.take": Pass(lambda: bare(arrays)),
    }
    if data.kind == "table":
        found["hfbridge Loader, numpy, after shuffle()"] = again(shuffling(hf.shuffle(seed=0)))
    return found


def reads(data: Input) -> dict[str, dict[str, Contestant]]:
    """`ds[i]`, `ds[rows]` and `ds[:]` in the numpy format."""
    hf, rows = data.load(), data.order.tolist()
    batches = [rows[start : start + BATCH] for start in range(0, len(rows), BATCH)]
    plain, ds = hf.with_format("numpy"), ours(hf)
    ds[:]  # fills the store

    def one(row: Batch) -> Batch:
        return {name: np.asarray(value)[None] for name, value in row.items()}

    def read(source: Any, keys: list[Any], finish: Any = None, **options: Any) -> Pass:
        if finish is None:
            return Pass(lambda: map(source.__getitem__, keys), **options)
        return Pass(lambda: (finish(source[key]) for key in keys), **options)

    each = {"steps": len(rows), "as_batch": one}
    unread = afresh(data, lambda hf: map(ours(hf).__getitem__, rows))
    return {
        "ds[i]": {
            "datasets": read(plain, rows, **each),
            "hfbridge": read(ds, rows, **each),
            "hfbridge, first read": replace(unread, **each),
        },
        "ds[128 rows]": {
            "datasets": read(plain, batches, dense, steps=len(batches)),
            "hfbridge": read(ds, batches),
        },
        "ds[:]": {
            "datasets": read(plain, [slice(None)], dense),
            "hfbridge": read(ds, [slice(None)]),
            "hfbridge, first read": afresh(data, lambda hf: [ours(hf)[:]]),
        },
    }
