"""The schedules of a stream of which each rank fetches only its share.

Where the rows can be counted, an epoch deals them out to the ranks that begin it, and each share is
shuffled by itself. The shares end to end are the epoch's *sequence*. What is left of that at any
step is one range for each rank, and another number of ranks cuts those ranges anew. So a state
needs only each number of ranks that the epoch has run on, and the place at which it did.

Otherwise each rank reads its own shards, round and round, for a given number of steps.
"""

import itertools
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ...api.stream import IterableDataset
from ...arrow.tables import copy_rows
from ...order import keys
from ...order.keys import derive_key
from ...pickling import Fields, Pickled
from ...streams.counted import Counted, Ranges, counted, cut
from ...streams.nodes import Chain, Shuffled
from ...streams.pieces import Node
from ...streams.running import Parallelism
from ...streams.shares import ShareBuilder, in_order, mixed, runs_in_order
from ...streams.tables import FETCHED_AHEAD, Trail, check_reached, last_stage, running, use_tokens
from ...support.arrays import Ints
from ...support.cached import cached_property
from ...support.checks import is_count
from ...upstream.stages import takes_indices
from . import state
from .base import Progress, Stretch
from .rows import OfStream


class Shares(Pickled, kind="shares"):
    """A stream, ready to be read in parts. Counting its rows fetches the footer of every file."""

    def __init__(self, stream: IterableDataset) -> None:
        self.stream = stream

    def _fields(self) -> Fields:
        return {"stream": self.stream}  # the builder knows its stages by identity

    @cached_property
    def top(self) -> Any:
        return last_stage(self.stream.hf)

    @cached_property
    def builder(self) -> ShareBuilder:
        return ShareBuilder(self.top, FETCHED_AHEAD)

    @cached_property
    def counted(self) -> Counted | None:
        return counted(self.builder, self.top)


@dataclass(eq=False, kw_only=True)
class _OfShares(OfStream):
    shares: Shares

    def settings(self) -> dict[str, object]:
        return super().settings() | {"split_by": "shard"}

    def _tables(self, place: Ints, builder: ShareBuilder) -> Iterator[pa.Table]:
        """This rank's rows, from the place `start` on."""
        raise NotImplementedError

    def stretches(self, place: Ints, how: Parallelism) -> Iterator[Stretch]:
        use_tokens(self.dataset.hf)
        tables = running(self.shares.builder, how, partial(self._tables, place), apart=True)
        return self._stretches_of(tables, self.start)

    def _stretches_of(self, tables: Iterator[pa.Table], first: int) -> Iterator[Stretch]:
        for view in self._views(tables, first // self.world_size, self.batching.batch_size):
            stop = first + self.usable(view.length * self.world_size)
            if stop > first:
                rows = np.arange((stop - first) // self.world_size)
                yield self._stretch(view, rows, first, min(stop, self.count or stop))
            first = stop


class CountedSchedule(_OfShares, kind="counted schedule"):
    progress_keys = ("ranks", "form")

    @property
    def _rows(self) -> Counted:
        assert self.shares.counted is not None
        return self.shares.counted

    @property
    def count(self) -> int:
        return int(self._rows.edges[-1])

    def _history(self) -> list[list[int]]:
        """Each number of ranks that this epoch has run on, with the place where it began to."""
        history = [list(each) for each in self.saved.get("ranks", ()) if each[1] < self.start]
        same = history and history[-1][0] == self.world_size
        return history if same else [*history, [self.world_size, self.start]]

    def _edges(self, rows: int, ranks: int) -> list[int]:
        """Where each rank's share of so many rows begins, and where the last one ends."""
        steps, last = divmod(rows, self.batching.batch_size * ranks)
        last *= not self.batching.drop_last
        size = -(-last // ranks)
        return [
            rank * steps * self.batching.batch_size + min(rank * size, last)
            for rank in range(ranks + 1)
        ]

    def _tables(self, place: Ints, builder: ShareBuilder) -> Iterator[pa.Table]:
        history, total = self._history(), self.count
        if self.start >= total:
            return
        left: Ranges = [(0, total)]
        for (ranks, began), (_, ended) in itertools.pairwise(history):
            edges, taken = self._edges(total - began, ranks), (ended - began) // ranks
            kept = [(a + taken, b) for a, b in itertools.pairwise(edges)] + [(edges[-1], total)]
            left = [each for first, stop in kept for each in cut(left, first, stop)]
        ranks, began = history[-1]
        edges, taken = self._edges(total - began, ranks), (self.start - began) // ranks
        first, stop = edges[self.rank] + taken, edges[self.rank + 1]
        wanted = edges[1] - taken  # the first rank's share has no repeats
        if wanted <= 0:
            return
        # A share that is short repeats its last row, which is read even if it was received.
        tables = self._read(builder, cut(left, min(first, stop - 1), stop), history[0][0])
        for table in tables:
            if first < stop:
                yield table
        if repeats := wanted - (stop - first):
            yield copy_rows(table, np.full(repeats, len(table) - 1))

    def _read(self, builder: ShareBuilder, places: Ranges, ranks: int) -> Iterator[pa.Table]:
        """These places of the sequence, which was dealt out to so many `ranks`."""
        top = self.shares.top
        rows = counted(builder, top)  # its nodes use the pool of this pass
        assert rows is not None
        runs = runs_in_order(rows, self.key(keys.SHARDS) if self.batching.shuffle else None)

        def node(ranges: Ranges) -> Node:
            return builder.tables(
                top, self.dataset.hf.features, lambda _, *to_arrow: rows.node(ranges, *to_arrow)
            )

        edges = [*self._edges(self.count, ranks), self.count]
        for (first, stop), (share, (low, high)) in itertools.product(
            places, enumerate(itertools.pairwise(edges))
        ):
            if (begin := max(first, low) - low) >= (end := min(stop, high) - low):
                continue
            ranges = cut(runs, low, high)
            if self.batching.shuffle:
                key = derive_key(self.key(keys.WINDOW), share)
                yield from mixed(node, ranges, self.batching.buffer_size, key, begin, end)
            else:
                yield from in_order(node, ranges, begin, end)

    def progress(self, place: int) -> Progress:
        return {"ranks": self._history()} | self._form(-(-place // self.world_size))

    def checked(self, saved: Mapping[str, Any]) -> Progress:
        history, position = saved.get("ranks"), saved["position"]
        try:
            ranks, places = zip(*history, strict=True)  # type: ignore[misc]
            spans = zip(ranks, places, [*places[1:], position], strict=True)
            sound = all(map(is_count, ranks + places)) and places[0] == 0
            sound = sound and all(
                a <= b and (b == self.count or (b - a) % (n * self.batching.batch_size) == 0)
                for n, a, b in spans
            )
        except (TypeError, ValueError, ZeroDivisionError):
            sound = False
        if not sound:
            raise ValueError(
                f"the state is damaged: its ranks are {history!r} at position {position}"
            )
        return {"ranks": list(zip(ranks, places, strict=True))} | self._checked_form(saved)

    def settings(self) -> dict[str, object]:
        return super().settings() | {"runs": state.hash_of(self._rows.edges)}


@dataclass(eq=False, kw_only=True)
class SteppedSchedule(_OfShares, kind="stepped schedule"):
    steps: int | None
    progress_keys = ("world_size", "cursor", "form")

    def check_ranks(self) -> None:
        super().check_ranks()
        if self.world_size > 1 and self.steps is None:
            raise ValueError(
                "the rows of this stream cannot be counted without reading them, so its shares "
                "may end at different steps; give the Loader steps_per_epoch"
            )

    @property
    def count(self) -> int | None:
        return self.steps and self.steps * self.step_rows

    def _round(self, builder: ShareBuilder, number: int) -> Node:
        key = self.key(keys.SHARDS) if self.batching.shuffle else None
        # Every round has the same shards, or a rank would meet rows that another has had.
        own = builder.of_rank(self.rank, self.world_size, key, derive_key(self.epoch, number))
        node = own.tables(self.shares.top, self.dataset.hf.features)
        if key is None:
            return node
        return Shuffled(node, self.batching.buffer_size, derive_key(key, number, self.rank))

    def _tables(self, place: Ints, builder: ShareBuilder) -> Iterator[pa.Table]:
        start, saved = self.start // self.world_size, self.saved.get("cursor")
        # Where indices are taken, the cursors of release 9abdc23 are those of other nodes.
        shape = builder.shape + ["indices"] * takes_indices(builder.known)
        self.trail = trail = Trail(self.seed, self.epoch, self.rank, self.world_size, shape)
        trail.stateful = builder.runner.stateful
        left = np.inf if self.steps is None else self.steps * self.batching.batch_size - start
        if not left:
            return
        if start and trail.parse(saved, start - 1) is None:
            warnings.warn(
                f"the state is not that of rank {self.rank}, which reads its share again to find "
                "its place; save a state on each rank to avoid that",
                stacklevel=2,
            )
        rounds = Chain(lambda number: self._round(builder, number), None if self.steps else 1)
        for table in trail.follow(rounds, start, max(start - 1, 0), saved):
            trail.forget_before(int(place[0]) // self.world_size - self.batching.batch_size - 1)
            yield table[: min(len(table), left)]
            if (left := left - len(table)) <= 0:
                return
        if self.steps is not None:
            raise ValueError(f"the share of rank {self.rank} has no rows; use split_by='row'")
        check_reached(trail.reached, start)

    def progress(self, place: int) -> Progress:
        if place <= self.start or self.trail is None:
            return {"world_size": self.world_size} | self.saved
        cursor = self.trail.cursor(place // self.world_size - 1)
        return {"world_size": self.world_size, "cursor": cursor} | self._form(
            place // self.world_size
        )

    def checked(self, saved: Mapping[str, Any]) -> Progress:
        if saved["position"] and saved.get("world_size") != self.world_size:
            raise ValueError(
                f"the state was saved in mid-epoch on {saved.get('world_size')!r} ranks, and there "
                f"are {self.world_size} here; that needs a stream whose rows can be counted"
            )
        return {name: saved[name] for name in {"cursor"} & saved.keys()} | self._checked_form(saved)

    def settings(self) -> dict[str, object]:
        return super().settings() | {"steps_per_epoch": self.steps or 0}
