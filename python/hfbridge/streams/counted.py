"""Reading any stretch of some ranges, from a node that can count its rows."""

from bisect import bisect_right
from collections.abc import Iterator

import pyarrow as pa

from ..order.keys import derive_key
from .blocks import BLOCK_ROWS, shuffled
from .interleave import LANES
from .node import Node, Ranges, locate
from .pieces import Feed, rows_of
from .running import Runner


def _feed(node: Node, ranges: Ranges, first: int, stop: int, runner: Runner) -> Feed:
    """The rows from `first` on. Ranges that begin after `stop` are not fetched."""
    wanted = node.over(ranges[: locate(ranges, 0, stop - 1)[0] + 1])
    return Feed(wanted.read(*locate(ranges, 0, first), runner))


def in_order(
    node: Node, ranges: Ranges, first: int, stop: int, runner: Runner
) -> Iterator[pa.Table]:
    """Lay the ranges end to end, and read their rows from `first` to `stop`."""
    feed = _feed(node, ranges, first, stop, runner)
    for at in range(first, stop, BLOCK_ROWS):
        yield from (piece.rows for piece in feed.take(min(BLOCK_ROWS, stop - at)))


def in_windows(
    node: Node, ranges: Ranges, first: int, stop: int, runner: Runner, size: int, key: int
) -> Iterator[pa.Table]:
    """Places `first` to `stop` of a shuffled order of these rows.

    The ranges are dealt into lanes. Each window of about `size` rows takes the same fraction of
    every lane, so we can tell what a window holds without reading those before it.
    """
    lanes = [ranges[lane::LANES] for lane in range(min(LANES, len(ranges)))]
    lengths = [sum(b - a for a, b in lane) for lane in lanes]
    windows = -(-sum(lengths) // size)

    def before(window: int) -> list[int]:
        return [length * window // windows for length in lengths]

    start = bisect_right(range(windows), first, key=lambda window: sum(before(window))) - 1
    end = bisect_right(range(windows), stop - 1, key=lambda window: sum(before(window)))
    spans = zip(lanes, before(start), before(end), strict=True)
    feeds = [_feed(node, lane, a, b, runner) for lane, a, b in spans]
    for window in range(start, end):
        at, ends = sum(before(window)), sum(before(window + 1))
        counts = zip(feeds, before(window), before(window + 1), strict=True)
        pieces = (piece for feed, a, b in counts for piece in feed.take(b - a))
        places = max(first - at, 0), min(stop, ends) - at
        if at < ends:
            yield from shuffled(rows_of(list(pieces)), derive_key(key, window), *places)
