"""Taking rows out of whatever a transform made of a batch."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

# By the module of its type: how to take a row from a value that is a whole batch to us.
PICKERS: dict[str, Callable[[Any, int, int], Any]] = {}


def map_columns(f: Callable[[Any], Any], batch: Any) -> Any:
    """Apply `f` to each column, through any dicts and tuples around them."""
    if type(batch).__module__ in PICKERS:
        return f(batch)
    if isinstance(batch, Mapping):
        return {name: map_columns(f, column) for name, column in batch.items()}
    if isinstance(batch, tuple):
        columns = [map_columns(f, column) for column in batch]
        return type(batch)(*columns) if hasattr(batch, "_fields") else tuple(columns)
    return f(batch)


def row_of(batch: Any, index: int = 0, of: int = 1) -> Any:
    """Row `index` of a batch of `of` rows.

    >>> row_of(({"x": [[1, 2]]}, ["a"]))
    ({'x': [1, 2]}, 'a')
    """

    def pick(column: Any) -> Any:
        if picker := PICKERS.get(type(column).__module__):
            return picker(column, index, of)
        if hasattr(column, "iloc"):
            return column.iloc[index]
        if hasattr(column, "slice"):  # an Arrow or polars table
            return column.slice(index, 1)
        if isinstance(column, str | bytes) or getattr(column, "ndim", 1) == 0:
            count = None
        else:
            count = len(column) if hasattr(column, "__len__") else None
        if count != of:
            found = type(column).__name__ + ("" if count is None else f" of length {count}")
            raise ValueError(
                f"a batch transform must keep one entry per row, in dicts or tuples of columns; "
                f"for {of} row(s) it gave a {found}"
            )
        cell = column[index]
        return None if cell is np.ma.masked else cell

    return map_columns(pick, batch)
