"""The nodes that run a stream's `map` and `filter`."""

import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrow.tables import copy_rows
from ..support.arrays import Ints
from ..upstream.stages import Rows
from .blocks import block_at
from .interleave import counted_share
from .node import Deal, Node, Passing, Ranges
from .pieces import BEGINNING, Cursor, Feed, Piece, Start, dropping
from .running import Group, Runner, Task


@dataclass
class _Calling(Passing):
    task: Task | Callable[[Rows, int], Rows]  # the latter gets rows, and the index of the first
    batch_size: int | None = None  # None where each row is treated by itself
    counts: bool = False  # we assume that a batched `map` keeps the count, and check as it runs
    by_piece: bool = False  # for work that is too light to be worth regrouping

    @property
    def edges(self) -> Ints | None:
        return self.inner.edges if self.counts else None

    def over(self, ranges: Ranges) -> Node:
        firsts = [first for first, _ in ranges]
        inner = self.inner.over(ranges)
        return OneForOne(inner, self.task, self.batch_size, by_piece=self.by_piece, firsts=firsts)


@dataclass
class Mapped(_Calling):
    """Runs a function that may drop or add rows. A start holds a batch's cursor and first index."""

    indexed: bool = False  # it needs the indices of the whole stream

    def __post_init__(self) -> None:
        self.keeps_shards = self.inner.keeps_shards and not (self.batch_size or self.indexed)

    @property
    def base(self) -> Node:
        return self if self.indexed else self.inner.base

    def share(self, deal: Deal) -> Node:
        if not self.indexed:
            return super().share(deal)
        is_cheap = not (self.batch_size or deal.is_partition)
        return (counted_share(self, deal) if is_cheap else None) or whole_share(self, deal)

    def read(self, start: Start | None, skip: int, runner: Runner) -> Iterator[Piece]:
        cursor, index = start or (BEGINNING, 0)
        done = runner.results(self.task, self._groups(cursor, index, runner))
        pieces = (Piece(rows, [some[0].cursor, at], 0, some[0].shard) for (some, at), rows in done)
        return dropping(skip, pieces)

    def _groups(self, cursor: Cursor, index: int, runner: Runner) -> Iterator[Group]:
        feed, size = Feed(self.inner.read(*cursor, runner)), self.batch_size
        while pieces := feed.take(size or block_at(index), one_start=size is None):
            yield pieces, index
            index += sum(len(piece.rows) for piece in pieces)


@dataclass
class OneForOne(_Calling):
    """Runs a function that keeps the number of rows, so the inner node's cursors stay valid."""

    # Over ranges: the index of each one's first row. A batch then stays within one range.
    firsts: Sequence[int] | None = None

    def __post_init__(self) -> None:
        self.keeps_shards, self.keeps_rows = self.inner.keeps_shards, self.inner.keeps_rows

    def read(self, start: object, skip: int, runner: Runner) -> Iterator[Piece]:
        again = skip % (self.batch_size or 1)
        groups = self._groups(Feed(self.inner.read(start, skip - again, runner)))
        return dropping(again, self._pieces(runner.results(self.task, groups)))

    def _pieces(self, done: Iterator[tuple[Group, Rows]]) -> Iterator[Piece]:
        for (pieces, _), rows in done:
            ends = list(itertools.accumulate(len(piece.rows) for piece in pieces))
            if len(rows) != ends[-1]:
                raise ValueError(
                    f"a batched map made {len(rows)} rows of {ends[-1]}, so the rows of this "
                    "stream cannot be counted ahead; give the Loader steps_per_epoch"
                )
            for piece, end in zip(pieces, ends, strict=True):
                yield piece._replace(rows=rows[end - len(piece.rows) : end])

    def _groups(self, feed: Feed) -> Iterator[Group]:
        count, firsts = 0, self.firsts
        while piece := feed.peek():
            size = len(piece.rows) if self.by_piece else self.batch_size or block_at(count)
            index, count = firsts[piece.start] + piece.skip if firsts else 0, count + size
            yield feed.take(size, one_start=firsts is not None), index


def turns(node: Node, own: range, step: int) -> Node:
    """Of every `step` rows, these."""
    return node if len(own) == step else Mapped(node, partial(_every, own, step), indexed=True)


def _every(own: range, step: int, rows: Rows, index: int) -> Rows:
    places = np.flatnonzero((np.arange(len(rows)) + index - own.start) % step < len(own))
    if isinstance(rows, list) or not len(places):
        return [rows[place] for place in places]
    return copy_rows(rows, places)


def whole_share(node: Node, deal: Deal) -> Node:
    """For a node whose rows depend on all those before them."""
    if deal.is_partition and deal.shares > 1:
        warnings.warn(
            "each partition reads all of this stream, as one of its verbs needs the rows before "
            "it. Choose files instead of rows, and take no indices",
            stacklevel=2,
        )
    return turns(node, range(deal.number, deal.number + 1), deal.shares)
