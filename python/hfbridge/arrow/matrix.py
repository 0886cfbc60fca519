"""Columns of numbers as one float32 matrix."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..support.arrays import Array, Ints
from .base import Description, Extents, Reader
from .bits import Bits
from .fixed import Fixed, FusedScalarColumns
from .nullable import Nullable, without_nulls

_EXACT = 1 << 24  # float32 holds every integer up to this


class Matrix(Reader):
    """`scales` is a mean and a deviation for each column. `fill` is for a null, after those."""

    dense = True

    def __init__(
        self, columns: Sequence[tuple[str, Reader]], fill: float, scales: Array | None = None
    ) -> None:
        names, readers = zip(*columns, strict=True)
        self._fill, self._scales = fill, None if scales is None else scales[:, :, None]
        self._values: list[Any] = list(map(without_nulls, readers))
        self._valid = {n: r.valid for n, r in enumerate(readers) if isinstance(r, Nullable)}
        self._names = names
        alike: dict[Any, list[int]] = defaultdict(list)
        self._takes: list[tuple[Any, Any]] = []
        for number, (column, reader) in enumerate(zip(names, self._values, strict=True)):
            if isinstance(reader, Bits):
                self._takes.append((number, reader.take))
            elif isinstance(reader, Fixed) and not reader.shape:
                alike[reader.dtype, reader.chunks].append(number)
            else:
                raise ValueError(
                    f"column {column!r} cannot be in a matrix: its cells are not numbers"
                )
        for numbers in alike.values():
            fused = FusedScalarColumns([self._values[number] for number in numbers])
            self._takes.append((np.array(numbers), fused.take))
        # Standardized integers are amounts. Others may be ids, which must stay apart.
        long = (ns for (kind, _), ns in alike.items() if kind.kind != "f" and kind.itemsize > 2)
        self._watched = [n for numbers in long for n in numbers if scales is None]

    def unrounded(self, positions: Ints) -> Array:
        """`(columns, rows)` of float64, with `fill` for a null."""
        if len(self._takes) == 1 and np.ndim(self._takes[0][0]):
            values = self._takes[0][1](positions).astype(np.float64, copy=False)
        else:
            values = np.empty((len(self._values), len(positions)))
            for numbers, take in self._takes:
                values[numbers] = take(positions)
        if self._scales is not None:
            values -= self._scales[0]
            values /= self._scales[1]
        for number, valid in self._valid.items():
            values[number, ~valid.take(positions)] = self._fill
        return values

    def take(self, positions: Ints) -> Array:
        values = self.unrounded(positions)
        if self._watched and (large := np.abs(values[self._watched]) > _EXACT).any():
            number = self._watched[large.any(1).argmax()]
            warnings.warn(self._warning(number), stacklevel=2)
        return values.T.astype(np.float32, order="C")

    def _warning(self, number: int) -> str:
        return (
            f"column {self._names[number]!r} has integers above {_EXACT:,}, which a float32 matrix "
            "rounds to their neighbours. Keep ids out of the matrix, and standardize amounts"
        )

    def extents(self, starts: Ints, stops: Ints) -> Extents:
        return [each for reader in self._values for each in reader.extents(starts, stops)]

    def describe(self) -> Description:
        count = len(self._values)
        mean, std = ([0.0] * count, [1.0] * count) if self._scales is None else self._scales
        return {
            "kind": "matrix",
            "columns": [reader.describe() for reader in self._values],
            "valid": [
                self._valid[n].describe() if n in self._valid else None for n in range(count)
            ],
            "mean": np.ravel(mean),
            "std": np.ravel(std),
            "fill": self._fill,
            "warnings": [self._warning(n) if n in self._watched else None for n in range(count)],
        }
