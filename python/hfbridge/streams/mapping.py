"""The nodes that run a stream's `map` and `filter`, here or in a pool."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import datasets

from ..system.ahead import results
from ..upstream import stages
from ..upstream.corrections import corrected
from ..upstream.stages import Rows, Stage
from .blocks import block_at, join
from .pieces import BEGINNING, Cursor, Feed, Node, Piece, Start, dropping, rows_of
from .pools import MapPool, Task
from .to_arrow import ToArrow

Group = tuple[list[Piece], int]  # pieces that run as one task, and the index of their first row


@dataclass
class StageTask:
    """Passes rows through some stages. It holds their numbers, as workers have their own copies."""

    numbers: tuple[int, ...]  # from the first to the last
    typed: bool = False  # this and `features` describe the rows that come in
    features: datasets.Features | None = None
    to_arrow: ToArrow | None = None

    @corrected
    def __call__(self, known: Sequence[Stage], rows: Rows, index: int) -> Rows:
        if self.numbers:
            chosen = [known[number] for number in self.numbers]
            rows = stages.run_over(rows, self.typed, self.features, chosen, index)
            rows = join(rows) if rows and not isinstance(rows[0], dict) else rows
        return self.to_arrow(rows) if self.to_arrow and len(rows) else rows


class Runner(NamedTuple):
    """Runs a task on groups of pieces: in the `pool` if there is one, and otherwise here."""

    task: Task
    known: Sequence[Stage] = ()
    pool: MapPool | None = None

    def results(self, groups: Iterator[Group]) -> Iterator[tuple[list[Piece], int, Rows]]:
        """Each group, with what the task makes of its rows."""
        groups, again = itertools.tee(groups)
        made: Iterator[Rows] = (self.task(self.known, rows_of(some), at) for some, at in groups)
        if (pool := self.pool) is not None:
            futures = (pool.submit(self.task, rows_of(some), at) for some, at in groups)
            # The first runs alone: a tokenizer changes its own settings on its first call.
            first = (future.result() for future in itertools.islice(futures, 1))
            made = itertools.chain(first, results(futures, pool.ahead))
        return ((*group, rows) for rows, group in zip(made, again, strict=False))


@dataclass
class Mapped:
    """Runs a function that may drop or add rows. A start holds a batch's cursor and first index."""

    inner: Node
    runner: Runner
    batch_size: int | None  # None where each row is treated by itself

    def read(self, start: Start | None, skip: int) -> Iterator[Piece]:
        done = self.runner.results(self._groups(*(start or (BEGINNING, 0))))
        pieces = (Piece(rows, [some[0].cursor, at], 0, some[0].shard) for some, at, rows in done)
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
    runner: Runner
    batch_size: int | None = None
    firsts: Sequence[int] | None = None
    by_piece: bool = False  # for work that is too light to be worth regrouping

    def read(self, start: object, skip: int) -> Iterator[Piece]:
        again = skip % (self.batch_size or 1)
        return dropping(again, self._pieces(Feed(self.inner.read(start, skip - again))))

    def _pieces(self, feed: Feed) -> Iterator[Piece]:
        for pieces, _, rows in self.runner.results(self._groups(feed)):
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
