"""Rows whose cells are made when a user's function reads them, and a `filter` that uses those."""

import inspect
import threading
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from typing import Any

import pyarrow as pa

from .features import leaves
from .internals import Row, Stage, get_formatter
from .stages import kind


class LazyDict(dict[str, Any]):
    """A `dict`, as `datasets` would pass, that calls `_read` for the names in `unread`."""

    unread: set[str]

    def _read(self, name: str) -> object:
        raise NotImplementedError

    def __getitem__(self, name: str) -> Any:
        if name in self.unread:
            super().__setitem__(name, self._read(name))
            self.unread.discard(name)
        return super().__getitem__(name)

    def __setitem__(self, name: str, value: object) -> None:
        self.unread.discard(name)
        super().__setitem__(name, value)

    def __delitem__(self, name: str) -> None:
        self.unread.discard(name)
        super().__delitem__(name)

    def __iter__(self) -> Iterator[str]:
        return super().__iter__()  # with this defined, `dict(row)` and `**row` read each column

    def copy(self) -> Row:
        return dict(self)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __eq__(self, other: object) -> bool:
        return dict(self) == (dict(other) if isinstance(other, LazyDict) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __reduce__(self) -> tuple[object, ...]:
        return dict, (dict(self),)

    def __or__(self, other: Row) -> Row:  # type: ignore[override]
        return dict(self) | other

    def __ior__(self, other: Row) -> "LazyDict":  # type: ignore[override]
        self.update(other)
        return self

    # Those of `dict` would pass by `__getitem__` and `__setitem__`.
    get, items, values = Mapping.get, Mapping.items, Mapping.values  # type: ignore[assignment]
    setdefault, update = MutableMapping.setdefault, MutableMapping.update

    def pop(self, name: str, *default: object) -> Any:
        self.get(name)
        return super().pop(name, *default)

    def popitem(self) -> tuple[str, Any]:
        self.get(next(reversed(self), ""))
        return super().popitem()


class _Columns(dict[str, list[Any]]):
    def __init__(self, table: pa.Table) -> None:
        self.table = table

    def __missing__(self, name: str) -> list[Any]:
        return self.setdefault(name, get_formatter(None).format_column(self.table.select([name])))


class _RowOfTable(LazyDict):
    columns: _Columns
    at: int

    def _read(self, name: str) -> object:
        return self.columns[name][self.at]


def is_plain_filter(chain: Sequence[Stage]) -> bool:
    """Whether these stages only call a function on each row's Python values, and choose rows."""
    top = chain[-1]
    if kind(top) != "filter" or top.batched or inspect.iscoroutinefunction(top.mask_function):
        return False
    decodes = any(hasattr(leaf, "decode") for leaf in leaves(top.features or {}))
    return bool(top.features) and not (decodes or any(vars(s).get("formatting") for s in chain))


def filtered(
    stage: Stage, table: pa.Table, index: int, stopped: threading.Event
) -> list[int] | list[Row]:
    """The places of the rows that a plain filter keeps. Only columns that it reads are converted.

    `datasets` keeps what a function changes within a list or a dict. Then we give the rows.
    """
    columns, blank, kept = _Columns(table), dict.fromkeys(table.column_names), []
    function, inputs, options = stage.mask_function, stage.input_columns, stage.fn_kwargs
    for at in range(len(table)):
        row = _RowOfTable(blank)
        row.unread, row.columns, row.at = set(blank), columns, at
        args = [row] if inputs is None else [row[name] for name in inputs]
        if stopped.is_set():
            break
        if function(*args, *[index + at] * stage.with_indices, **options):
            kept.append(at)
    nested = [name for name in columns if pa.types.is_nested(_storage(table[name].type))]
    if all(_Columns(table)[name] == columns[name] for name in nested):
        return kept
    return [{name: columns[name][at] for name in blank} for at in kept]


def _storage(kind: pa.DataType) -> pa.DataType:
    return getattr(kind, "storage_type", kind)
