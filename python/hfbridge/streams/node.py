"""The interface of a node, what it may guarantee, and the two kinds that others are built of."""

import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..order import permutations
from ..support.arrays import Ints
from .pieces import Piece, Start, dropping
from .running import Runner

Ranges = Sequence[tuple[int, int]]  # of rows; each lies within one run


class Deal(NamedTuple):
    """Which share of a stream to read, and in which order."""

    number: int = 0
    shares: int = 1
    key: int | None = None  # shuffles the shards before they are dealt
    draw_key: int = 0  # for the draws of interleaving
    order_key: int | None = None  # shuffles the shards of the share
    is_partition: bool = False  # a rank may read many such shares, and must count few files
    buffer_size: int = 10_000  # of all shares together
    is_repeat: bool = False  # its reader has already come to the end of a share


class Node:
    """A node never changes, so passes can share it. What it does not declare, it does not keep."""

    keeps_shards = False  # it gives the rows of each shard by themselves, whatever came before
    keeps_rows = False  # it gives one row for each row of the source or mixture under it

    def read(self, start: Any, skip: int, runner: Runner) -> Iterator[Piece]:
        """The pieces from `skip` rows after `start`, or after the beginning if that is None.

        No piece is empty, or has None as its start. A row has the same cursor wherever the
        reading began. Pass a `start` only with a `skip` that makes the cursor of some row.
        """
        raise NotImplementedError

    def share(self, deal: Deal) -> "Node":
        """A node that reads one share. Together, the shares have each row once."""
        raise NotImplementedError

    @property
    def edges(self) -> Ints | None:
        """If it can count: the first row of each *run*, and then the number of rows.

        A run is neighbouring rows that are cheap to fetch together: some row groups of a file.
        """
        return None

    def over(self, ranges: Ranges) -> "Node":
        """If it can count: a node that reads these rows. Its start is the number of a range."""
        raise NotImplementedError

    @property
    def base(self) -> "Node":
        """The source or mixture that it is made from, if all its shares are; or else itself."""
        return self

    def on(self, base: "Node") -> "Node":
        """The same, made from another `base`."""
        return base


@dataclass
class Passing(Node):
    """A node with one input, whose share is what it makes of the input's share."""

    inner: Node

    def share(self, deal: Deal) -> Node:
        return replace(self, inner=self.inner.share(deal))

    @property
    def base(self) -> Node:
        return self.inner.base

    def on(self, base: Node) -> Node:
        return replace(self, inner=self.inner.on(base))


@dataclass
class Chain(Node):
    """Reads `part(0)`, then `part(1)`, and so on. With no `count`, until `patience` are empty."""

    part: Callable[[int], Node]
    count: int | None
    patience: int = 1

    def share(self, deal: Deal) -> Node:
        return Chain(lambda number: self.part(number).share(deal), self.count)

    def read(self, start: Start | None, skip: int, runner: Runner) -> Iterator[Piece]:
        if start is None:
            return dropping(skip, self._pieces(0, None, 0, runner))
        return self._pieces(start[0], start[1], skip, runner)

    def _pieces(self, first: int, start: object, skip: int, runner: Runner) -> Iterator[Piece]:
        filled = first - 1
        for number in itertools.count(first) if self.count is None else range(first, self.count):
            for piece in self.part(number).read(start, skip, runner):
                if self.patience > 1 and filled < number - 1:
                    warn_of_an_empty_share()
                filled = number
                yield Piece(piece.rows, [number, piece.start], piece.skip)
            if self.count is None and number - filled >= self.patience:
                return
            start, skip = None, 0


def warn_of_an_empty_share() -> None:
    message = "a share of this stream has no rows, so the next is read in its place, and repeats"
    warnings.warn(message, stacklevel=2)


def arranged(count: int, key: int | None) -> Ints:
    return np.arange(count) if key is None else permutations.shuffled(count, key)(0, count)


def runs_in_order(edges: Ints, key: int | None) -> Ints:
    return np.stack([edges[:-1], edges[1:]], 1)[arranged(len(edges) - 1, key)]


def locate(ranges: Ranges, number: int, skip: int) -> tuple[int, int]:
    """The range that holds the row `skip` rows into range `number`, and how far into it that is."""
    while number < len(ranges) and skip >= (size := ranges[number][1] - ranges[number][0]):
        number, skip = number + 1, skip - size
    return number, skip


def cut(ranges: Ranges | Ints, first: int, stop: int) -> Ranges:
    """Lay the ranges end to end, and keep their rows from `first` to `stop`.

    >>> cut([(10, 13), (20, 25)], 2, 5)
    [(12, 13), (20, 22)]
    """
    starts, stops = np.asarray(ranges, np.int64).reshape(-1, 2).T
    before = np.cumsum(stops - starts) - (stops - starts)
    found = np.stack(
        [np.maximum(starts + first - before, starts), np.minimum(starts + stop - before, stops)], 1
    )
    return [(a, b) for a, b in found[found[:, 0] < found[:, 1]].tolist()]
