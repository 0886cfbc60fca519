"""Whole batches through a stock DataLoader, which only knows lists of rows.

`rows_of` gives it stand-ins. Default collation recognises an untouched list of them and returns
the batch as it was gathered. Any other use fills a stand-in, which is then an ordinary row.
"""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..reading.batches import map_columns, row_of
from ..reading.readers.padded import Padded
from ..reading.view import View
from . import internals
from .internals import collate, torch

Stackers = Mapping[Any, Callable[[list[Any]], Any]]


class Row(dict[Any, Any]):
    """A row that remembers how its columns form a batch, where that is not by stacking."""

    __slots__ = ("batch", "number", "stackers")
    batch: "_Batch"
    number: int
    stackers: Stackers

    def __setitem__(self, key: Any, value: Any) -> None:
        # A collator that replaces a ragged cell, say by a padded one, expects torch's stacking.
        self.stackers = {k: f for k, f in _stackers_of(self).items() if k != key}
        super().__setitem__(key, value)

    def update(self, *args: Any, **kwargs: Any) -> None:
        for key, value in dict(*args, **kwargs).items():
            self[key] = value

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class _StandIn(Row):
    __slots__ = ()

    def filled(self) -> Row:
        self.__class__ = Row  # type: ignore[assignment]
        if batch := getattr(self, "batch", None):  # a collator may call `type(row)(...)`
            dict.update(self, row_of(batch.columns, self.number, batch.count))
            self.stackers = batch.stackers
        return self


class _TupleStandIn(tuple[Any, ...]):
    """A tuple cannot be filled, so it passes every use on to a real one."""

    batch: "_Batch | None"
    number: int

    def filled(self) -> tuple[Any, ...]:
        state = vars(self)
        if batch := state.get("batch"):
            state["cells"] = row_of(batch.columns, self.number, batch.count)
            self.batch, self.stackers = None, batch.stackers
        return state["cells"] if "cells" in state else tuple(super().__iter__())

    def __radd__(self, other: Any) -> Any:
        return other + self.filled()

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self.filled(),)


def _fill_first(name: str) -> Callable[..., Any]:
    def method(*args: Any, **kwargs: Any) -> Any:
        row, *others = (a.filled() if type(a) in _STAND_INS else a for a in args)
        return getattr(row, name)(*others, **kwargs)

    return method


_STAND_INS: dict[type, type] = {_StandIn: dict, _TupleStandIn: tuple}
_LEFT_ALONE = {"__new__", "__init__", "__getattribute__", "__class_getitem__", "fromkeys"}
for _stand_in, _real in _STAND_INS.items():
    for _name, _member in vars(_real).items():
        if callable(_member) and _name not in _LEFT_ALONE:
            setattr(_stand_in, _name, _fill_first(_name))


class _Batch:
    def __init__(self, columns: Any, count: int) -> None:
        self.columns, self.count = columns, count

    @cached_property
    def stackers(self) -> Stackers:
        """Collated rows take the form that their batch had."""
        columns = self.columns
        entries = columns.items() if isinstance(columns, dict) else enumerate(columns)
        return {
            key: list if isinstance(column, list) else partial(_masked, column[:0])
            for key, column in entries
            if isinstance(column, list | np.ma.MaskedArray)
        }


def _masked(empty: Any, cells: list[Any]) -> Any:
    null = np.ma.masked_all(empty.shape[1:], empty.dtype)
    return np.ma.stack([null if cell is None else cell for cell in cells])


def _stackers_of(row: Any) -> Stackers:
    return getattr(row, "stackers", {})


def rows_of(columns: Any, count: int) -> list[Any]:
    kind = _StandIn if type(columns) is dict else _TupleStandIn if type(columns) is tuple else None
    if kind is None:
        return [row_of(columns, index, count) for index in range(count)]
    batch, rows = _Batch(columns, count), []
    for index in range(count):
        row = kind()
        row.batch = batch
        row.number = index
        rows.append(row)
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
    padding, value = reader.padding, reader.value.item() if reader.part == "values" else False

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


def _is_untouched(rows: Any) -> bool:
    """Whether these are the stand-ins of one batch, all of them and in order."""
    kind, batch = type(rows[0]), getattr(rows[0], "batch", None)
    if batch is None or len(rows) != batch.count:
        return False
    numbers = [row.number for row in rows if type(row) is kind and row.batch is batch]
    return numbers == list(range(batch.count))


def _collate_rows(rows: Any, *, collate_fn_map: Any = None) -> Any:
    first = rows[0]
    if type(first) in _STAND_INS and _is_untouched(rows):
        columns = first.batch.columns
        if type(columns) is dict:
            return {name: _as_tensors(column) for name, column in columns.items()}
        return list(map(_as_tensors, columns))
    keys = list(first) if isinstance(first, dict) else range(len(first))
    columns = {key: [row[key] for row in rows] for key in keys}
    stackers = {k: f for row in rows for k, f in _stackers_of(row).items()}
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


def _as_tensors(column: Any) -> Any:
    return column if type(column) is torch.Tensor else map_columns(_as_tensor, column)


def _as_tensor(column: Any) -> Any:
    """Default collation makes tensors of numpy's numbers too. Masked arrays keep their nulls."""
    plain = type(column) is np.ndarray and column.dtype.kind in "biuf"
    return torch.from_numpy(np.require(column, requirements=["C", "W"])) if plain else column


internals.collate_fn_map.update(dict.fromkeys((Row, *_STAND_INS), _collate_rows))
