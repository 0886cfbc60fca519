"""For each row, the cells of the rows around it."""

from dataclasses import dataclass

import numpy as np

from ..support.arrays import Array, Ints
from .base import Description, Extents, Reader, expand_runs
from .convert import ArrayConverter, Convert
from .fixed import WIDEST_WINDOW, Fixed

_MOST_BLOCKS = 1 << 17


class Edges:
    """`searchsorted(rows, "right")`, by a table for the many rows that lie near no edge.

    >>> Edges(np.array([0, 500, 501, 9000])).passed(np.array([0, 499, 500, 501, 8999, 10**6]))
    array([1, 1, 2, 3, 3, 4])
    """

    def __init__(self, edges: Ints) -> None:
        self._edges, last = edges, int(edges.max(initial=0))
        self._shift = (last // min(16 * len(edges) + 1, _MOST_BLOCKS)).bit_length()
        firsts = np.arange((last >> self._shift) + 3) << self._shift  # of each block of rows
        counts = edges.searchsorted(firsts, "right")
        self._table = np.where(counts[:-1] == counts[1:], counts[:-1], -1)

    def passed(self, rows: Ints) -> Ints:
        """How many edges lie at or before each row."""
        counts = self._table.take(rows >> self._shift, mode="clip")
        near = (counts < 0).nonzero()[0]
        counts[near] = self._edges.searchsorted(rows.take(near), "right")
        return counts


@dataclass(eq=False)
class Neighbours:
    """Where the rows around a position lie. Rows count in the order of time, from 0."""

    offsets: Ints
    starts: Ints  # the first row of each series, and then the number of rows
    rows: Fixed | None  # the row at each position that is asked for, unless they are the same
    order: Fixed | None  # the position of each row's cell, unless they are the same
    may_overhang: bool  # whether a window may reach past the ends of its series
    owner: object  # what the readers of the cells need to stay alive

    def __post_init__(self) -> None:
        self._series = Edges(self.starts)

    def rows_of(self, positions: Ints) -> Ints:
        return positions if self.rows is None else self.rows.take(positions)

    def series_of(self, rows: Ints) -> tuple[Ints, Ints]:
        """The start and stop of each one's series."""
        after = self._series.passed(rows)
        return self.starts.take(after - 1), self.starts.take(after)

    def around(self, rows: Ints) -> Ints:
        """The positions of all cells of their windows. Past its ends, a series repeats them."""
        found = rows[:, None] + self.offsets
        if self.may_overhang:
            starts, stops = self.series_of(rows)
            np.minimum(np.maximum(found, starts[:, None], out=found), stops[:, None] - 1, out=found)
        return found.ravel() if self.order is None else self.order.take(found.ravel())

    def describe(self) -> Description:
        rows, order = (each and each.describe() for each in (self.rows, self.order))
        return {"offsets": self.offsets, "starts": self.starts, "rows": rows, "order": order}


class _Runs:
    """A window of consecutive rows is one piece of memory, unless a series or chunk ends in it."""

    def __init__(self, neighbours: Neighbours, items: Fixed) -> None:
        offsets, self._items = neighbours.offsets, items
        cuts = np.union1d(
            items.chunks.starts,
            neighbours.starts if neighbours.may_overhang else neighbours.starts[-1:],
        )
        # Each stretch between two cuts has a range of rows whose windows lie within it.
        firsts, stops = cuts[:-1] - offsets[0], cuts[1:] - offsets[-1]
        if neighbours.may_overhang:  # a window may lie wholly within another series than its row's
            series = neighbours.series_of(cuts[:-1])
            firsts, stops = np.maximum(firsts, series[0]), np.minimum(stops, series[1])
        is_long = stops > firsts
        edges = np.column_stack([firsts, stops])[is_long].ravel()
        self._edges = Edges(edges) if len(edges) else None
        # So after an odd number of edges a row's window is whole.
        self._bases = np.zeros(len(edges) + 1, np.int64)
        self._bases[1::2] = (
            items.chunks.pick(items.bases, cuts[:-1][is_long]) + offsets[0] * items.stride
        )
        self._strides = np.arange(len(self._bases)) % 2 * items.stride
        self._shape = (len(offsets), *items.shape)
        if is_long.any():  # the others get some window, until they are mended
            self._bases[::2] = items.addresses(cuts[:-1][is_long][:1])
            self._window = items.span.window(np.dtype((np.void, len(offsets) * items.width)), 1)

    def take(self, rows: Ints) -> tuple[Array, Ints]:
        """The batch, and which of its rows are yet to be filled in."""
        if self._edges is None:
            return np.empty((len(rows), *self._shape), self._items.dtype), np.arange(len(rows))
        passed = self._edges.passed(rows)
        strides = self._strides.take(passed)
        found = self._window[self._bases.take(passed) + rows * strides]
        return found.view(self._items.dtype).reshape(-1, *self._shape), (strides == 0).nonzero()[0]


class Windows(Reader):
    """A cell is `length` of the cells of `items`, which must stack."""

    dense = True

    def __init__(self, neighbours: Neighbours, items: Reader) -> None:
        self.neighbours, self.items, self.length = neighbours, items, len(neighbours.offsets)
        in_a_row = neighbours.order is None and (np.diff(neighbours.offsets) == 1).all()
        self._runs = None
        if in_a_row and isinstance(items, Fixed) and 0 < items.width * self.length <= WIDEST_WINDOW:
            self._runs = _Runs(neighbours, items)

    def inside(self, positions: Ints) -> tuple[Ints, Ints]:
        """The positions of their items, and how many each has."""
        items = self.neighbours.around(self.neighbours.rows_of(positions))
        return items, np.full(len(positions), self.length)

    def take(self, positions: Ints) -> Array:
        rows = self.neighbours.rows_of(positions)
        if self._runs is None:
            return self._cell_by_cell(rows)
        batch, broken = self._runs.take(rows)
        if len(broken):
            batch[broken] = self._cell_by_cell(rows.take(broken))
        return batch

    def _cell_by_cell(self, rows: Ints) -> Array:
        flat = self.items.take(self.neighbours.around(rows))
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
        offsets, rows = self.neighbours.offsets, self.neighbours.rows_of(positions)
        starts, stops = self.neighbours.series_of(rows)
        mask, before, after = np.ones((len(rows), len(offsets)), bool), starts - rows, stops - rows
        if len(edges := ((before > self._least) | (after <= self._most)).nonzero()[0]):
            mask[edges] = (before[edges, None] <= offsets) & (offsets < after[edges, None])
        return mask

    def converter(self, format: ArrayConverter) -> Convert:
        return format.counts

    def describe(self) -> Description:
        return {"kind": "window_mask", **self.neighbours.describe()}
