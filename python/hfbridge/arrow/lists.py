"""Lists that are not one block of numbers: ragged ones, and those of other values."""

from typing import Any

import numpy as np

from ..errors import CellError
from ..support.arrays import Ints
from .base import Description, Extents, Reader, expand_runs, split
from .bounds import Bounds, Offsets, outer_bounds
from .convert import ArrayConverter, Convert
from .padded import Padded


class Lists(Reader):
    """`length` is the length that every row has, or must have; `None` means ragged."""

    def __init__(self, bounds: Bounds, items: Reader, length: int | None) -> None:
        self.bounds, self.items, self.length = bounds, items, length
        self.dense = length is not None and items.dense

    def take(self, positions: Ints) -> Any:
        starts, stops = self.bounds(positions)
        lengths = stops - starts
        if self.length is not None and np.count_nonzero(wrong := lengths != self.length):
            stored = lengths[wrong][0]
            raise CellError(f"it holds {stored} items where its feature declares {self.length}")
        if not self.items.dense:
            return split(self.items.cells(expand_runs(starts, stops)), lengths)
        flat = self.items.take_runs(starts, stops)
        if self.length is None:
            return split(flat, lengths)
        return flat.reshape(len(positions), self.length, *flat.shape[1:])

    def inside(self, positions: Ints) -> tuple[Ints, Ints]:
        """The positions of their items, and how many each has."""
        starts, stops = self.bounds(positions)
        return expand_runs(starts, stops), stops - starts

    @property
    def gives_numbers(self) -> bool:
        return self.items.gives_numbers

    def converter(self, format: ArrayConverter) -> Convert:
        item = self.items.converter(format)
        return item if self.items.dense else lambda cell: list(map(item, cell))

    def padder(self) -> tuple[type[Padded], np.dtype[np.generic]] | None:
        return (Padded, self.items.take(np.empty(0, np.int64)).dtype) if self.items.dense else None

    def homes(self, positions: Ints) -> Ints | None:
        """The chunk of each row's items, if that is quicker to tell from the row."""
        chunks = self.bounds.pairs.chunks if isinstance(self.bounds, Offsets) else None
        # A chunk whose lists are all empty has no chunk of items.
        same = chunks is not None and chunks.count == self.items.chunks.count  # type: ignore[attr-defined]
        return chunks.find(positions) if chunks and same else None

    def extents(self, starts: Ints, stops: Ints) -> Extents:
        return self.items.extents(*outer_bounds(self.bounds, starts, stops))

    def describe(self) -> Description:
        bounds, items = self.bounds.describe(), self.items.describe()
        return {"kind": "lists", "bounds": bounds, "items": items, "length": self.length}
