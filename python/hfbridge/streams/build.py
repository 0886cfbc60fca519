"""Compiling a stream's stages into nodes."""

from contextlib import closing
from typing import NamedTuple

import datasets

from ..upstream import stages
from ..upstream.encoded_cells import keeping_cells
from ..upstream.lazy_rows import is_plain_filter
from ..upstream.stages import Stage, kind
from .interleave import Interleaved
from .mapping import Mapped, OneForOne
from .mixing import FromDataset, Mixture
from .node import Chain, Node
from .nodes import Concatenated, Slice
from .packing import PackedRows
from .running import Parallelism, Runner, Task
from .shards import shards_of
from .sources import FromShards, OwnShuffle, Whole
from .to_arrow import ToArrow, had_audio

_WRAPPERS = ("format", "rebatch")  # they prepare the rows for the stage above them
_PER_BATCH = ("map", "filter", "select")


class Fused(NamedTuple):
    """Consecutive stages that run as one task, on each batch of the stage `below`."""

    stages: list[Stage]  # from the first to the last
    below: Stage
    batch_size: int | None = None  # None if each row is treated by itself
    numbered: bool = False  # it is given indices. Any Julia callback is, to name a bad row
    filters: bool = False
    movable: bool = False  # whether it may run on a thread or in a worker


def fused_up_to(top: Stage) -> Fused:
    own, below = [top], top.ex_iterable
    while kind(below) in _WRAPPERS:
        own, below = [below, *own], below.ex_iterable
    function = getattr(top, "function", None)
    # A Julia callback is fed in batches, but may take single rows. It must stay on its thread.
    of_julia, row_wise = hasattr(function, "row_wise"), getattr(function, "row_wise", False)
    size = top.batch_size if getattr(top, "batched", False) and not row_wise else None
    filters = kind(top) == "filter" or getattr(function, "filters", False)
    numbered = getattr(top, "with_indices", False)
    if size is None and not (numbered or filters) and kind(below) in _PER_BATCH:
        before = fused_up_to(below)
        if before.movable:  # its rows then need not come back from a worker in between
            return before._replace(stages=[*before.stages, *own])
    # A filter stays too, and in order: one that drops duplicates remembers what it has seen.
    movable = kind(top) == "map" and not (filters or of_julia)
    return Fused(own, below, size, numbered, filters, movable)


class Tree:
    """`root` gives the rows of the stage `top`, as tables with these features."""

    def __init__(self, top: Stage, features: datasets.Features | None) -> None:
        self.top, self.known = top, list[Stage]()  # those that tasks name by their numbers
        self.shape = [kind(stage) for stage in stages.stages_under(top)]
        self.root = self._tables(top, features)

    def running(self, how: Parallelism | None = None, apart: bool = False) -> closing[Runner]:
        """For one pass. Only that of a loader has a `how`, and fetches ahead."""
        return closing(Runner(self.known, how, apart))

    def _tables(self, stage: Stage, features: datasets.Features | None) -> Node:
        stage = keeping_cells(stage, features)
        to_arrow = ToArrow(features, bool(stage.is_typed), had_audio(stage))
        if kind(stage) in _PER_BATCH and (fused := fused_up_to(stage)).movable:
            return self._calling(fused, to_arrow)  # tables leave a worker quicker than lists
        if kind(stage) == "mix":  # its media need no decoding on the way to a table
            return OneForOne(self._mixture(stage), Task(to_arrow=to_arrow), None, True, True)
        task, by_piece = Task(to_arrow=to_arrow), bool(stage.iter_arrow)
        return OneForOne(
            self._node(stage, features is not None), task, counts=True, by_piece=by_piece
        )

    def _calling(
        self, fused: Fused, to_arrow: ToArrow | None = None, as_tables: bool = False
    ) -> Node:
        first, below, own = len(self.known), fused.below, fused.stages
        self.known += stages.for_blocks(own)
        numbers = tuple(range(first, len(self.known)))
        masks, selects = as_tables and is_plain_filter(own), list(map(kind, own)) == ["select"]
        task = Task(numbers, bool(below.is_typed), below.features, to_arrow, fused.movable, masks)
        inner = self._node(below, masks or (as_tables and selects))
        indexed = stages.takes_indices(own)
        drops = any(getattr(stage, "drop_last_batch", False) for stage in own)
        counts = kind(own[-1]) != "format" and not (fused.filters or drops)
        counts &= not (indexed and stages.shuffles(below))  # a share would leave out the shuffle
        if fused.batch_size or fused.numbered or fused.filters:
            return Mapped(inner, task, fused.batch_size, counts, indexed=indexed)
        return OneForOne(inner, task, None, counts, by_piece=selects)

    def _node(self, stage: Stage, as_tables: bool = False) -> Node:
        """`as_tables` says that its rows end up in Arrow, with their features and unseen."""
        match kind(stage):
            case "source":
                return FromShards(shards_of(stage))
            case "map" | "filter" | "select":
                return self._calling(fused_up_to(stage), as_tables=as_tables)
            case "rebatch" if not (stage.drop_last_batch or stage.force_convert_to_arrow):
                return self._node(stage.ex_iterable)
            case "format" if stage.formatting is None:  # left by `without_decoding`
                return self._calling(Fused([stage], stage.ex_iterable))
            case "shuffle":
                return OwnShuffle(stage, self._node(stage.ex_iterable))
            case "take":
                return Slice(stage, self._node(stage.ex_iterable), 0, stage.n)
            case "skip":
                return Slice(stage, self._node(stage.ex_iterable), stage.n, None)
            case "repeat":
                inner = self._node(stage.ex_iterable)
                return Chain(lambda _: inner, stage.num_times and max(stage.num_times, 0))
            case "concatenate":
                return Concatenated(self._inputs(stage))
            case "interleave":
                drawn = (
                    (stage.probabilities, stage.generator) if stages.draws_sources(stage) else ()
                )
                return Interleaved(self._inputs(stage), stage.stopping_strategy, *drawn)
            case "pack":
                return PackedRows(
                    self._tables(stage.ex_iterable, stage.stored_features), stage.packing
                )
            case "mix":
                mixture = self._mixture(stage)
                return mixture if stage.iter_arrow else OneForOne(mixture, stage.rows_of)
        return Whole(stage)

    def _mixture(self, stage: Stage) -> Node:
        inputs = zip(stage.ex_iterables, stage.input_features, stage.are_datasets, strict=True)
        nodes = [FromDataset.of(s) if loaded else self._tables(s, f) for s, f, loaded in inputs]
        return Mixture(nodes, stage.mixing)

    def _inputs(self, stage: Stage) -> list[Node]:
        """Those of a stage that joins streams. If any gives Python rows, all must."""
        return [
            OneForOne(self._node(inner), lambda rows, _: stages.python_rows_of(rows))
            if inner.iter_arrow and not stage.iter_arrow
            else self._node(inner)
            for inner in stage.ex_iterables
        ]
