"""Columns of numbers as one matrix."""

import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import CellError
from ..support.arrays import Array, Ints
from .base import Description, Extents, Reader
from .bits import Bits
from .fixed import Fixed, FusedScalarColumns
from .nullable import Nullable, without_nulls

_EXACT = 1 << 24  # float32 holds every integer up to this


class Matrix(Reader):
    """`scales` is a mean and a deviation for each column. `fill` is for a null, after those.

    `fill` is one number or one for each column, and an integer matrix refuses a null if it is NaN.
    A column with a count in `classes` becomes that many, with a 1 for its class.
    """

    dense = True

    def __init__(
        self,
        columns: Sequence[tuple[str, Reader]],
        fill: float | Sequence[float],
        scales: Array | None = None,
        dtype: str = "float32",
        classes: Sequence[int] = (),
    ) -> None:
        names, readers = zip(*columns, strict=True)
        self._fills = list(fill) if isinstance(fill, Sequence) else [fill] * len(names)
        self._scales = None if scales is None else scales[:, :, None]
        self._values: list[Any] = list(map(without_nulls, readers))
        self._valid = {n: r.valid for n, r in enumerate(readers) if isinstance(r, Nullable)}
        self._names, self._dtype = names, np.dtype(dtype)
        self._classes = np.array(classes or [0] * len(names))
        self._exact = np.dtype(np.float64 if self._dtype.kind == "f" else np.int64)
        alike: dict[Any, list[int]] = defaultdict(list)
        self._takes: list[tuple[Any, Any]] = []
        for number, (column, reader) in enumerate(zip(names, self._values, strict=True)):
            if isinstance(reader, Bits):
                self._takes.append((number, reader.take))
            elif not isinstance(reader, Fixed) or reader.shape:
                raise ValueError(
                    f"column {column!r} cannot be in a matrix: its cells are not numbers"
                )
            elif reader.dtype.kind == "f" and self._classes[number]:
                raise ValueError(f"column {column!r} holds floats, so it cannot be one-hot")
            elif reader.dtype.kind == "f" != self._dtype.kind:
                raise ValueError(f"column {column!r} holds floats, and the matrix {dtype}")
            else:
                alike[reader.dtype, reader.chunks].append(number)
        for numbers in alike.values():
            fused = FusedScalarColumns([self._values[number] for number in numbers])
            self._takes.append((np.array(numbers), fused.take))
        # Standardized integers are amounts. Others may be ids, which must stay apart.
        long = (ns for (kind, _), ns in alike.items() if kind.kind != "f" and kind.itemsize > 2)
        rounds = scales is None and self._dtype == np.float32
        self._watched = [n for numbers in long for n in numbers if rounds]
        self._huge = [n for (kind, _), ns in alike.items() if kind == np.uint64 for n in ns]

    def unrounded(self, positions: Ints) -> Array:
        """`(columns, rows)` of float64, or of int64 for an integer matrix, with the fills."""
        if len(self._takes) == 1 and np.ndim(self._takes[0][0]):
            values = self._takes[0][1](positions).astype(self._exact, copy=False)
        else:
            values = np.empty((len(self._values), len(positions)), self._exact)
            for numbers, take in self._takes:
                values[numbers] = take(positions)
        if self._scales is not None:
            values -= self._scales[0]
            values /= self._scales[1]
        nulls = {number: ~valid.take(positions) for number, valid in self._valid.items()}
        if self._dtype.kind != "f":
            self._check_integers(values, nulls)
        for number, null in nulls.items():
            if null.any():
                values[number, null] = self._fills[number]
        return values

    def _check_integers(self, values: Array, nulls: dict[int, Array]) -> None:
        limits = np.iinfo(self._dtype)
        wrong = (values < limits.min) | (values > limits.max)
        wrong[self._huge] |= values[self._huge] < 0  # they have wrapped
        wrong[self._classes > 0] = False
        for number, null in nulls.items():
            if math.isnan(self._fills[number]) and null.any():
                self._refuse(number, f"it is null, and a matrix of {self._dtype} needs a fill")
            wrong[number] &= ~null
        if wrong.any():
            self._refuse(int(wrong.any(1).argmax()), f"it does not fit a matrix of {self._dtype}")

    def _refuse(self, number: int, reason: str) -> None:
        raise CellError(reason, column=self._names[number])

    def take(self, positions: Ints) -> Array:
        values = self.unrounded(positions)
        if self._watched and (large := np.abs(values[self._watched]) > _EXACT).any():
            number = self._watched[large.any(1).argmax()]
            warnings.warn(self._warning(number), stacklevel=2)
        if not self._classes.any():
            return values.T.astype(self._dtype, order="C")
        widths, is_plain = np.maximum(self._classes, 1), self._classes == 0
        firsts = np.cumsum(widths) - widths
        batch = np.zeros((len(positions), widths.sum()), self._dtype)
        batch[:, firsts[is_plain]] = values[is_plain].T
        for number in np.flatnonzero(self._classes).tolist():
            ids = values[number].astype(np.int64)
            if (most := ids.max(initial=0)) >= widths[number]:
                self._refuse(number, f"there are {widths[number]} classes, and no id {most}")
            labelled = np.flatnonzero(ids >= 0)
            batch[labelled, firsts[number] + ids[labelled]] = 1
        return batch

    def _warning(self, number: int) -> str:
        return (
            f"column {self._names[number]!r} has integers above {_EXACT:,}, which a float32 matrix "
            "rounds to their neighbours. Give ids a matrix with an integer dtype, and standardize "
            "amounts"
        )

    def extents(self, starts: Ints, stops: Ints) -> Extents:
        return [each for reader in self._values for each in reader.extents(starts, stops)]

    def describe(self) -> Description:
        count = len(self._values)
        mean, std = ([0.0] * count, [1.0] * count) if self._scales is None else self._scales
        is_float = self._dtype.kind == "f"
        return {
            "kind": "matrix",
            "dtype": self._dtype.name,
            "columns": [reader.describe() for reader in self._values],
            "valid": [
                self._valid[n].describe() if n in self._valid else None for n in range(count)
            ],
            "mean": np.ravel(mean),
            "std": np.ravel(std),
            "fills": [fill if is_float or not math.isnan(fill) else None for fill in self._fills],
            "classes": self._classes,
            "warnings": [self._warning(n) if n in self._watched else None for n in range(count)],
        }
