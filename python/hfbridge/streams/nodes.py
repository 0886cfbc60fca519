"""The nodes that only choose, join or reorder rows."""

import itertools
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from ..order.keys import derive_key
from ..support.arrays import Ints
from ..support.cached import cached_property
from ..upstream import stages
from .blocks import BLOCK_ROWS, shuffled
from .interleave import counted_share
from .node import Chain, Deal, Node, Ranges, locate
from .pieces import BEGINNING, Feed, Piece, Start, dropping, rows_of
from .running import Runner
from .sources import FromShards, Whole

_LEAST_WINDOW = 64


def cycled(node: Node, deal: Deal) -> Node:
    """A share of a node of tables, without end. Each cycle has the next share, in a new order.

    So a row of a short share comes as often in the end as one of a long share.
    """

    def cycle(number: int) -> Node:
        draws = derive_key(deal.key or 0, deal.number, number)
        key = None if deal.key is None else draws
        own = (deal.number + number) % deal.shares
        share = node.share(
            deal._replace(number=own, draw_key=draws, order_key=key, is_repeat=number > 0)
        )
        return share if key is None else in_buffer(share, deal, key)

    return Chain(cycle, None, deal.shares)


def in_buffer(share: Node, deal: Deal, key: int) -> Node:
    """Shuffled in its part of the buffer."""
    size = max(deal.buffer_size // deal.shares, min(deal.buffer_size, _LEAST_WINDOW))
    return Shuffled(share, size, key)


class Concatenated(Chain):
    def __init__(self, parts: Sequence[Node]) -> None:
        super().__init__(parts.__getitem__, len(parts))
        self.parts = parts

    @property
    def edges(self) -> Ints | None:
        found = np.zeros(1, np.int64)
        for part in self.parts:
            if (edges := part.edges) is None:
                return None
            found = np.union1d(found, edges + found[-1])
        return found

    def over(self, ranges: Ranges) -> Node:
        return _AcrossParts(self.parts, ranges)


@dataclass
class _AcrossParts(Node):
    parts: Sequence[Node]
    ranges: Ranges

    def read(self, start: int | None, skip: int, runner: Runner) -> Iterator[Piece]:
        firsts = np.cumsum([0, *(part.edges[-1] for part in self.parts if part.edges is not None)])
        number, skip = locate(self.ranges, start or 0, skip)
        rest = self.ranges[number:]
        for home, some in itertools.groupby(rest, lambda r: firsts.searchsorted(r[0], "right") - 1):
            ranges = _shifted(list(some), -int(firsts[home]))
            for piece in self.parts[home].over(ranges).read(0, skip, runner):
                yield piece._replace(start=number + piece.start)
            number, skip = number + len(ranges), 0


def _shifted(ranges: Ranges, by: int) -> Ranges:
    return [(first + by, stop + by) for first, stop in ranges]


@dataclass
class Slice(Node):
    """A `take` or a `skip`. It skips `first` rows, then gives `count` or the rest."""

    stage: stages.Stage
    inner: Node
    first: int
    count: int | None

    @property
    def edges(self) -> Ints | None:
        if stages.shuffles(self.stage) or (edges := self.inner.edges) is None:
            return None
        first = min(self.first, int(edges[-1]))
        return np.unique(edges.clip(first, self.count)) - first

    def over(self, ranges: Ranges) -> Node:
        return self.inner.over(_shifted(ranges, self.first))

    @cached_property
    def _as_shards(self) -> Node | None:
        """The same rows from a source that has only those, if it can be cut without counting."""
        inner = self.inner._as_shards if isinstance(self.inner, Slice) else self.inner
        if not (inner and inner.keeps_shards and inner.keeps_rows):
            return None
        source = cast(FromShards, inner.base)
        before, after = source.split_at(self.first if self.count is None else self.count)
        return inner.on(after if self.count is None else before)

    def share(self, deal: Deal) -> Node:
        base = self.inner.base
        may_count = base.may_count(deal) if isinstance(base, FromShards) else not deal.is_partition
        if may_count and (counted := counted_share(self, deal)):
            return counted
        return ((self._as_shards if deal.is_partition else None) or Whole(self.stage)).share(deal)

    def _inner(self, start: object, skip: int, runner: Runner) -> Iterator[Piece]:
        calls = any(map(stages.callback_of, stages.stages_under(self.stage)))
        if start is not None or not (skip and calls):
            return self.inner.read(start, skip, runner)
        # A function with state of its own must see the skipped rows. The first block tells.
        pieces = dropping(seen := min(skip, BLOCK_ROWS), self.inner.read(None, 0, runner))
        first = list(itertools.islice(pieces, 1))
        if seen == skip or runner.stateful:
            return dropping(skip - seen, itertools.chain(first, pieces))
        return self.inner.read(None, skip, runner)

    def read(self, start: Start | None, skip: int, runner: Runner) -> Iterator[Piece]:
        # A start holds the inner node's start, and how many rows we have given at that point.
        inner, taken = start or (None, -self.first)
        skip += self.first * (start is None)
        taken, count = taken + skip, sys.maxsize if self.count is None else self.count
        for piece in self._inner(inner, skip, runner) if taken < count else ():
            rows = piece.rows[: min(len(piece.rows), count - taken)]
            yield Piece(rows, [piece.start, taken - piece.skip], piece.skip)
            if (taken := taken + len(rows)) >= count:
                return


@dataclass
class Shuffled(Node):
    """Shuffles each window of `size` rows. The inner node must give tables."""

    inner: Node
    size: int
    key: int

    def read(self, start: Start | None, skip: int, runner: Runner) -> Iterator[Piece]:
        cursor, first = start or (BEGINNING, 0)
        feed = Feed(self.inner.read(cursor[0], cursor[1], runner))
        for number in itertools.count(first):
            if not (count := feed.has(self.size)):
                return
            start = [feed.cursor, number]
            for block in shuffled(rows_of(feed.take(count)), derive_key(self.key, number), skip):
                yield Piece(block, start, skip)
                skip += len(block)
            skip = max(skip - count, 0)
