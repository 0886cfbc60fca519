"""The nodes that run a stream's `map` and `filter`."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ..upstream.stages import Rows
from .blocks import block_at
from .pieces import BEGINNING, Cursor, Feed, Node, Piece, Start, dropping, rows_of
from .running import Group

Work = Callable[[Iterator[Group]], Iterator[tuple[Group, Rows]]]


def plain(change: Callable[[Rows, int], Rows]) -> Work:
    return lambda groups: ((group, change(rows_of(group[0]), group[1])) for group in groups)


@dataclass
class Mapped:
    """Runs a function that may drop or add rows. A start holds a batch's cursor and first index."""

    inner: Node
    work: Work
    batch_size: int | None  # None where each row is treated by itself

    def read(self, start: Start | None, skip: int) -> Iterator[Piece]:
        done = self.work(self._groups(*(start or (BEGINNING, 0))))
        pieces = (Piece(rows, [some[0].cursor, at], 0, some[0].shard) for (some, at), rows in done)
        return dropping(skip, pieces)

    def _groups(self, cursor: Cursor, index: int) -> Iterator[Group]:
        feed, size = Feed(self.inner.read(*cursor)), self.batch_size
        while pieces := feed.take(size or block_at(index), one_start=size is None):
            yield pieces, index
            index += sum(len(piece.rows) for piece in pieces)


@dataclass
class OneForOne:
    """Runs a function that keeps the number of rows, so the inner node's cursors stay valid.

    With `firsts`, the inner node reads ranges, and `firsts[n]` is the index of the first row of
    range `n`. A batch then stays within one range.
    """

    inner: Node
    work: Work
    batch_size: int | None = None
    firsts: Sequence[int] | None = None
    by_piece: bool = False  # for work that is too light to be worth regrouping

    def read(self, start: object, skip: int) -> Iterator[Piece]:
        again = skip % (self.batch_size or 1)
        return dropping(again, self._pieces(Feed(self.inner.read(start, skip - again))))

    def _pieces(self, feed: Feed) -> Iterator[Piece]:
        for (pieces, _), rows in self.work(self._groups(feed)):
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
