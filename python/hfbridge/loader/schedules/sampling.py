"""What a weighted order needs to know of a dataset."""

from collections.abc import Iterable
from typing import Any

import datasets
import numpy as np

from ...api import labels
from ...api.dataset import Dataset
from ...support.arrays import Array

_PIECE = 1 << 16  # rows at a time, so that the running sum is the only array of all rows


def cumulative_weights(dataset: Dataset, weights: Any, balance: str | None) -> Array:
    source, what = dataset._view().source, "weights"
    spans = [(at, min(at + _PIECE, source.length)) for at in range(0, source.length, _PIECE)]
    pieces: Iterable[Any]
    if balance is not None:
        if weights is not None:
            raise ValueError("pass weights or balance, not both")
        classes = dataset.class_names(balance)
        if not isinstance(dataset._feature(balance), datasets.ClassLabel):
            raise ValueError(f"balance needs one class per row, and column {balance!r} holds lists")
        counts = labels.counts(source, balance, classes)
        shares = np.array([0, *(1 / max(counts[name], 1) for name in classes)])
        pieces = (shares[labels.ids_of(source, balance, *span) + 1] for span in spans)
        what = f"the labels in column {balance!r}"
    elif isinstance(weights, str):
        dataset._feature(weights)
        what, take = f"the weights in column {weights!r}", source.reader(weights).take
        pieces = (source.read(weights, np.arange(*span), take) for span in spans)
    else:
        given = weights if isinstance(weights, np.ndarray) else _numbers(weights, what)
        if given.shape != (source.length,):
            raise ValueError(f"{what} have shape {given.shape}, for {source.length} rows")
        pieces = (given[first:stop] for first, stop in spans)
    sums = np.empty(source.length)
    for (first, stop), piece in zip(spans, pieces, strict=True):
        if (piece := _numbers(piece, what)).ndim != 1:
            shape = source.length, *piece.shape[1:]
            raise ValueError(f"{what} have shape {shape}, for {source.length} rows")
        if len(bad := np.flatnonzero(~np.isfinite(piece) | (piece < 0))):
            raise ValueError(
                f"{what} must be finite and not negative; row {first + bad[0]} has {piece[bad[0]]}"
            )
        sums[first:stop] = piece
    if not (most := sums.max(initial=0)):
        raise ValueError(f"{what} leave no row to draw")
    sums /= most
    return np.cumsum(sums, out=sums)


def _numbers(values: object, what: str) -> Array:
    try:
        return np.ma.filled(np.ma.asarray(values, np.float64), np.nan)
    except (TypeError, ValueError):
        raise ValueError(f"{what} must be numbers, one for each row") from None
