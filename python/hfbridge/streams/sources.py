"""The nodes that rows come from: shards, and stages that `datasets` must run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..support.arrays import Ints
from ..support.cached import cached_property
from ..upstream.corrections import corrected
from ..upstream.stages import Stage
from .interleave import counted_share, side_by_side
from .mapping import turns, whole_share
from .node import Chain, Deal, Node, Ranges, arranged
from .pieces import LARGE_BYTES, Piece, dropping
from .running import Runner
from .shards import Portion, Shards


class ShardRange(NamedTuple):
    shard: int
    first: int = 0
    stop: int | None = None


@dataclass
class FromShards(Node):
    """Reads ranges of shards in turn: those `chosen`, or all. A start is the number of a range."""

    shards: Shards
    chosen: Sequence[ShardRange] | None = None
    keeps_shards = keeps_rows = True

    @cached_property
    def ranges(self) -> Sequence[ShardRange]:
        every = map(ShardRange, range(self.shards.count))
        return list(every) if self.chosen is None else self.chosen

    def of(self, chosen: Sequence[ShardRange]) -> "FromShards":
        return replace(self, chosen=chosen)

    @property
    def edges(self) -> Ints | None:
        runs = self.shards.runs if self.chosen is None else None
        return None if runs is None else np.cumsum([0, *chain.from_iterable(runs)])

    def over(self, ranges: Ranges) -> Node:
        firsts = np.cumsum([0, *map(sum, self.shards.runs or ())])
        homes = firsts.searchsorted([first for first, _ in ranges], "right") - 1
        bases = zip(homes.tolist(), firsts[homes].tolist(), ranges, strict=True)
        return self.of([ShardRange(n, a - base, b - base) for n, base, (a, b) in bases])

    def may_count(self, deal: Deal) -> bool:
        """Partitions count files only if there are too few to go round."""
        are_many = len(self.ranges) >= max(deal.shares, 2)
        return not (deal.is_partition and self.shards.reads_files and are_many)

    def share(self, deal: Deal) -> Node:
        if self.may_count(deal) and (counted := counted_share(self, deal)):
            return counted
        order = [self.ranges[each] for each in arranged(len(self.ranges), deal.key)]
        count, number, shares = max(len(order), 1), deal.number, deal.shares
        if deal.is_partition:
            parts = _partition(order, number, shares)
            return side_by_side(parts, partial(self._of_fractions, shares), deal)
        node = side_by_side(order[number % count :: shares], self.of, deal)
        # With fewer shards than shares, those that have the same one take turns at its rows.
        turn = number // count
        return turns(node, range(turn, turn + 1), len(range(number % count, shares, count)))

    def _of_fractions(self, shares: int, parts: Sequence[tuple[range, ShardRange]]) -> Node:
        groups = [(own, [each for _, each in same]) for own, same in groupby(parts, itemgetter(0))]

        def group(number: int) -> Node:
            own, ranges = groups[number]
            shard, first, stop = ranges[0]
            if len(own) == shares or (rows := self.shards.rows_in(shard)) is None:
                return turns(self.of(ranges), own, shares)
            rows = (rows if stop is None else stop) - first
            edges = (first + rows * edge // shares for edge in (own.start, own.stop))
            return self.of([ShardRange(shard, *edges)])

        return Chain(group, len(groups))

    def split_at(self, row: int) -> tuple["FromShards", "FromShards"]:
        """The rows before this one, and the rest. It opens only the shards up to there."""
        if (found := next(corrected.each(self._wanted(0, row)), None)) is None:
            return self, self.of([])
        number, _, first, _ = found
        before, (split, *after) = self.ranges[:number], self.ranges[number:]
        head = [split._replace(stop=first)] * (first > split.first)
        return self.of([*before, *head]), self.of([split._replace(first=first), *after])

    def read(self, start: int | None, skip: int, runner: Runner) -> Iterator[Piece]:
        wanted = corrected.each(self._wanted(start or 0, skip))
        return (runner.fetched if self.shards.reads_files else map)(self._piece, wanted)

    def _piece(self, wanted: tuple[int, Portion, int, int]) -> Piece:
        number, portion, first, stop = wanted
        rows = portion.load()[first - portion.first : stop - portion.first]
        piece = Piece(rows, number, first - self.ranges[number].first, number)
        if piece.nbytes > LARGE_BYTES:  # Arrow would keep earlier groups' memory for each thread
            pa.default_memory_pool().release_unused()
        return piece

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


def _partition(
    ranges: Sequence[ShardRange], number: int, shares: int
) -> list[tuple[range, ShardRange]]:
    """Its ranges, each with those of its `shares` equal parts that this partition reads.

    Ranges that are left over are split. Or else short partitions would come to repeat rows.
    """
    left = len(ranges) % shares
    dealt = len(ranges) - left
    parts = [(range(shares), each) for each in ranges[number:dealt:shares]]
    for at, each in enumerate(ranges[dealt:]):
        first = number * left - at * shares
        if own := range(max(first, 0), min(first + left, shares)):
            parts.append((own, each))
    return parts


@dataclass
class Whole(Node):
    """A stage that `datasets` runs, with all under it. To skip some rows, it reads them."""

    stage: Stage

    def share(self, deal: Deal) -> Node:
        return whole_share(self, deal)

    def read(self, start: int | None, skip: int, runner: Runner) -> Iterator[Piece]:
        return dropping(skip, self._pieces(runner))

    def _pieces(self, runner: Runner) -> Iterator[Piece]:
        count = 0
        for rows in corrected.each(runner.whole(self.stage)):
            yield Piece(rows, 0, count)
            count += len(rows)


@dataclass
class OwnShuffle(Whole):
    """A stream's `shuffle`. In a share, the loader shuffles in its place."""

    inner: Node

    def __post_init__(self) -> None:
        self.keeps_rows = self.inner.keeps_rows

    @property
    def edges(self) -> Ints | None:
        return self.inner.edges

    @property
    def base(self) -> Node:
        return self.inner.base

    def over(self, ranges: Ranges) -> Node:
        return self.inner.over(ranges)

    def share(self, deal: Deal) -> Node:
        return self.inner.share(deal)
