"""The runs of rows that nodes give, and ways to regroup them."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from ..arrow.tables import copy_rows
from ..support.arrays import Ints
from ..upstream.stages import Rows, python_rows_of
from .blocks import join

Cursor: TypeAlias = tuple[Any, int]  # a start and a skip for `Node.read`, as JSON values
BEGINNING: Cursor = (None, 0)
Start: TypeAlias = list[Any]  # a point that a node can begin at. Each node says what it holds
LARGE_BYTES = 1 << 24


class Piece(NamedTuple):
    """Consecutive rows. `node.read(start, skip)` begins with the first of them."""

    rows: Rows
    start: Any
    skip: int
    shard: int = 0  # the source's shard; only meaningful if every stage treats rows one by one

    @property
    def cursor(self) -> Cursor:
        return self.start, self.skip

    @property
    def nbytes(self) -> int:
        """Of the buffers that it keeps alive."""
        return 0 if isinstance(self.rows, list) else self.rows.get_total_buffer_size()

    def part(self, first: int, stop: int | None = None) -> "Piece":
        return self._replace(rows=self.rows[first:stop], skip=self.skip + first)


def by_itself(rows: Rows) -> Rows:
    """A slice keeps the whole table that it is from alive, and would pickle with it."""
    if isinstance(rows, list):
        return rows
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), rows.schema) as writer:
        writer.write_table(rows)
    return pa.ipc.open_stream(sink.getvalue()).read_all()


def dropping(count: int, pieces: Iterable[Piece]) -> Iterator[Piece]:
    for piece in pieces:
        if count < len(piece.rows):
            yield piece.part(count) if count else piece
        count = max(count - len(piece.rows), 0)


def rows_of(pieces: list[Piece]) -> Rows:
    parts = [piece.rows for piece in pieces]
    if any(isinstance(rows, list) for rows in parts):
        return [row for rows in parts for row in python_rows_of(rows)]
    return join(parts)


class Feed:
    """Pieces, taken so many rows at a time. `cursor` is that of the first."""

    def __init__(self, pieces: Iterator[Piece], cursor: Cursor = BEGINNING) -> None:
        self._pieces, self._first, self._count = pieces, cursor, 0
        self.held = deque[Piece]()

    def has(self, count: int) -> int:
        """Read on until so many rows are held. It gives fewer only at the end."""
        while self._count < count:
            if self.held and self.held[-1].nbytes > LARGE_BYTES:  # or two large groups are held
                self.held[-1] = self.held[-1]._replace(rows=by_itself(self.held[-1].rows))
            if (piece := next(self._pieces, None)) is None:
                break
            self.held.append(piece)
            self._count += len(piece.rows)
        return min(self._count, count)

    def peek(self) -> Piece | None:
        return self.held[0] if self.has(1) else None

    @property
    def cursor(self) -> Cursor:
        """That of the next row, if none was taken yet or if it is held."""
        return self.held[0].cursor if self.held else self._first

    def take(self, count: int, one_start: bool = False) -> list[Piece]:
        """`count` rows, or fewer at the end. `one_start` also stops where `start` changes."""
        taken: list[Piece] = []
        self.has(0 if one_start else count)
        while count and (piece := self.peek()):
            if one_start and taken and piece.start != taken[0].start:
                break
            self.held.popleft()
            if count < len(piece.rows):
                self.held.appendleft(piece.part(count))
                piece = piece.part(0, count)
            taken.append(piece)
            count, self._count = count - len(piece.rows), self._count - len(piece.rows)
        return taken


def woven(feeds: Sequence[Feed], picks: Ints) -> Rows:
    """For each pick, the next row of the feed with that number."""
    counts = zip(feeds, np.bincount(picks).tolist(), strict=False)
    return in_turns(rows_of([piece for feed, n in counts for piece in feed.take(n)]), picks)


def in_turns(rows: Rows, picks: Ints) -> Rows:
    """Rows that are sorted by their pick, in the order of the picks."""
    places = np.argsort(np.argsort(picks, kind="stable"))
    return [rows[n] for n in places] if isinstance(rows, list) else copy_rows(rows, places)
