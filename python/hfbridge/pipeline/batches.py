"""Taking rows out of whatever a transform made of a batch."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..support.trees import instances, map_leaves

# How to take a row from a value that we cannot look into, such as Julia's, by its type's module.
PICKERS: dict[str, Callable[[Any, int, int], Any]] = {}
# The containers that a batch may have around its columns. A list is a column.
AROUND_COLUMNS = instances(Mapping, tuple, but=lambda kind: kind.__module__ in PICKERS)


def row_of(batch: object, index: int = 0, of: int = 1) -> Any:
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

    return map_leaves(pick, batch, AROUND_COLUMNS)
