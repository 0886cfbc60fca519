"""The nodes that read shards, and those that only choose or reorder rows."""

import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..order import permutations
from ..order.keys import derive_key
from ..system.ahead import in_background, on_threads
from ..upstream.corrections import corrected
from .blocks import reordered
from .pieces import BEGINNING, Feed, Node, Piece, dropping, rows_of
from .shards import Part, Shards


class Span(NamedTuple):
    """Rows of one shard."""

    shard: int
    first: int = 0
    stop: int | None = None


@dataclass
class Source:
    """A start is the number of a span. Up to `ahead` pieces are fetched in the background."""

    shards: Shards
    spans: Sequence[Span]
    ahead: int

    def read(self, start: Any, skip: int) -> Iterator[Piece]:
        wanted = corrected.each(self._wanted(start or 0, skip))
        if not (self.ahead and self.shards.reads_files):
            return map(self._piece, wanted)
        return on_threads(self._piece, in_background(wanted, 1), self.ahead, self.ahead)

    def _piece(self, wanted: tuple[int, Part, int, int]) -> Piece:
        number, part, first, stop = wanted
        rows = part.load()[first - part.first : stop - part.first]
        return Piece(rows, number, first - self.spans[number].first, number)

    def _wanted(self, start: int, skip: int) -> Iterator[tuple[int, Part, int, int]]:
        """Each part with the number of its span, and the rows of the shard to take from it."""
        for number in range(start, len(self.spans)):
            shard, first, stop = self.spans[number]
            if stop is not None and first + skip >= stop:
                skip -= stop - first
                continue
            reading = self.shards.read(shard, first := first + skip, stop)
            try:
                while part := next(reading):
                    rows = max(first, part.first), min(stop or part.stop, part.stop)
                    if rows[0] < rows[1]:
                        yield number, part, *rows
            except StopIteration as end:
                skip = max(first - end.value, 0)


@dataclass
class Whole:
    """Rows that can only be read from the first on."""

    parts: Callable[[], Iterator[Any]]

    def read(self, start: Any, skip: int) -> Iterator[Piece]:
        return dropping(skip, self._pieces())

    def _pieces(self) -> Iterator[Piece]:
        count = 0
        for rows in corrected.each(self.parts()):
            yield Piece(rows, 0, count)
            count += len(rows)


@dataclass
class Chain:
    """The nodes `part(0)`, `part(1)` and on. With no `count`, up to the first that is empty."""

    part: Callable[[int], Node]
    count: int | None

    def read(self, start: Any, skip: int) -> Iterator[Piece]:
        return (
            dropping(skip, self._pieces(0, None, 0))
            if start is None
            else self._pieces(start[0], start[1], skip)
        )

    def _pieces(self, first: int, start: Any, skip: int) -> Iterator[Piece]:
        for number in itertools.count(first) if self.count is None else range(first, self.count):
            piece = None
            for piece in self.part(number).read(start, skip):
                yield Piece(piece.rows, [number, piece.start], piece.skip)
            if piece is None and self.count is None:
                return
            start, skip = None, 0


@dataclass
class Slice:
    """`count` rows, or all, after the `first`."""

    inner: Node
    first: int
    count: int | None

    def read(self, start: Any, skip: int) -> Iterator[Piece]:
        # A start holds the inner one, and the number among our rows of the row that lies there.
        inner, taken = start or (None, -self.first)
        skip += self.first * (start is None)
        taken, count = taken + skip, sys.maxsize if self.count is None else self.count
        for piece in self.inner.read(inner, skip) if taken < count else ():
            rows = piece.rows[: min(len(piece.rows), count - taken)]
            yield Piece(rows, [piece.start, taken - piece.skip], piece.skip)
            if (taken := taken + len(rows)) >= count:
                return


@dataclass
class Shuffled:
    """Each `size` rows of a node of tables, in an order of their own."""

    inner: Node
    size: int
    key: int

    def read(self, start: Any, skip: int) -> Iterator[Piece]:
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
