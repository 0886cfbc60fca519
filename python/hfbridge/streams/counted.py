"""Reading rows by number, from a stream that can count its rows without reading them."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..support.arrays import Ints
from ..upstream import stages
from ..upstream.stages import Stage, kind
from .build import Builder, fused_up_to
from .mapping import OneForOne
from .nodes import FromShards, ShardRange
from .pieces import Node, Piece
from .to_arrow import ToArrow

Ranges = Sequence[tuple[int, int]]  # of rows; each lies within one run


class Counted(NamedTuple):
    """A *run* is neighbouring rows that are cheap to fetch together: some row groups of a file."""

    edges: Ints  # the first row of each run, and then the number of rows
    # Makes a node that reads the given ranges. A start of that node is the number of a range.
    node: Callable[..., Node]


def counted(builder: Builder, stage: Stage) -> Counted | None:
    """None if it cannot count. We assume that a batched `map` keeps the count, and check later."""
    match kind(stage):
        case "source":
            return _of_source(builder, stage)
        case "map" | "select":
            fused = fused_up_to(stage)
            uneven = fused.filters or any(
                getattr(s, "drop_last_batch", False) for s in fused.stages
            )
            uneven |= stages.takes_indices(fused.stages) and stages.shuffles(stage)
            inner = None if uneven else counted(builder, fused.below)

            def node(ranges: Ranges, to_arrow: ToArrow | None = None) -> Node:
                assert inner is not None
                runner, firsts = builder.work(fused, to_arrow), [first for first, _ in ranges]
                return OneForOne(inner.node(ranges), runner, fused.batch_size, firsts)

            return inner and Counted(inner.edges, node)
        case "rebatch" | "shuffle":  # the loader shuffles in its place
            return counted(builder, stage.ex_iterable)
        case "take" | "skip" if not stages.shuffles(stage):
            inner = counted(builder, stage.ex_iterable)
            return inner and _sliced(
                inner, *((0, stage.n) if kind(stage) == "take" else (stage.n, None))
            )
        case "concatenate" if len({bool(each.iter_arrow) for each in stage.ex_iterables}) == 1:
            parts = [counted(builder, each) for each in stage.ex_iterables]
            return _concatenated([part for part in parts if part]) if all(parts) else None
    return None


def _of_source(builder: Builder, stage: Stage) -> Counted | None:
    shards = builder.shards(stage)
    if (runs := shards.runs) is None:
        return None
    firsts = np.cumsum([0, *map(sum, runs)])

    def node(ranges: Ranges) -> Node:
        homes = firsts.searchsorted([first for first, _ in ranges], "right") - 1
        bases = zip(homes.tolist(), firsts[homes].tolist(), ranges, strict=True)
        return FromShards(
            shards, [ShardRange(n, a - base, b - base) for n, base, (a, b) in bases], builder.ahead
        )

    return Counted(np.cumsum([0, *itertools.chain.from_iterable(runs)]), node)


def _shifted(ranges: Ranges, by: int) -> Ranges:
    return [(first + by, stop + by) for first, stop in ranges]


def _sliced(inner: Counted, first: int, stop: int | None) -> Counted:
    first = min(first, int(inner.edges[-1]))
    edges = np.unique(inner.edges.clip(first, stop)) - first
    return Counted(edges, lambda ranges: inner.node(_shifted(ranges, first)))


def _concatenated(parts: list[Counted]) -> Counted:
    firsts = np.cumsum([0, *(part.edges[-1] for part in parts)])
    edges = np.concatenate([part.edges + first for part, first in zip(parts, firsts, strict=False)])
    return Counted(np.unique(edges), lambda ranges: _Concatenated(parts, firsts, ranges))


@dataclass
class _Concatenated:
    parts: list[Counted]
    firsts: Ints
    ranges: Ranges

    def read(self, start: int | None, skip: int) -> Iterator[Piece]:
        number, skip = locate(self.ranges, start or 0, skip)
        for home, group in itertools.groupby(self.ranges[number:], self._home):
            ranges = _shifted(list(group), -int(self.firsts[home]))
            for piece in self.parts[home].node(ranges).read(0, skip):
                yield piece._replace(start=number + piece.start)
            number, skip = number + len(ranges), 0

    def _home(self, rows: tuple[int, int]) -> int:
        return int(self.firsts.searchsorted(rows[0], "right")) - 1


def locate(ranges: Ranges, number: int, skip: int) -> tuple[int, int]:
    """The range that holds the row `skip` rows into range `number`, and how far into it that is."""
    while number < len(ranges) and skip >= (size := ranges[number][1] - ranges[number][0]):
        number, skip = number + 1, skip - size
    return number, skip


def cut(ranges: Ranges | Ints, first: int, stop: int) -> Ranges:
    """Lay the ranges end to end, and keep their rows from `first` to `stop`.

    >>> cut([(10, 13), (20, 25)], 2, 5)
    [(12, 13), (20, 22)]
    """
    starts, stops = np.asarray(ranges, np.int64).reshape(-1, 2).T
    before = np.cumsum(stops - starts) - (stops - starts)
    found = np.stack(
        [np.maximum(starts + first - before, starts), np.minimum(starts + stop - before, stops)], 1
    )
    return [(a, b) for a, b in found[found[:, 0] < found[:, 1]].tolist()]
