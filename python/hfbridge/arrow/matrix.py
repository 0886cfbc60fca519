"""Columns of numbers as one float32 matrix."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..support.arrays import Array, Ints
from .base import Extents, Reader
from .bits import Bits
from .fixed import Fixed, FusedScalarColumns
from .nullable import Nullable, without_nulls


@dataclass(frozen=True)
class MatrixOptions:
    name: str
    columns: tuple[str, ...]
    fill: float  # for a null, after standardizing
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None

    def renamed(self, names: Mapping[str, str]) -> "MatrixOptions":
        return replace(self, columns=tuple(names.get(column, column) for column in self.columns))


class Matrix(Reader):
    dense = True

    def __init__(self, readers: Sequence[Reader], options: MatrixOptions) -> None:
        self._options = options
        self._values: list[Any] = list(map(without_nulls, readers))
        self._valid = {n: r.valid for n, r in enumerate(readers) if isinstance(r, Nullable)}
        alike: dict[Any, list[int]] = defaultdict(list)
        self._takes: list[tuple[Any, Any]] = []
        for number, (column, reader) in enumerate(zip(options.columns, self._values, strict=True)):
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
        scales = options.mean and (options.mean, options.std)
        self._scales = None if scales is None else np.array(scales)[:, :, None]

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
            values[number, ~valid.take(positions)] = self._options.fill
        return values

    def take(self, positions: Ints) -> Array:
        return self.unrounded(positions).T.astype(np.float32, order="C")

    def extents(self, starts: Ints, stops: Ints) -> Extents:
        return [each for reader in self._values for each in reader.extents(starts, stops)]

    def describe(self) -> dict[str, Any]:
        options, count = self._options, len(self._values)
        return {
            "kind": "matrix",
            "columns": [reader.describe() for reader in self._values],
            "valid": [
                self._valid[n].describe() if n in self._valid else None for n in range(count)
            ],
            "mean": np.array(options.mean or [0.0] * count),
            "std": np.array(options.std or [1.0] * count),
            "fill": options.fill,
        }
