"""Building the nodes that give the same rows as a stream's stages."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import datasets
import numpy as np

from ..upstream import stages
from ..upstream.stages import Stage, kind
from .interleave import Interleaved
from .mapping import Mapped, OneForOne, Work, plain
from .nodes import Chain, FromBeginning, FromShards, ShardRange, Slice
from .packing import PackedRows
from .pieces import Node
from .running import Parallelism, Runner, Task
from .shards import Shards, shards_of
from .to_arrow import ToArrow, had_audio

_WRAPPERS = ("format", "rebatch")  # they prepare the rows for the stage above them
_PER_BATCH = ("map", "filter", "select")


class Fused(NamedTuple):
    """Consecutive stages that run as one task, on each batch of the stage `below`."""

    stages: list[Stage]  # from the first to the last
    below: Stage
    batch_size: int | None  # None if each row is treated by itself
    indexed: bool
    filters: bool
    movable: bool  # whether it may run on a thread or in a worker


def fused_up_to(top: Stage) -> Fused:
    own, below = [top], top.ex_iterable
    while kind(below) in _WRAPPERS:
        own, below = [below, *own], below.ex_iterable
    function = getattr(top, "function", None)
    # A Julia callback is fed in batches, but may take single rows. It must stay on its thread.
    of_julia, row_wise = hasattr(function, "row_wise"), getattr(function, "row_wise", False)
    size = top.batch_size if getattr(top, "batched", False) and not row_wise else None
    filters = kind(top) == "filter" or getattr(function, "filters", False)
    indexed = getattr(top, "with_indices", False)
    # A filter stays too, and in order: one that drops duplicates remembers what it has seen.
    fused = Fused(
        own, below, size, indexed, filters, kind(top) == "map" and not (filters or of_julia)
    )
    if size is None and not (indexed or filters) and kind(below) in _PER_BATCH:
        before = fused_up_to(below)
        if before.movable:  # its rows then need not come back from a worker in between
            return before._replace(stages=[*before.stages, *own])
    return fused


class Builder:
    """Builds nodes for the stages under `top`. They read these `shards` in this order, or all."""

    def __init__(self, top: Stage, ahead: int = 0, shards: Sequence[int] | None = None) -> None:
        every = list(stages.stages_under(top))
        usable = [stage for stage in every if kind(stage) in (*_WRAPPERS, *_PER_BATCH)]
        self.known = list(map(stages.detached, usable))
        self.runner = Runner(self.known, Parallelism())
        self.shape = [kind(stage) for stage in every]
        self.ahead, self._chosen = ahead, shards
        self._numbers = {id(stage): number for number, stage in enumerate(usable)}
        self._shards: dict[int, Shards] = {}

    def shards(self, source: Stage) -> Shards:
        if id(source) not in self._shards:
            self._shards[id(source)] = shards_of(source)
        return self._shards[id(source)]

    def tables(
        self,
        stage: Stage,
        features: datasets.Features | None,
        node: Callable[..., Node] | None = None,
    ) -> Node:
        """A stage's rows as tables with these features. `node` stands in for `self.node`."""
        node = node or self.node
        to_arrow = ToArrow(features, bool(stage.is_typed), had_audio(stage))
        if kind(stage) in _PER_BATCH and fused_up_to(stage).movable:
            return node(stage, to_arrow)  # tables leave a worker far quicker than Python values
        work = partial(self.runner.results, Task(to_arrow=to_arrow))
        return OneForOne(node(stage), work, by_piece=bool(stage.iter_arrow))

    def work(self, fused: Fused, to_arrow: ToArrow | None) -> Work:
        numbers = tuple(self._numbers[id(stage)] for stage in fused.stages)
        below = bool(fused.below.is_typed), fused.below.features
        return partial(self.runner.results, Task(numbers, *below, to_arrow, fused.movable))

    def node(self, stage: Stage, to_arrow: ToArrow | None = None) -> Node:
        match kind(stage):
            case "source":
                return self.source(stage)
            case "map" | "filter" | "select":
                fused = fused_up_to(stage)
                inner, runner = self.node(fused.below), self.work(fused, to_arrow)
                if fused.batch_size or fused.indexed or fused.filters:
                    return Mapped(inner, runner, fused.batch_size)
                return OneForOne(
                    inner, runner, by_piece=len(fused.stages) == 1 and kind(stage) == "select"
                )
            case "rebatch" if not (stage.drop_last_batch or stage.force_convert_to_arrow):
                return self.node(stage.ex_iterable)
            case "format" if stage.formatting is None:  # left by `without_decoding`
                fused = Fused([stage], stage.ex_iterable, None, False, False, False)
                return OneForOne(self.node(fused.below), self.work(fused, None))
            case "take":
                return Slice(self.node(stage.ex_iterable), 0, stage.n)
            case "skip":
                calls = any(map(stages.callback_of, stages.stages_under(stage)))
                inner = self.node(stage.ex_iterable)
                return Slice(inner, stage.n, None, self.runner if calls else None)
            case "repeat":
                times = stage.num_times and max(stage.num_times, 0)
                return Chain(lambda _: self.node(stage.ex_iterable), times)
            case "concatenate":
                inputs = stage.ex_iterables
                return Chain(lambda number: self.input_of(stage, inputs[number]), len(inputs))
            case "interleave":
                nodes = [self.input_of(stage, each) for each in stage.ex_iterables]
                drawn = (
                    (stage.probabilities, self.generator(stage))
                    if stages.draws_sources(stage)
                    else ()
                )
                return Interleaved(nodes, stage.stopping_strategy, *drawn)
            case "pack":
                return PackedRows(
                    self.tables(stage.ex_iterable, stage.stored_features), stage.packing
                )
        return self.whole(stage)

    def input_of(self, stage: Stage, inner: Stage) -> Node:
        """One input of a stage that joins streams. If any gives Python rows, all must."""
        if stage.iter_arrow or not inner.iter_arrow:
            return self.node(inner)
        return OneForOne(self.node(inner), plain(lambda rows, _: stages.python_rows_of(rows)))

    def source(self, stage: Stage) -> Node:
        shards = self.shards(stage)
        chosen = range(shards.count) if self._chosen is None else self._chosen
        return FromShards(shards, list(map(ShardRange, chosen)), self.ahead)

    def generator(self, stage: Stage) -> np.random.Generator:
        return stage.generator

    def whole(self, stage: Stage) -> Node:
        return FromBeginning(partial(self.runner.whole, stage))
