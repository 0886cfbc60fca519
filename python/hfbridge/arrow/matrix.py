"""Columns of numbers as one float32 matrix."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..support.arrays import Array, Ints
from .base import Description, Extents, Reader
from .bits import Bits
from .fixed import Fixed, FusedScalarColumns
from .nullable import Nullable, without_nulls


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
        return self.unrounded(positions).T.astype(np.float32, order="C")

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
        }
