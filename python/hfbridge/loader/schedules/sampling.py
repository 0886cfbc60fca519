"""What weighted and length-grouped orders need to know of a dataset."""

from collections.abc import Callable
from functools import partial
from typing import Any

import datasets
import numpy as np

from ...api import labels
from ...api.dataset import Dataset
from ...arrow.fixed import Fixed
from ...arrow.lists import Lists
from ...arrow.nullable import without_nulls
from ...arrow.text import Text
from ...support.arrays import Array, Ints


def cumulative_weights(dataset: Dataset, weights: Any, balance: str | None) -> Array:
    source, what = dataset._view().source, "weights"
    if balance is not None:
        if weights is not None:
            raise ValueError("pass weights or balance, not both")
        dataset.class_names(balance)
        if not isinstance(dataset._feature(balance), datasets.ClassLabel):
            raise ValueError(f"balance needs one class per row, and column {balance!r} holds lists")
        ids = labels.ids_of(source, balance, 0, source.length) + 1
        weights, what = (ids > 0) / np.bincount(ids)[ids], f"the labels in column {balance!r}"
    elif isinstance(weights, str):
        dataset._feature(weights)
        what = f"the weights in column {weights!r}"
        weights = source.read(weights, np.arange(source.length), source.reader(weights).take)
    try:
        weights = np.ma.filled(np.ma.asarray(weights, np.float64), np.nan)
    except (TypeError, ValueError):
        raise ValueError(f"{what} must be numbers, one for each row") from None
    if weights.shape != (source.length,):
        raise ValueError(f"{what} have shape {weights.shape}, for {source.length} rows")
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise ValueError(
            f"{what} must be finite and not negative; row {bad[0]} has {weights[bad[0]]}"
        )
    if not weights.any():
        raise ValueError(f"{what} leave no row to draw")
    return np.cumsum(weights / weights.max())


def length_reader(dataset: Dataset, column: str) -> Callable[[Ints], Array]:
    """The length of a list, the bytes of a string, or a number that is itself a length."""
    dataset._feature(column)
    source = dataset._view().source
    reader: Any = source.reader(column, ragged=True)
    inner: Any = without_nulls(reader)
    if type(inner) not in (Lists, Text, Fixed):
        raise ValueError(
            f"column {column!r} has no length to group by; name a column of lists, of strings, "
            "or of lengths"
        )

    def lengths(positions: Ints) -> Array:
        if isinstance(inner, Fixed):
            found = inner.take(positions)
        else:
            starts, stops = inner.bounds(positions)
            found = stops - starts
        return found if inner is reader else np.where(reader.valid.take(positions), found, 0)

    return partial(source.read, column, take=lengths)
