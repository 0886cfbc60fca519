"""Names for array types, and small helpers for sizes and indices."""

from array import array
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Ints = NDArray[np.int64]
# By the kind of a dtype: what the numpy and torch formats of `datasets` make of its numbers.
WIDENED = {"i": np.int64, "u": np.int64, "f": np.float32}


def round_up(size: int, multiple: int | None) -> int:
    return size if multiple is None else -(-size // multiple) * multiple


def rows_within(key: object, length: int) -> Ints | None:
    """A new array of the rows that a slice or a sequence of integers names, made quickly.

    None unless it names at least one row, and all from 0 to `length - 1`.
    """
    if type(key) is slice:
        key = range(*key.indices(length))
    if type(key) is range:
        inside = len(key) and min(key[0], key[-1]) >= 0 and max(key[0], key[-1]) < length
        return np.arange(key.start, key.stop, key.step) if inside else None
    if type(key) is list and key and (type(key[0]) is int or isinstance(key[0], np.integer)):
        try:
            rows = np.frombuffer(array("Q", key), np.uint64)
        except (OverflowError, TypeError):
            return None
    elif type(key) is np.ndarray and key.ndim == 1 and key.size and key.dtype.kind in "iu":
        rows = key.astype(np.uint64)  # a negative one becomes huge
    else:
        return None
    return rows.view(np.int64) if rows[rows.argmax()] < length else None
