"""Rows from several nodes in turn, or by draws, in the order of `interleave_datasets`."""

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from ..support.arrays import Ints
from ..upstream.stages import own_generator
from .blocks import BLOCK_ROWS, block_at
from .node import Deal, Node, arranged, cut, runs_in_order
from .pieces import BEGINNING, Cursor, Feed, Piece, Start, dropping, woven
from .running import Runner

T = TypeVar("T")
EACH_ONCE = "all_exhausted_without_replacement"
LANES = 4  # runs or files that a shuffle reads side by side. Each holds a row group in memory


@dataclass
class Interleaved(Node):
    """A start holds the number of draws so far, each node's cursor, and which have run out."""

    nodes: Sequence[Node]
    strategy: str = EACH_ONCE
    probabilities: Sequence[float] | None = None
    generator: np.random.Generator | None = None
    piece_draws: int = 100  # at most. Resuming repeats the draws of one piece

    def share(self, deal: Deal) -> Node:
        if deal.is_repeat and self.strategy != EACH_ONCE:
            warnings.warn(
                "a share of interleave_datasets has ended, and all its sources start again, so "
                "rows repeat while others may never be read. Use hfbridge.mix, in which each "
                "source cycles by itself",
                stacklevel=2,
            )
        generator = self.generator and own_generator(self.generator, deal.draw_key, deal.number)
        return replace(self, nodes=[node.share(deal) for node in self.nodes], generator=generator)

    def read(self, start: Start | None, skip: int, runner: Runner) -> Iterator[Piece]:
        first, cursors, ended = start or (
            0,
            [BEGINNING] * len(self.nodes),
            [False] * len(self.nodes),
        )
        return dropping(skip, self._pieces(first, cursors, np.array(ended, bool), runner))

    def _draws(self, first: int, count: int) -> Ints:
        if self.generator is None:
            return np.arange(first, first + count) % len(self.nodes)
        generator = copy.deepcopy(self.generator)
        generator.bit_generator.advance(first)  # type: ignore[attr-defined]  # one for each draw
        return generator.choice(len(self.nodes), count, p=self.probabilities)

    def _pieces(
        self, first: int, cursors: list[Cursor], ended: Ints, runner: Runner
    ) -> Iterator[Piece]:
        """A piece ends early at a draw that takes the last row of a node."""
        feeds = [Feed(n.read(*c, runner), c) for n, c in zip(self.nodes, cursors, strict=True)]
        is_over = any if self.strategy == "first_exhausted" else all
        while feeds and not is_over(ended):
            start = [first, [feed.cursor for feed in feeds], ended.tolist()]
            draws = self._draws(
                first, min(block_at(first), self.piece_draws - first % self.piece_draws)
            )
            is_live, last = ~ended[draws] | (self.strategy != EACH_ONCE), None
            for number in np.unique(draws[is_live]).tolist():
                places = np.flatnonzero(draws == number)
                if len(places) and (left := feeds[number].has(len(places) + 1)) <= len(places):
                    draws, last = draws[: places[max(left - 1, 0)] + 1], number
                    is_live[places[0]] = left > 0
            first += len(draws)
            if len(picks := draws[is_live[: len(draws)]]):
                yield Piece(woven(feeds, picks), start, 0)
            if last is not None:
                ended[last], feeds[last] = True, Feed(self.nodes[last].read(None, 0, runner))


def side_by_side(parts: Sequence[T], node: Callable[[Sequence[T]], Node], deal: Deal) -> Node:
    """One share's shards or runs: in turn, or if they are shuffled, a few at a time."""
    parts = [parts[number] for number in arranged(len(parts), deal.order_key)]
    lanes = min(LANES // deal.shares if deal.is_partition else LANES, len(parts))
    if deal.key is None or lanes < 2:
        return node(parts)
    return Interleaved([node(parts[lane::lanes]) for lane in range(lanes)], piece_draws=BLOCK_ROWS)


def counted_share(node: Node, deal: Deal) -> Node | None:
    """An equal part of a node's rows, if it can count them. No share is empty."""
    if (edges := node.edges) is None:
        return None
    first, stop = (int(edges[-1]) * n // deal.shares for n in (deal.number, deal.number + 1))
    ranges = cut(runs_in_order(edges, deal.key), first, max(stop, first + 1))
    return side_by_side(ranges, node.over, deal)
