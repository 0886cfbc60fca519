"""Whole batches through a stock DataLoader, which only knows lists of rows.

A DataLoader passes what `__getitems__` returns to its `collate_fn`. If that is torch's default or
one of our collators, no other code sees the list, so it holds one `ReadyBatch` and no row is made.
Any other caller gets ordinary dicts or tuples, which remember how their columns form a batch.
"""

import copy
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..arrow.nullable import spread_masked
from ..arrow.padded import Padded
from ..pipeline.batches import AROUND_COLUMNS, row_of
from ..pipeline.source import Source
from ..pipeline.view import View
from ..support.arrays import Array, Ints
from ..support.trees import map_leaves
from . import internals
from .internals import collate, default_collate, torch
from .runtime import in_worker
from .transfer import for_sending, with_shared_cells

__all__ = ["default_collate", "with_shared_cells"]  # for callers of `torch_rows`

Stacker = Callable[[list[Any]], object]  # makes a batch's column from its cells
Stackers = Mapping[object, Stacker]


class Row(dict[Any, Any]):
    """A row that remembers how its columns form a batch, where that is not by stacking."""

    __slots__ = ("stackers",)
    stackers: Stackers

    def __setitem__(self, key: object, value: object) -> None:
        # A collator that replaces a ragged cell, say by a padded one, expects torch's stacking.
        self.stackers = {k: f for k, f in _stackers_of(self).items() if k != key}
        super().__setitem__(key, value)

    def update(self, *args: Any, **kwargs: object) -> None:
        for key, value in dict(*args, **kwargs).items():
            self[key] = value

    def __reduce__(self) -> tuple[object, ...]:
        return dict, (dict(self),)


class _TupleRow(tuple[Any, ...]):
    stackers: Stackers

    def __reduce__(self) -> tuple[object, ...]:
        return tuple, (tuple(self),)


class ReadyBatch(NamedTuple):
    """Stands for all the rows of a batch that is already collated."""

    batch: Any


def _stackers_of(row: object) -> Stackers:
    return getattr(row, "stackers", {})


def _masked(empty: Array, cells: list[Array | None]) -> Array:
    valid = np.array([cell is not None for cell in cells])
    found = np.ma.concatenate([empty, *(np.ma.asarray(c)[None] for c in cells if c is not None)])
    return spread_masked(found, valid)


def is_ours(collate_fn: object) -> bool:
    """Whether it is of `hfbridge.collators`. A subclass is not, as it may want to see the rows."""
    return type(_unwrapped(collate_fn)).__module__ == "hfbridge.collators"


def _unwrapped(collate_fn: Any) -> Any:
    """Trainer puts a collator around the user's, to leave out columns that the model lacks."""
    wrapped = type(collate_fn).__name__ == "RemoveColumnsCollator"
    return collate_fn.data_collator if wrapped else collate_fn


def collated(collate_fn: Any, source: Source, names: Iterable[str], rows: Ints) -> list[Any] | None:
    """For a collator of ours, the batch that it would make of these rows, if it can read them."""
    if (collator := _unwrapped(collate_fn)) is not collate_fn:
        names = [name for name in names if name in collate_fn.signature_columns]
    batch = collator._batch_from_source(source, list(names), rows)
    return [ReadyBatch(batch)] if batch else None


def for_batch(collate_fn: Any, key: int, number: int) -> Any:
    """For a collator of ours, one whose random draws depend on these two alone."""
    collator = _unwrapped(collate_fn)
    if (own := collator._for_batch(key, number)) is collator:
        return collate_fn
    if collator is collate_fn:
        return own
    wrapper = copy.copy(collate_fn)
    wrapper.data_collator = own
    return wrapper


def stacks_as_it_is(batch: dict[str, object]) -> bool:
    """Whether default collation of this batch's rows gives its columns again, as tensors."""
    return all(
        type(column) is torch.Tensor
        or (type(column) is np.ndarray and column.dtype.kind in "biuf")
        or (type(column) is list and set(map(type, column)) == {str})
        for column in batch.values()
    )


def rows_of(batch: Any, count: int, collate_fn: object) -> list[Any]:
    """What `__getitems__` gives, on its way to `collate_fn` if that is known."""
    if type(batch) not in (dict, tuple):
        return [row_of(batch, index, count) for index in range(count)]
    if collate_fn is default_collate:
        return [ReadyBatch(batch)]
    batch = with_shared_cells(batch) if in_worker() else batch
    columns = batch if type(batch) is dict else dict(enumerate(batch))
    # Collated rows take the form that their batch had.
    stackers = {
        key: list if isinstance(column, list) else partial(_masked, column[:0])
        for key, column in columns.items()
        if isinstance(column, list | np.ma.MaskedArray)
    }
    cells = zip(*(_cells_of(column, count) for column in columns.values()), strict=True)
    rows: list[Any] = []
    for values in cells if columns else [()] * count:
        row = Row(zip(columns, values, strict=True)) if type(batch) is dict else _TupleRow(values)
        row.stackers = stackers
        rows.append(row)
    return rows


def _cells_of(column: object, count: int) -> Iterable[object]:
    if type(column) is torch.Tensor:
        return column.unbind()
    if type(column) is list or type(column) is np.ndarray:
        return column
    return [row_of(column, index, count) for index in range(count)]


def lone_row(cells: Any, view: View, transformed: bool) -> Any:
    """`ds[i]`, fit to be collated with rows of other datasets, as `ConcatDataset` does."""
    if type(cells) is not dict or not view.format.native or transformed:
        return cells
    row = Row(cells)
    stacked = {name for name, output in view.grouped.items() if output.reader.dense}
    row.stackers = {
        name: _padder(output.reader) if output.reader.dense else _uneven(output.reader)
        for name, output in view.outputs.items()
        if isinstance(output.reader, Padded) or not (output.reader.dense or name in stacked)
    }
    return row


def _uneven(reader: Any) -> Callable[[list[Any]], Any]:
    def stacked_if_alike(cells: list[Any]) -> Any:
        return torch.stack(cells) if len({cell.shape for cell in cells}) == 1 else cells

    return stacked_if_alike if reader.stacks_alike else list


def _padder(reader: Any) -> Callable[[list[Any]], Any]:
    left, value = reader.margins.left, reader.value.item() if reader.part == "values" else False
    axis = reader.axis

    def pad(cells: list[Any]) -> Any:
        if isinstance(cells[0], dict):  # audio
            rates = np.array([cell["sampling_rate"] for cell in cells])
            samples = pad([cell["array"] for cell in cells])
            return {"array": samples, "sampling_rate": torch.from_numpy(rates)}
        longest = max(cells, key=lambda cell: cell.shape[axis])
        batch = longest.new_full((len(cells), *longest.shape), value)
        for row, cell in zip(batch, cells, strict=True):
            spare = longest.shape[axis] - cell.shape[axis]
            row.narrow(axis, spare if left else 0, cell.shape[axis]).copy_(cell)
        return batch

    return torch.stack if reader.part == "length" else pad


def _collate_ready(ready: list[ReadyBatch], *, collate_fn_map: object = None) -> object:
    batch = map_leaves(_as_tensor, ready[0].batch, AROUND_COLUMNS)
    batch = for_sending(batch) if in_worker() else batch
    return list(batch) if type(batch) is tuple else batch


def _collate_rows(rows: list[Any], *, collate_fn_map: object = None) -> object:
    first = rows[0]
    keys = list(first) if isinstance(first, dict) else range(len(first))
    columns = {key: [row[key] for row in rows] for key in keys}
    stackers = {k: f for row in rows for k, f in _stackers_of(row).items()}
    stacked = {
        key: _stack(cells, stackers.get(key), collate_fn_map) for key, cells in columns.items()
    }
    stacked = with_shared_cells(stacked) if in_worker() else stacked
    return stacked if isinstance(first, dict) else list(stacked.values())


def _stack(cells: list[Any], stacker: Stacker | None, collate_fn_map: Any) -> object:
    if stacker is not None:
        return stacker(cells)
    first = next((cell for cell in cells if cell is not None), None)
    if isinstance(first, np.ndarray | np.generic) and first.dtype.kind in "mM":
        nulls = any(cell is None for cell in cells)
        return _masked(np.asarray(first)[None][:0], cells) if nulls else np.stack(cells)
    return collate(cells, collate_fn_map=collate_fn_map)


def _as_tensor(column: object) -> object:
    """Default collation makes tensors of numpy's numbers too. Masked arrays keep their nulls."""
    if type(column) is np.ndarray and column.dtype.kind in "biuf":
        return torch.from_numpy(np.require(column, requirements=["C", "W"]))
    return column


internals.show_datasets_their_collators()
internals.collate_fn_map.update(
    {Row: _collate_rows, _TupleRow: _collate_rows, ReadyBatch: _collate_ready}
)
