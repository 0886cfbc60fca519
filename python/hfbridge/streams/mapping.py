"""The nodes that run a stream's `map` and `filter`, here or in a pool."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from ..system.ahead import results
from ..upstream import stages
from ..upstream.corrections import corrected
from ..upstream.stages import Rows
from .blocks import block_at, join
from .pieces import BEGINNING, Feed, Node, Piece, dropping, rows_of
from .to_arrow import ToArrow


class Work(NamedTuple):
    """Stages to pass rows through. They are named by number, as a worker has its own copies."""

    numbers: tuple[int, ...]  # from the first to the last
    typed: bool = False  # these two are of the stage before the first
    features: Any = None
    to_arrow: ToArrow | None = None

    @corrected
    def run(self, known: Sequence[Any], rows: Rows, index: int) -> Rows:
        if self.numbers:
            chosen = [known[number] for number in self.numbers]
            rows = stages.run_over(rows, self.typed, self.features, chosen, index)
            rows = join(rows) if rows and not isinstance(rows[0], dict) else rows
        return self.to_arrow(rows) if self.to_arrow and len(rows) else rows


class Pool(Protocol):
    ahead: int

    def submit(self, work: Work, rows: Rows, index: int) -> Future[Rows]: ...


class Runner(NamedTuple):
    """`run(rows, index)` does the work here. `work` is the same for the `pool`, if there is one."""

    run: Callable[[Rows, int], Rows]
    work: Work | None = None
    pool: Pool | None = None

    def results(
        self, groups: Iterable[tuple[list[Piece], int]]
    ) -> Iterator[tuple[list[Piece], int, Rows]]:
        """Each group of pieces, the index of its first row, and what becomes of its rows."""
        groups, again = itertools.tee(groups)
        made: Iterator[Rows] = (self.run(rows_of(pieces), index) for pieces, index in groups)
        if (pool := self.pool) is not None and (work := self.work) is not None:
            futures = (pool.submit(work, rows_of(pieces), index) for pieces, index in groups)
            # The first runs alone: a tokenizer changes its own settings on its first call.
            first = (future.result() for future in itertools.islice(futures, 1))
            made = itertools.chain(first, results(futures, pool.ahead))
        return ((*group, rows) for rows, group in zip(made, again, strict=False))


@dataclass
class Mapped:
    """Any number of rows for each batch. A start holds a batch's cursor, and its first index."""

    inner: Node
    runner: Runner
    batch_size: int | None  # None where each row is treated by itself

    def read(self, start: Any, skip: int) -> Iterator[Piece]:
        done = self.runner.results(self._groups(*(start or (BEGINNING, 0))))
        pieces = (Piece(rows, [some[0].cursor, at], 0, some[0].shard) for some, at, rows in done)
        return dropping(skip, pieces)

    def _groups(self, cursor: Any, index: int) -> Iterator[tuple[list[Piece], int]]:
        feed, size = Feed(self.inner.read(*cursor)), self.batch_size
        while pieces := feed.take(size or block_at(index), one_start=size is None):
            yield pieces, index
            index += sum(len(piece.rows) for piece in pieces)


@dataclass
class OneForOne:
    """A row for each row, so that the cursors of the inner node hold, and it does the skipping.

    With `firsts`, its starts are the numbers of spans, and those are their first indices. A batch
    then stays within one span.
    """

    inner: Node
    runner: Runner
    batch_size: int | None = None
    firsts: Sequence[int] | None = None
    by_piece: bool = False  # for work that is too light to be worth regrouping

    def read(self, start: Any, skip: int) -> Iterator[Piece]:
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

    def _groups(self, feed: Feed) -> Iterator[tuple[list[Piece], int]]:
        count, firsts = 0, self.firsts
        while piece := feed.peek():
            size = len(piece.rows) if self.by_piece else self.batch_size or block_at(count)
            index, count = firsts[piece.start] + piece.skip if firsts else 0, count + size
            yield feed.take(size, one_start=firsts is not None), index
