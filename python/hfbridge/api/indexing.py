"""Checking what a user indexes with. Readers trust the result."""

import operator
from collections.abc import Iterable
from typing import SupportsIndex

import numpy as np
import pyarrow as pa

from ..support.arrays import Ints, rows_within


def is_row(key: object) -> bool:
    if type(key) is int:
        return True
    scalar = hasattr(key, "__index__") and getattr(key, "ndim", 0) == 0
    return scalar and not isinstance(key, bool) and "bool" not in str(getattr(key, "dtype", ""))


def is_mask(key: Iterable[object]) -> bool:
    if hasattr(key, "dtype") and str(key.dtype) != "object":
        return "bool" in str(key.dtype).lower()
    first = next(iter(key), None)
    return isinstance(first, pa.BooleanScalar | bool | np.bool_)


def to_row(key: SupportsIndex, length: int) -> int:
    row = operator.index(key)
    if not -length <= row < length:
        raise _out_of_range(row, length)
    return row + length if row < 0 else row


def to_rows(key: object, length: int) -> Ints:
    """A new array of the rows that a slice, a sequence of indices or a mask names.

    >>> to_rows([True, False, True], 3).tolist(), to_rows([-1, 0], 3).tolist()
    ([0, 2], [2, 0])
    """
    if isinstance(key, slice):
        return np.arange(*key.indices(length))
    if (rows := rows_within(key, length)) is not None:
        return rows
    if np.ma.is_masked(key):
        raise TypeError("the index holds nulls; fill them first, as with `.filled(False)`")
    rows = np.asarray(key)
    if rows.dtype == object and rows.ndim == 1 and all(map(is_row, rows)):  # past 64 bits
        return np.array([to_row(row, length) for row in rows], np.int64)
    if rows.size and rows.dtype.kind == "U":
        raise TypeError("an index names one column; select_columns takes several")
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iub"):
        raise TypeError(
            "an index is an integer, a slice, a column's name, or a flat sequence of integers or "
            f"bools; got {type(key).__name__}" + (f" of {rows.dtype}{rows.shape}" * bool(rows.ndim))
        )
    if rows.dtype == bool:
        if len(rows) != length:
            raise IndexError(f"a mask of {len(rows)} entries does not fit {length} rows")
        return np.flatnonzero(rows)
    if not rows.size:
        return np.empty(0, np.int64)
    low, high = int(rows.min()), int(rows.max())
    if low < -length or high >= length:
        raise _out_of_range(high if high >= length else low, length)
    return rows.astype(np.int64) % length if low < 0 else rows.astype(np.int64)


def _out_of_range(row: int, length: int) -> IndexError:
    return IndexError(f"row {row} is out of range for a dataset of {length} rows")
