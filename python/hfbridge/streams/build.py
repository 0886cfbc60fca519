"""From the stages of a stream to nodes that give the same rows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from ..upstream import stages
from ..upstream.stages import kind
from .interleave import Interleaved
from .mapping import Mapped, OneForOne, Pool, Runner, Work
from .nodes import Chain, Slice, Source, Span, Whole
from .packing import Packed
from .pieces import Node
from .shards import Shards, in_lists, shards_of
from .to_arrow import ToArrow, had_audio

_WRAPPERS = ("format", "rebatch")  # they prepare the rows for the stage above them
_PER_BATCH = ("map", "filter", "select")


class Step(NamedTuple):
    """Stages that run together on each batch of the stage `below`."""

    stages: list[Any]  # from the first to the last
    below: Any
    batch_size: int | None  # None if each row is treated by itself
    indexed: bool
    filters: bool
    movable: bool  # to a thread or a worker


def step_ending_in(top: Any) -> Step:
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
    step = Step(
        own, below, size, indexed, filters, kind(top) == "map" and not (filters or of_julia)
    )
    if size is None and not (indexed or filters) and kind(below) in _PER_BATCH:
        before = step_ending_in(below)
        if before.movable:  # its rows then need not come back from a worker in between
            return before._replace(stages=[*before.stages, *own])
    return step


class Builder:
    """For one tree of stages. Its nodes read `shards` of the source, or all, in that order."""

    def __init__(self, top: Any, ahead: int = 0, shards: Sequence[int] | None = None) -> None:
        every = list(stages.stages_under(top))
        usable = [stage for stage in every if kind(stage) in (*_WRAPPERS, *_PER_BATCH)]
        self.known = list(map(stages.detached, usable))
        self.pool: Pool | None = None
        self.has_maps = any(kind(stage) == "map" for stage in usable)
        self.shape = [kind(stage) for stage in every]
        self.ahead, self._chosen = ahead, shards
        self._numbers = {id(stage): number for number, stage in enumerate(usable)}
        self._shards: dict[int, Shards] = {}

    def shards(self, source: Any) -> Shards:
        if id(source) not in self._shards:
            self._shards[id(source)] = shards_of(source)
        return self._shards[id(source)]

    def tables(self, stage: Any, features: Any, node: Callable[..., Node] | None = None) -> Node:
        """A stage's rows as tables with these features. `node` stands in for `self.node`."""
        node = node or self.node
        to_arrow = ToArrow(features, bool(stage.is_typed), had_audio(stage))
        if kind(stage) in _PER_BATCH and step_ending_in(stage).movable:
            return node(stage, to_arrow)  # tables leave a worker far quicker than Python values
        runner = Runner(partial(Work((), to_arrow=to_arrow).run, ()))
        return OneForOne(node(stage), runner, by_piece=bool(stage.iter_arrow))

    def runner(self, step: Step, to_arrow: ToArrow | None) -> Runner:
        numbers = tuple(self._numbers[id(stage)] for stage in step.stages)
        work = Work(numbers, bool(step.below.is_typed), step.below.features, to_arrow)
        return Runner(partial(work.run, self.known), work, self.pool if step.movable else None)

    def node(self, stage: Any, to_arrow: ToArrow | None = None) -> Node:
        match kind(stage):
            case "source":
                return self.source(stage)
            case "map" | "filter" | "select":
                step = step_ending_in(stage)
                inner, runner = self.node(step.below), self.runner(step, to_arrow)
                if step.batch_size or step.indexed or step.filters:
                    return Mapped(inner, runner, step.batch_size)
                return OneForOne(
                    inner, runner, by_piece=len(step.stages) == 1 and kind(stage) == "select"
                )
            case "rebatch" if not (stage.drop_last_batch or stage.force_convert_to_arrow):
                return self.node(stage.ex_iterable)
            case "format" if stage.formatting is None:  # left by `without_decoding`
                step = Step([stage], stage.ex_iterable, None, False, False, False)
                return OneForOne(self.node(step.below), self.runner(step, None))
            case "take":
                return Slice(self.node(stage.ex_iterable), 0, stage.n)
            case "skip":
                return Slice(self.node(stage.ex_iterable), stage.n, None)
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
                return Packed(self.tables(stage.ex_iterable, stage.stored_features), stage.packing)
        return self.whole(stage)

    def input_of(self, stage: Any, inner: Any) -> Node:
        """Where some inputs of a stage give Python rows, all must."""
        if stage.iter_arrow or not inner.iter_arrow:
            return self.node(inner)
        return OneForOne(self.node(inner), Runner(lambda rows, _: stages.python_rows_of(rows)))

    def source(self, stage: Any) -> Node:
        shards = self.shards(stage)
        chosen = range(shards.count) if self._chosen is None else self._chosen
        return Source(shards, list(map(Span, chosen)), self.ahead)

    def generator(self, stage: Any) -> Any:
        return stage.generator

    def whole(self, stage: Any) -> Node:
        parts = partial(stages.run_whole, stage)
        return Whole(parts if stage.iter_arrow else lambda: in_lists(parts()))
