"""What every reader offers."""

from typing import Any

import numpy as np

from ..support.arrays import Ints

Extents = list[tuple[Ints, Ints]]  # addresses, and the number of bytes at each


class Reader:
    """Gathers values by position. Positions run over all chunks, and the source has checked them.

    | member       | required | meaning                                                     |
    |--------------|----------|-------------------------------------------------------------|
    | `take`       | yes      | a batch that the caller owns: an array, or a list of cells  |
    | `dense`      | no       | whether `take` gives an array                               |
    | `cells`      | no       | the batch as a list, with `None` for a null                 |
    | `cell`       | no       | one value                                                   |
    | `take_runs`  | no       | `take` for runs of neighbours, none of which spans chunks   |
    | `prepare`    | no       | a hint that these positions are read next                   |
    | `extents`    | no       | where the bulk of such runs lies in memory                  |
    | `describe`   | no       | the buffers, for Julia; without it Julia calls `take`       |
    """

    dense = False
    stacks_alike = False  # whether `take` gives an array where the cells happen to fit one

    def take(self, positions: Ints) -> Any:
        raise NotImplementedError

    def cells(self, positions: Ints) -> list[Any]:
        return list(self.take(positions))

    def cell(self, position: int) -> Any:
        return self.cells(np.array([position]))[0]

    def take_runs(self, starts: Ints, stops: Ints) -> Any:
        return self.take(expand_runs(starts, stops))

    def prepare(self, positions: Ints) -> None:
        pass

    def extents(self, starts: Ints, stops: Ints) -> Extents:
        return []

    def describe(self) -> dict[str, Any]:
        return {"kind": "python", "reader": self}


def expand_runs(starts: Ints, stops: Ints) -> Ints:
    """
    >>> expand_runs(np.array([7, 0]), np.array([9, 3])).tolist()
    [7, 8, 0, 1, 2]
    """
    lengths = stops - starts
    return np.repeat(stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())


def split(flat: Any, lengths: Ints) -> list[Any]:
    ends = np.cumsum(lengths).tolist()
    return [flat[start:end] for start, end in zip([0, *ends], ends, strict=False)]
