"""`Reader`, the base class of all that gather one column's values from Arrow's memory."""

from functools import partial
from typing import Any

import numpy as np

from ..support.arrays import Array, Ints
from .convert import ArrayConverter, Convert, unchanged

Extents = list[tuple[Ints, Ints]]  # addresses, and the number of bytes at each
Description = dict[str, Any]  # a `kind`, and what Julia's reader of that kind needs


class Reader:
    """Gathers values by position. Positions run over all chunks, and the source has checked them.

    A subclass must have `take`. Every other member has a default that is right, if slow.
    """

    dense = False  # whether `take` gives one array
    stacks_alike = False  # whether it does so where the cells happen to fit one
    needs_whole_batch = False  # whether all the rows together decide the form of their batch
    refuses_nulls = False  # whether it raises for a null, and so must not be guarded from them

    def take(self, positions: Ints) -> Any:
        """A batch that the caller owns: an array, or a list of cells."""
        raise NotImplementedError

    @property
    def takes_several(self) -> bool:
        """Whether `take_several` may be called."""
        return self.dense and not self.needs_whole_batch

    def take_several(self, positions: Ints, cuts: list[slice]) -> list[Array]:
        """`take` of each cut, with less work than that."""
        values = self.take(positions)
        return [values[cut] for cut in cuts]

    def cells(self, positions: Ints) -> list[Any]:
        """The batch as a list, with None for a null."""
        return list(self.take(positions))

    def cell(self, position: int) -> Any:
        return self.cells(np.array([position]))[0]

    def take_runs(self, starts: Ints, stops: Ints) -> Any:
        """`take` for runs of neighbours, none of which spans chunks."""
        return self.take(expand_runs(starts, stops))

    @property
    def gives_numbers(self) -> bool:
        """Whether a cell is numbers or a list of them, and not text, a date or a dict."""
        return self.dense

    def converter(self, format: ArrayConverter) -> Convert:
        """What the format makes of one cell, and also of a batch that is dense."""
        return format.array if self.dense else unchanged

    def batch_converter(self, format: ArrayConverter) -> Convert | None:
        """The same for a whole batch from `take`, if there is a quicker way for that."""
        return None

    def padder(self) -> "tuple[type, np.dtype[np.generic]] | None":
        """If its cells can be padded: the subclass of `Padded` for them, and their items' dtype."""
        return None

    def prepare(self, positions: Ints) -> None:
        """A hint that these positions are read next."""

    def extents(self, starts: Ints, stops: Ints) -> Extents:
        """Where the bulk of these runs lies in memory."""
        return []

    def describe(self) -> Description:
        """The buffers, so that Julia can gather from them. By default Julia calls `take`."""
        return {"kind": "python", "reader": self}

    def or_null(self, format: ArrayConverter, convert: Convert) -> Convert:
        """`convert`, for cells of this reader that may also be null."""
        empty = partial(self.take, np.empty(0, np.int64)) if self.gives_numbers else None
        return lambda cell: format.null(empty, convert) if cell is None else convert(cell)


def expand_runs(starts: Ints, stops: Ints) -> Ints:
    """
    >>> expand_runs(np.array([7, 0]), np.array([9, 3])).tolist()
    [7, 8, 0, 1, 2]
    """
    lengths = stops - starts
    return np.repeat(stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())


def split(flat: Array | list[object], lengths: Ints) -> list[object]:
    ends = np.cumsum(lengths).tolist()
    return [flat[start:end] for start, end in zip([0, *ends], ends, strict=False)]
