"""Rows from several nodes in turn, or by draws, in the order of `interleave_datasets`."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrow.tables import copy_rows
from .blocks import block_at
from .pieces import BEGINNING, Cursor, Node, Piece, Start, dropping, rows_of

EACH_ONCE = "all_exhausted_without_replacement"
_DRAWS = 100  # for each piece, at most. Resuming repeats the draws of one piece


class _Input:
    """One of the nodes. `draw` only counts a row, which is cheap; `drawn` cuts them out later."""

    def __init__(self, node: Node, cursor: Cursor) -> None:
        self._node = node
        self._drawn: list[Piece] = []
        self.restart(cursor)

    def restart(self, cursor: Cursor) -> None:
        self._cursor, self._pieces = cursor, self._node.read(*cursor)
        self._piece: Piece | None = None
        self._size = self._used = 0

    def has_row(self) -> bool:
        if self._used == self._size:
            self._drawn += [self._piece] if self._piece else []
            self._piece = next(self._pieces, None)
            self._size, self._used = len(self._piece.rows) if self._piece else 0, 0
        return self._used < self._size

    def draw(self) -> bool:
        self._used += (found := self.has_row())
        return found

    def drawn(self) -> list[Piece]:
        """The rows drawn since the last call."""
        pieces, self._drawn = self._drawn, []
        if self._piece and self._used:
            pieces.append(self._piece.part(0, self._used))
            self._piece = self._piece.part(self._used)
            self._size = self._size - self._used
            self._used = 0
        return pieces

    @property
    def cursor(self) -> Cursor:
        return self._piece.cursor if self._piece else self._cursor


@dataclass
class Interleaved:
    """A start holds the number of draws so far, each node's cursor, and which have run out."""

    nodes: Sequence[Node]
    strategy: str = EACH_ONCE
    probabilities: Sequence[float] | None = None
    generator: Any = None

    def read(self, start: Start | None, skip: int) -> Iterator[Piece]:
        count = len(self.nodes)
        return dropping(skip, self._pieces(*(start or (0, [BEGINNING] * count, [False] * count))))

    def _draws(self, first: int, count: int) -> list[int]:
        if self.generator is None:
            return (np.arange(first, first + count) % len(self.nodes)).tolist()
        generator = copy.deepcopy(self.generator)
        generator.bit_generator.advance(first)  # each draw takes one number
        return generator.choice(len(self.nodes), count, p=self.probabilities).tolist()

    def _pieces(self, first: int, cursors: list[Cursor], ended: list[bool]) -> Iterator[Piece]:
        inputs, ended = list(map(_Input, self.nodes, cursors)), list(ended)
        once = self.strategy == EACH_ONCE
        is_over = any if self.strategy == "first_exhausted" else all
        while inputs and not is_over(ended):
            size = min(block_at(first), _DRAWS - first % _DRAWS)
            start, picks = [first, [each.cursor for each in inputs], list(ended)], []
            for number in self._draws(first, size):
                if once and ended[number]:
                    continue
                if (each := inputs[number]).draw():
                    picks.append(number)
                if not each.has_row():
                    ended[number] = True
                    if is_over(ended):
                        break
                    each.restart(BEGINNING)
            first += size
            if picks:
                rows = rows_of([piece for each in inputs for piece in each.drawn()])
                places = np.argsort(np.argsort(picks, kind="stable"))
                mixed = (
                    [rows[n] for n in places] if isinstance(rows, list) else copy_rows(rows, places)
                )
                yield Piece(mixed, start, 0)
