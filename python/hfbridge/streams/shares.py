"""Reading only one rank's share of a stream, for `split_by="shard"`."""

import copy
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa

from ..arrow.tables import copy_rows
from ..order import permutations
from ..order.keys import derive_key
from ..support.arrays import Ints
from ..upstream.stages import Rows, Stage, kind, own_generator, takes_indices
from .blocks import BLOCK_ROWS, reordered
from .build import Builder, fused_up_to
from .counted import Counted, Ranges, counted, cut, locate
from .interleave import Interleaved
from .mapping import Mapped, plain
from .nodes import FromShards, ShardRange
from .pieces import Feed, Node, rows_of
from .to_arrow import ToArrow

T = TypeVar("T")
LANES = 4  # runs or files that a shuffle reads side by side. Each holds a few row groups in memory


def runs_in_order(rows: Counted, key: int | None) -> Ints:
    runs = np.stack([rows.edges[:-1], rows.edges[1:]], 1)
    return runs if key is None else runs[permutations.shuffled(len(runs), key)(0, len(runs))]


def _lanes(parts: Sequence[T]) -> list[Sequence[T]]:
    return [parts[lane::LANES] for lane in range(min(LANES, len(parts)))]


def _feed(node: Callable[[Ranges], Node], ranges: Ranges, first: int, stop: int) -> Feed:
    """The rows from `first` on. Ranges that begin after `stop` are not fetched."""
    return Feed(node(ranges[: locate(ranges, 0, stop - 1)[0] + 1]).read(*locate(ranges, 0, first)))


def in_order(
    node: Callable[[Ranges], Node], ranges: Ranges, first: int, stop: int
) -> Iterator[pa.Table]:
    """Lay the ranges end to end, and read their rows from `first` to `stop`."""
    feed = _feed(node, ranges, first, stop)
    for at in range(first, stop, BLOCK_ROWS):
        yield from (piece.rows for piece in feed.take(min(BLOCK_ROWS, stop - at)))


def mixed(
    node: Callable[[Ranges], Node], ranges: Ranges, size: int, key: int, first: int, stop: int
) -> Iterator[pa.Table]:
    """Places `first` to `stop` of a shuffled order of these rows.

    The ranges are dealt into lanes. Each window of about `size` rows takes the same fraction of
    every lane, so we can tell what a window holds without reading those before it.
    """
    lanes = _lanes(ranges)
    lengths = [sum(b - a for a, b in lane) for lane in lanes]
    windows = -(-sum(lengths) // size)

    def before(window: int) -> list[int]:
        return [length * window // windows for length in lengths]

    start = bisect_right(range(windows), first, key=lambda window: sum(before(window))) - 1
    end = bisect_right(range(windows), stop - 1, key=lambda window: sum(before(window)))
    feeds = [_feed(node, *each) for each in zip(lanes, before(start), before(end), strict=True)]
    for window in range(start, end):
        counts = (b - a for a, b in zip(before(window), before(window + 1), strict=True))
        pieces = [p for feed, count in zip(feeds, counts, strict=True) for p in feed.take(count)]
        if pieces:
            at, count = sum(before(window)), sum(len(piece.rows) for piece in pieces)
            places = permutations.shuffled(count, derive_key(key, window))
            yield from reordered(rows_of(pieces), places, max(first - at, 0), min(stop - at, count))


class ShareBuilder(Builder):
    """Its nodes read one rank's part of each source. A `key` shuffles the shards."""

    rank, world_size = 0, 1
    key: int | None = None
    draw_key = 0  # for the draws of interleaving

    def of_rank(self, rank: int, world_size: int, key: int | None, draw_key: int) -> "ShareBuilder":
        result = copy.copy(self)
        result.rank, result.world_size = rank, world_size
        result.key, result.draw_key = key, draw_key
        return result

    def node(self, stage: Stage, to_arrow: ToArrow | None = None) -> Node:
        match kind(stage):
            case "shuffle":  # the loader shuffles in its place
                return self.node(stage.ex_iterable)
            case "source" | "take" | "skip" if rows := counted(self, stage):
                return self._side_by_side(self._ranges(rows), rows.node)
            case "map" | "filter" | "select" if takes_indices((fused := fused_up_to(stage)).stages):
                if not fused.batch_size and (rows := counted(self, stage)):
                    numbered = partial(rows.node, to_arrow=to_arrow)
                    return self._side_by_side(self._ranges(rows), numbered)
                whole = copy.copy(self)
                whole.__class__ = Builder  # type: ignore[assignment]
                return _every(whole.node(stage, to_arrow), self.rank, self.world_size)
            case "take" | "skip":  # which rows those are depends on all the shards before them
                return self.whole(stage)
        return super().node(stage, to_arrow)

    def _ranges(self, rows: Counted) -> Ranges:
        total = int(rows.edges[-1])
        first, stop = (total * rank // self.world_size for rank in (self.rank, self.rank + 1))
        return cut(runs_in_order(rows, self.key), first, max(stop, first + 1))

    def source(self, stage: Stage) -> Node:
        shards = self.shards(stage)
        count, ranks = shards.count, self.world_size
        arranged = (
            permutations.in_order if self.key is None else permutations.shuffled(count, self.key)
        )
        ranges = list(map(ShardRange, arranged(0, count)[self.rank % count :: ranks].tolist()))
        node = self._side_by_side(ranges, lambda lane: FromShards(shards, lane, self.ahead))
        # With fewer shards than ranks, those that have the same one take turns at its rows.
        return _every(node, self.rank // count, len(range(self.rank % count, ranks, count)))

    def _side_by_side(self, parts: Sequence[T], node: Callable[[Sequence[T]], Node]) -> Node:
        if self.key is None or len(parts) < 2:
            return node(parts)
        return Interleaved(list(map(node, _lanes(parts))))

    def generator(self, stage: Stage) -> np.random.Generator:
        return own_generator(stage, self.draw_key, self.rank)

    def whole(self, stage: Stage) -> Node:
        return _every(super().whole(stage), self.rank, self.world_size)


def _every(node: Node, first: int, step: int) -> Node:
    def chosen(rows: Rows, index: int) -> Rows:
        places = np.arange((first - index) % step, len(rows), step)
        if isinstance(rows, list) or not len(places):
            return [rows[place] for place in places]
        return copy_rows(rows, places)

    return node if step == 1 else Mapped(node, plain(chosen), None)
