"""The nodes that rows come from: shards, and stages that `datasets` must run."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..support.arrays import Ints
from ..support.cached import cached_property
from ..upstream.corrections import corrected
from ..upstream.stages import Stage
from .interleave import counted_share, side_by_side
from .mapping import turns, whole_share
from .node import Deal, Node, Ranges, arranged
from .pieces import Piece, dropping
from .running import Runner
from .shards import Portion, Shards

_UNEVEN = 8  # files in a share, below which one more makes it much longer than another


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
        count, number, shares = max(len(self.ranges), 1), deal.number, deal.shares
        few, many = sorted((count, shares))
        if deal.is_partition and many % few and many < few * _UNEVEN:
            warnings.warn(
                f"{count} files do not divide evenly into {shares} partitions, so some rows come "
                "again well before others have come once. Choose partitions= to divide the files",
                stacklevel=2,
            )
        own = arranged(len(self.ranges), deal.key)[number % count :: shares]
        node = side_by_side([self.ranges[each] for each in own], self.of, deal)
        # With fewer shards than shares, those that have the same one take turns at its rows.
        return turns(node, number // count, len(range(number % count, shares, count)))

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
