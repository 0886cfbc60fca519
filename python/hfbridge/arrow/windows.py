"""For each row, the cells of the rows around it."""

from dataclasses import dataclass

import numpy as np

from ..support.arrays import Array, Ints
from .base import Description, Extents, Reader, expand_runs
from .convert import ArrayConverter, Convert
from .fixed import Fixed


@dataclass(eq=False)
class Neighbours:
    """Where the rows around a position lie. Rows count in the order of time, from 0."""

    offsets: Ints
    starts: Ints  # the first row of each series, and then the number of rows
    rows: Fixed | None  # the row at each position that is asked for, unless they are the same
    order: Fixed | None  # the position of each row's cell, unless they are the same
    owner: object  # what the readers of the cells need to stay alive

    def series_of(self, positions: Ints) -> tuple[Ints, Ints, Ints]:
        """Their rows, and the start and stop of the series of each."""
        rows = positions if self.rows is None else self.rows.take(positions)
        after = self.starts.searchsorted(rows, "right")
        return rows, self.starts.take(after - 1), self.starts.take(after)

    def around(self, rows: Ints, starts: Ints, stops: Ints) -> Ints:
        """The positions of all cells of their windows. Past its ends, a series repeats them."""
        found = rows[:, None] + self.offsets
        np.minimum(np.maximum(found, starts[:, None], out=found), stops[:, None] - 1, out=found)
        return found.ravel() if self.order is None else self.order.take(found.ravel())

    def describe(self) -> Description:
        rows, order = (each and each.describe() for each in (self.rows, self.order))
        return {"offsets": self.offsets, "starts": self.starts, "rows": rows, "order": order}


class Windows(Reader):
    """A cell is `length` of the cells of `items`, which must stack."""

    dense = True

    def __init__(self, neighbours: Neighbours, items: Reader) -> None:
        self.neighbours, self.items, self.length = neighbours, items, len(neighbours.offsets)
        in_a_row = neighbours.order is None and (np.diff(neighbours.offsets) == 1).all()
        self._runs = items.runs(self.length) if in_a_row and isinstance(items, Fixed) else None

    def inside(self, positions: Ints) -> tuple[Ints, Ints]:
        """The positions of their items, and how many each has."""
        items = self.neighbours.around(*self.neighbours.series_of(positions))
        return items, np.full(len(positions), self.length)

    def take(self, positions: Ints) -> Array:
        rows, starts, stops = self.neighbours.series_of(positions)
        if (runs := self._runs) is None:
            return self._cell_by_cell(rows, starts, stops)
        # A window that lies within its series and within one chunk is one piece of memory.
        firsts = rows + self.neighbours.offsets.item(0)
        lasts = firsts + (self.length - 1)
        is_broken = (firsts < starts) | (lasts >= stops)
        if runs.chunks.count > 1:
            is_broken |= runs.chunks.find(lasts) != runs.chunks.find(firsts)
        if len(broken := is_broken.nonzero()[0]) == len(rows):
            return self._cell_by_cell(rows, starts, stops)
        if not len(broken):
            return runs.take(firsts)
        batch = runs.take(np.where(is_broken, firsts[is_broken.argmin()], firsts))
        batch[broken] = self._cell_by_cell(rows[broken], starts[broken], stops[broken])
        return batch

    def _cell_by_cell(self, rows: Ints, starts: Ints, stops: Ints) -> Array:
        flat = self.items.take(self.neighbours.around(rows, starts, stops))
        return flat.reshape(len(rows), self.length, *flat.shape[1:])

    @property
    def gives_numbers(self) -> bool:
        return self.items.gives_numbers

    def converter(self, format: ArrayConverter) -> Convert:
        return self.items.converter(format)

    def batch_converter(self, format: ArrayConverter) -> Convert | None:
        return self.items.batch_converter(format)

    def prepare(self, positions: Ints) -> None:
        self.items.prepare(np.unique(self.inside(positions)[0]))

    def extents(self, starts: Ints, stops: Ints) -> Extents:
        """Of each window's ends alone, if it is short enough to lie within their pages."""
        items = self.inside(expand_runs(starts, stops))[0].reshape(-1, self.length)
        size = self.items.width if isinstance(self.items, Fixed) else 1 << 12
        step = 1 if self._runs is None else max((1 << 12) // size, 1)
        some = np.union1d(items[:, ::step], items[:, -1])
        return self.items.extents(some, some + 1)

    def describe(self) -> Description:
        own = {"kind": "windows", "items": self.items.describe()}
        return own | self.neighbours.describe()


class WindowMask(Reader):
    """True for each cell of a window that lies within its series."""

    dense = True

    def __init__(self, neighbours: Neighbours) -> None:
        self.neighbours = neighbours
        self._least, self._most = int(neighbours.offsets.min()), int(neighbours.offsets.max())

    def take(self, positions: Ints) -> Array:
        offsets, (rows, starts, stops) = (
            self.neighbours.offsets,
            self.neighbours.series_of(positions),
        )
        mask, before, after = np.ones((len(rows), len(offsets)), bool), starts - rows, stops - rows
        if len(edges := ((before > self._least) | (after <= self._most)).nonzero()[0]):
            mask[edges] = (before[edges, None] <= offsets) & (offsets < after[edges, None])
        return mask

    def converter(self, format: ArrayConverter) -> Convert:
        return format.counts

    def describe(self) -> Description:
        return {"kind": "window_mask", **self.neighbours.describe()}
