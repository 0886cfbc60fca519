"""Whole batches through a stock DataLoader, which only knows lists of rows.

`rows_of` gives it stand-ins. Default collation recognises an untouched list of them and returns
the batch as it was gathered. Any other use fills a stand-in, which is then an ordinary row.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from torch.utils.data._utils.collate import collate, default_collate_fn_map

from .batches import map_columns, observation
from .readers.padded import Padded
from .torch_support import torch
from .view import View

Stackers = Mapping[Any, Callable[[list[Any]], Any]]


class Row(dict[Any, Any]):
    """A row that remembers how its columns form a batch, where that is not by stacking."""

    __slots__ = ("batch", "index", "stackers")
    batch: "_Batch"
    index: int
    stackers: Stackers

    def __setitem__(self, key: Any, value: Any) -> None:
        # A collator that replaces a ragged cell, say by a padded one, expects torch's stacking.
        self.stackers = {k: f for k, f in self.stackers.items() if k != key}
        super().__setitem__(key, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class TupleRow(tuple[Any, ...]):
    stackers: Stackers

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


class _StandIn(Row):
    __slots__ = ()

    def fill(self) -> None:
        batch = self.batch
        self.__class__ = Row  # type: ignore[assignment]
        self.update(observation(batch.columns, self.index, batch.count))
        self.stackers = batch.stackers


def _fill_first(name: str) -> Callable[..., Any]:
    def method(self: _StandIn, *args: Any, **kwargs: Any) -> Any:
        for row in (self, *args):
            if type(row) is _StandIn:
                row.fill()
        return getattr(self, name)(*args, **kwargs)

    return method


_LEFT_ALONE = {"__new__", "__init__", "__getattribute__", "__class_getitem__", "fromkeys"}
for _name, _member in vars(dict).items():
    if callable(_member) and _name not in _LEFT_ALONE:
        setattr(_StandIn, _name, _fill_first(_name))


class _Batch:
    def __init__(self, columns: Any, count: int) -> None:
        self.columns, self.count = columns, count

    @property
    def stackers(self) -> Stackers:
        columns = self.columns
        entries = columns.items() if isinstance(columns, dict) else enumerate(columns)
        return {key: list for key, column in entries if isinstance(column, list)}


def rows_of(columns: Any, count: int) -> list[Any]:
    batch = _Batch(columns, count)
    if type(columns) is dict and count:
        observation(columns, 0, count)  # refuses a transform's result that has no rows
        rows: list[Any] = [_StandIn() for _ in range(count)]
        for index, row in enumerate(rows):
            row.batch, row.index = batch, index
        return rows
    rows = [observation(columns, index, count) for index in range(count)]
    if type(columns) is tuple and (stackers := batch.stackers):
        rows = list(map(TupleRow, rows))
        for row in rows:
            row.stackers = stackers
    return rows


def lone_row(cells: Any, view: View, transformed: bool) -> Any:
    """`ds[i]`, fit to be collated with rows of other datasets, as `ConcatDataset` does."""
    if type(cells) is not dict or not view.format.native or transformed:
        return cells
    row = Row(cells)
    row.stackers = {
        name: _padder(output.reader) if output.reader.dense else list
        for name, output in view.outputs.items()
        if isinstance(output.reader, Padded) or not output.reader.dense
    }
    return row


def _padder(reader: Any) -> Callable[[list[Any]], Any]:
    padding = reader.source.padding
    value = reader.source.value.item() if reader.part == "values" else False

    def pad(cells: list[Any], axis: int = 0) -> Any:
        if isinstance(cells[0], dict):  # audio
            rates = np.array([cell["sampling_rate"] for cell in cells])
            samples = pad([cell["array"] for cell in cells], axis=-1)
            return {"array": samples, "sampling_rate": torch.from_numpy(rates)}
        longest = max(cells, key=lambda cell: cell.shape[axis])
        batch = longest.new_full((len(cells), *longest.shape), value)
        for row, cell in zip(batch, cells, strict=True):
            spare = longest.shape[axis] - cell.shape[axis]
            row.narrow(axis, spare if padding.side == "left" else 0, cell.shape[axis]).copy_(cell)
        return batch

    return torch.stack if reader.part == "length" else pad


def _collate_rows(rows: Any, *, collate_fn_map: Any = None) -> Any:
    first = rows[0]
    if type(first) is _StandIn and len(rows) == first.batch.count:
        batch = first.batch
        order = [row.index for row in rows if type(row) is _StandIn and row.batch is batch]
        if order == list(range(batch.count)):
            return map_columns(_as_tensor, batch.columns)
    keys = list(first) if isinstance(first, dict) else range(len(first))
    columns = {key: [row[key] for row in rows] for key in keys}
    stackers = {k: f for row in rows for k, f in getattr(row, "stackers", {}).items()}
    stacked = {
        key: _stack(cells, stackers.get(key), collate_fn_map) for key, cells in columns.items()
    }
    return stacked if isinstance(first, dict) else list(stacked.values())


def _stack(cells: list[Any], stacker: Any, collate_fn_map: Any) -> Any:
    if stacker is not None:
        return stacker(cells)
    if isinstance(cells[0], np.ndarray | np.generic) and cells[0].dtype.kind in "mM":
        return np.stack(cells)
    return collate(cells, collate_fn_map=collate_fn_map)


def _as_tensor(column: Any) -> Any:
    """Default collation makes tensors of numpy's numbers too. Masked arrays keep their nulls."""
    plain = type(column) is np.ndarray and column.dtype.kind in "biuf"
    return torch.from_numpy(np.require(column, requirements=["C", "W"])) if plain else column


default_collate_fn_map.update(dict.fromkeys((Row, _StandIn, TupleRow), _collate_rows))
