"""The interface of a node, and helpers for the pieces that it gives."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol, TypeAlias

from ..upstream.stages import Rows, python_rows_of
from .blocks import join

Cursor: TypeAlias = list[Any]  # the arguments of `Node.read`, as JSON values
BEGINNING: Cursor = [None, 0]
Start: TypeAlias = list[Any]  # a point that a node can begin at. Each node says what it holds


class Piece(NamedTuple):
    """Consecutive rows. `node.read(start, skip)` begins with the first of them."""

    rows: Rows
    start: Any
    skip: int
    shard: int = 0  # the source's shard; only meaningful if every stage treats rows one by one

    @property
    def cursor(self) -> Cursor:
        return [self.start, self.skip]

    def part(self, first: int, stop: int | None = None) -> "Piece":
        return self._replace(rows=self.rows[first:stop], skip=self.skip + first)


class Node(Protocol):
    def read(self, start: Any, skip: int) -> Iterator[Piece]:
        """The pieces from `skip` rows after `start`, or after the beginning if that is None.

        No piece is empty, or has None as its start. A row has the same cursor wherever the
        reading began. Pass a `start` only with a `skip` that makes the cursor of some row.
        """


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
    """Pieces, taken so many rows at a time."""

    def __init__(self, pieces: Iterator[Piece]) -> None:
        self._pieces = pieces
        self._next: Piece | None = None

    def peek(self) -> Piece | None:
        if self._next is None:
            self._next = next(self._pieces, None)
        return self._next

    def take(self, count: int, one_start: bool = False) -> list[Piece]:
        """`count` rows, or fewer at the end. `one_start` also stops where `start` changes."""
        taken: list[Piece] = []
        while count and (piece := self.peek()):
            if one_start and taken and piece.start != taken[0].start:
                break
            self._next = piece.part(count) if count < len(piece.rows) else None
            taken.append(piece if self._next is None else piece.part(0, count))
            count -= len(taken[-1].rows)
        return taken
