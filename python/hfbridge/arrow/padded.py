"""Ragged lists as dense batches."""

import contextlib
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from ..support.arrays import Array, Ints, round_up
from ..support.masked import Masked
from .base import Description, Extents, Reader
from .bits import Bits
from .convert import ArrayConverter, Convert
from .fixed import Fixed
from .nullable import mask_rows


class Margins(NamedTuple):
    """How wide a padded batch is, and on which side its rows are filled up."""

    left: bool
    max_length: int | None
    multiple_of: int
    keeps_last: bool = False  # of a row over `max_length`
    length: int | None = None  # the width of every batch

    def clip(self, lengths: Ints) -> Ints:
        return lengths if self.max_length is None else np.minimum(lengths, self.max_length)

    def width(self, lengths: Ints) -> int:
        longest = self.length or (lengths.item(lengths.argmax()) if len(lengths) else 0)
        return round_up(longest, self.multiple_of)

    def filled(self, lengths: Ints) -> Array:
        """`(rows, width)`: true where an item goes."""
        indices = np.arange(self.width(lengths), dtype=np.int32)
        return (indices[::-1] if self.left else indices) < lengths.astype(np.int32)[:, None]


def fill_value(given: object, column: str, dtype: np.dtype[np.generic]) -> np.generic:
    """A pad value in the column's dtype, which must hold it."""
    with contextlib.suppress(ArithmeticError, TypeError, ValueError):
        with np.errstate(over="raise", invalid="raise"):
            value = np.array(given, dtype)
        exact = value == given or (dtype.kind == "f" and not isinstance(given, str))
        if value.ndim == 0 and exact and given is not None:
            return value.flat[0]
    raise ValueError(f"column {column!r} holds {dtype}, which cannot be padded with {given!r}")


@dataclass(eq=False)
class Padded(Reader):
    """One `part` of a padded column: its values, length or mask. A null row has length 0."""

    part: str
    margins: Margins
    value: np.generic
    valid: Bits | None
    source: Any  # the reader of the cells, without their nulls
    dense = needs_whole_batch = True
    axis = 0  # of a cell, along which it is padded

    def take(self, positions: Ints) -> Any:
        if self.part != "values":
            return self._length_or_mask(self._lengths(positions))
        batch = self._padded(positions)
        return batch if self.valid is None else self._masked(batch, self.valid.take(positions))

    @property
    def takes_several(self) -> bool:
        return self.valid is None and isinstance(getattr(self.source, "items", None), Fixed)

    def take_several(self, positions: Ints, cuts: list[slice]) -> list[Array]:
        """Each has its own width, but the rows of all are found at once."""
        starts, lengths = self._runs(positions)
        if self.part != "values":
            return [self._length_or_mask(lengths[cut]) for cut in cuts]
        homes = self.source.homes(positions)
        return [
            self._copied(starts[c], lengths[c], None if homes is None else homes[c]) for c in cuts
        ]

    def cells(self, positions: Ints) -> list[object]:
        if self.part != "values":
            return list(self.take(positions))
        cells = self._rows(self._padded(positions))
        valid = repeat(True) if self.valid is None else self.valid.take(positions)
        return [cell if ok else None for cell, ok in zip(cells, valid, strict=False)]

    def converter(self, format: ArrayConverter) -> Convert:
        if self.part != "values":
            return format.counts
        return self.or_null(format, self._values_converter(format))

    def _length_or_mask(self, lengths: Ints) -> Array:
        return lengths if self.part == "length" else self.margins.filled(lengths)

    def _values_converter(self, format: ArrayConverter) -> Convert:
        return self.source.items.converter(format)

    def _masked(self, batch: Any, valid: Array) -> object:
        return mask_rows(batch, valid)

    def _rows(self, batch: Any) -> list[object]:
        return list(batch)

    def _runs(self, positions: Ints) -> tuple[Ints, Ints]:
        starts, stops = self.source.bounds(positions)
        lengths = self.margins.clip(stops - starts)
        starts = stops - lengths if self.margins.keeps_last else starts
        return starts, lengths if self.valid is None else lengths * self.valid.take(positions)

    def _lengths(self, positions: Ints) -> Ints:
        return self._runs(positions)[1]

    def _padded(self, positions: Ints) -> Any:
        starts, lengths = self._runs(positions)
        if isinstance(items := self.source.items, Fixed):
            return self._copied(starts, lengths, self.source.homes(positions))
        return self._spaced(items.take_runs(starts, starts + lengths), lengths)

    def _copied(self, starts: Ints, lengths: Ints, homes: Ints | None) -> Array:
        width, left = self.margins.width(lengths), self.margins.left
        return self.source.items.take_padded(starts, lengths, width, self.value, left, homes)

    def _spaced(self, flat: Array, lengths: Ints) -> Array:
        filled = self.margins.filled(lengths)
        batch = np.full((*filled.shape, *flat.shape[1:]), self.value, flat.dtype)
        if isinstance(flat, Masked):
            batch = Masked(batch, False)
        batch[filled] = flat
        return batch

    def extents(self, starts: Ints, stops: Ints) -> Extents:
        return self.source.extents(starts, stops) if self.part == "values" else []

    def describe(self) -> Description:
        valid, lists = self.valid and self.valid.describe(), self.source.describe()
        own = {"kind": "padded", "part": self.part, "lists": lists, "valid": valid}
        return self.margins._asdict() | own | {"value": self.value}
