"""The nodes that read shards, and those that only choose or reorder rows."""

import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..order import permutations
from ..order.keys import derive_key
from ..system.ahead import in_background, on_threads
from ..upstream.corrections import corrected
from ..upstream.stages import Rows
from .blocks import BLOCK_ROWS, reordered
from .pieces import BEGINNING, Feed, Node, Piece, Start, dropping, rows_of
from .running import Runner
from .shards import Portion, Shards


class ShardRange(NamedTuple):
    """Rows of one shard."""

    shard: int
    first: int = 0
    stop: int | None = None


@dataclass
class FromShards:
    """Reads ranges in turn, fetching `ahead` pieces early. A start is the number of a range."""

    shards: Shards
    ranges: Sequence[ShardRange]
    ahead: int

    def read(self, start: int | None, skip: int) -> Iterator[Piece]:
        wanted = corrected.each(self._wanted(start or 0, skip))
        if not (self.ahead and self.shards.reads_files):
            return map(self._piece, wanted)
        return on_threads(self._piece, in_background(wanted, 1), self.ahead, self.ahead)

    def _piece(self, wanted: tuple[int, Portion, int, int]) -> Piece:
        number, portion, first, stop = wanted
        rows = portion.load()[first - portion.first : stop - portion.first]
        return Piece(rows, number, first - self.ranges[number].first, number)

    def _wanted(self, start: int, skip: int) -> Iterator[tuple[int, Portion, int, int]]:
        """Each portion with the number of its range, and the rows of the shard to take from it."""
        for number in range(start, len(self.ranges)):
            shard, first, stop = self.ranges[number]
            if stop is not None and first + skip >= stop:
                skip -= stop - first
                continue
            reading = self.shards.read(shard, first := first + skip, stop, self._reach(number))
            try:
                while portion := next(reading):
                    rows = max(first, portion.first), min(stop or portion.stop, portion.stop)
                    if rows[0] < rows[1]:
                        yield number, portion, *rows
            except StopIteration as end:
                skip = max(first - end.value, 0)

    def _reach(self, number: int) -> int | None:
        """The row up to which this range and the next ones read a shard without a gap."""
        shard, _, stop = self.ranges[number]
        for later in range(number + 1, len(self.ranges)):
            if self.ranges[later][:2] != (shard, stop):
                break
            stop = self.ranges[later].stop
        return stop


@dataclass
class FromBeginning:
    """Rows that cannot be jumped into: to skip some, it reads them."""

    parts: Callable[[], Iterator[Rows]]

    def read(self, start: int | None, skip: int) -> Iterator[Piece]:
        return dropping(skip, self._pieces())

    def _pieces(self) -> Iterator[Piece]:
        count = 0
        for rows in corrected.each(self.parts()):
            yield Piece(rows, 0, count)
            count += len(rows)


@dataclass
class Chain:
    """Reads `part(0)`, then `part(1)`, and so on. With no `count`, until one is empty."""

    part: Callable[[int], Node]
    count: int | None

    def read(self, start: Start | None, skip: int) -> Iterator[Piece]:
        return (
            dropping(skip, self._pieces(0, None, 0))
            if start is None
            else self._pieces(start[0], start[1], skip)
        )

    def _pieces(self, first: int, start: object, skip: int) -> Iterator[Piece]:
        for number in itertools.count(first) if self.count is None else range(first, self.count):
            piece = None
            for piece in self.part(number).read(start, skip):
                yield Piece(piece.rows, [number, piece.start], piece.skip)
            if piece is None and self.count is None:
                return
            start, skip = None, 0


@dataclass
class Slice:
    """Skips `first` rows, then gives `count` rows, or all the rest."""

    inner: Node
    first: int
    count: int | None
    runner: Runner | None = None  # if a function runs under it

    def _inner(self, start: object, skip: int) -> Iterator[Piece]:
        if start is not None or self.runner is None:
            return self.inner.read(start, skip)
        # A function with state of its own must see the skipped rows. The first block tells.
        pieces = dropping(seen := min(skip, BLOCK_ROWS), self.inner.read(None, 0))
        first = list(itertools.islice(pieces, 1))
        if seen == skip or self.runner.stateful:
            return dropping(skip - seen, itertools.chain(first, pieces))
        return self.inner.read(None, skip)

    def read(self, start: Start | None, skip: int) -> Iterator[Piece]:
        # A start holds the inner node's start, and how many rows we have given at that point.
        inner, taken = start or (None, -self.first)
        skip += self.first * (start is None)
        taken, count = taken + skip, sys.maxsize if self.count is None else self.count
        for piece in self._inner(inner, skip) if taken < count else ():
            rows = piece.rows[: min(len(piece.rows), count - taken)]
            yield Piece(rows, [piece.start, taken - piece.skip], piece.skip)
            if (taken := taken + len(rows)) >= count:
                return


@dataclass
class Shuffled:
    """Shuffles each window of `size` rows. The inner node must give tables."""

    inner: Node
    size: int
    key: int

    def read(self, start: Start | None, skip: int) -> Iterator[Piece]:
        cursor, first = start or (BEGINNING, 0)
        feed = Feed(self.inner.read(*cursor))
        for number in itertools.count(first):
            if not (pieces := feed.take(self.size)):
                return
            start, window = [pieces[0].cursor, number], rows_of(pieces)
            blocks = reordered(
                window, permutations.shuffled(len(window), derive_key(self.key, number)), skip
            )
            count = len(window)
            del pieces, window  # `reordered` makes a copy
            for block in blocks:
                yield Piece(block, start, skip)
                skip += len(block)
            skip = max(skip - count, 0)
