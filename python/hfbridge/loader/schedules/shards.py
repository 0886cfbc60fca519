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
from typing import Any

import numpy as np
import pyarrow as pa

from ...arrow.tables import copy_rows
from ...order import keys
from ...order.keys import derive_key
from ...streams.blocks import BLOCK_ROWS, regroup
from ...streams.counted import Counted, Ranges, counted, cut
from ...streams.nodes import Chain, Shuffled
from ...streams.pieces import Node
from ...streams.shares import ShareBuilder, in_order, mixed, runs_in_order, shuffles
from ...streams.tables import FETCHED_AHEAD, Trail, check_reached, last_stage, pooled, use_tokens
from ...support.arrays import round_up
from ...support.cached import cached_property
from ...support.checks import check_int, is_count
from . import state
from .base import Steps
from .rows import OfStream


class Shares:
    """A stream, ready to be read in parts. Counting its rows fetches the footer of every file."""

    def __init__(self, stream: Any) -> None:
        self.stream, self.top = stream, last_stage(stream.hf)
        self.builder = ShareBuilder(self.top, FETCHED_AHEAD)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shares, (self.stream,)  # the builder knows its stages by identity

    @cached_property
    def counted(self) -> Counted | None:
        return counted(self.builder, self.top)


class _OfShares(OfStream):
    def __init__(self, shares: Shares, given: Mapping[str, Any]) -> None:
        self._shares = shares
        super().__init__(shares.stream, given)
        self.shuffle = self.shuffle or shuffles(shares.top)

    def _own_settings(self) -> dict[str, Any]:
        return {"split_by": "shard", **super()._own_settings()}

    def _tables(self, builder: ShareBuilder) -> Iterator[pa.Table]:
        """This rank's rows, from the place `_start` on."""
        raise NotImplementedError

    def _planned(self) -> Iterator[Steps]:
        use_tokens(self.dataset.hf)
        how = self._pass_parallelism()
        return self._steps_from(pooled(self._shares.builder, how, self._tables), self._start)

    def _steps_from(self, tables: Iterator[pa.Table], first: int) -> Iterator[Steps]:
        blocks = regroup(tables, round_up(BLOCK_ROWS, self.batch_size))
        for view in self.dataset._views(blocks, first // self.world_size, batched=True):
            stop = first + self._usable(view.length * self.world_size)
            if stop > first:
                rows = np.arange((stop - first) // self.world_size)
                yield self._steps_of(view, rows, first, min(stop, self.count or stop))
            first = stop


class CountedSchedule(_OfShares):
    _PROGRESS = ("ranks",)

    @property
    def _rows(self) -> Counted:
        assert self._shares.counted is not None
        return self._shares.counted

    @property
    def count(self) -> int:
        return int(self._rows.edges[-1])

    def _history(self) -> list[list[int]]:
        """Each number of ranks that this epoch has run on, with the place where it began to."""
        history = [list(each) for each in self._saved.get("ranks", ()) if each[1] < self._start]
        same = history and history[-1][0] == self.world_size
        return history if same else [*history, [self.world_size, self._start]]

    def _edges(self, rows: int, ranks: int) -> list[int]:
        """Where each rank's share of so many rows begins, and where the last one ends."""
        steps, last = divmod(rows, self.batch_size * ranks)
        last *= not self.drop_last
        size = -(-last // ranks)
        return [
            rank * steps * self.batch_size + min(rank * size, last) for rank in range(ranks + 1)
        ]

    def _tables(self, builder: ShareBuilder) -> Iterator[pa.Table]:
        history, total = self._history(), self.count
        if self._start >= total:
            return
        left: Ranges = [(0, total)]
        for (ranks, began), (_, ended) in itertools.pairwise(history):
            edges, taken = self._edges(total - began, ranks), (ended - began) // ranks
            kept = [(a + taken, b) for a, b in itertools.pairwise(edges)] + [(edges[-1], total)]
            left = [each for first, stop in kept for each in cut(left, first, stop)]
        ranks, began = history[-1]
        edges, taken = self._edges(total - began, ranks), (self._start - began) // ranks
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
        top = self._shares.top
        rows = counted(builder, top)  # its nodes use the pool of this pass
        assert rows is not None
        runs = runs_in_order(rows, self._key(keys.SHARDS) if self.shuffle else None)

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
            if self.shuffle:
                key = derive_key(self._key(keys.WINDOW), share)
                yield from mixed(node, ranges, self.buffer_size, key, begin, end)
            else:
                yield from in_order(node, ranges, begin, end)

    def _progress(self, place: int) -> dict[str, Any]:
        return {"ranks": self._history()}

    def _checked(self, saved: Mapping[str, Any]) -> dict[str, Any]:
        history, position = saved.get("ranks"), saved["position"]
        try:
            ranks, places = zip(*history, strict=True)  # type: ignore[misc]
            spans = zip(ranks, places, [*places[1:], position], strict=True)
            sound = all(map(is_count, ranks + places)) and places[0] == 0
            sound = sound and all(
                a <= b and (b == self.count or (b - a) % (n * self.batch_size) == 0)
                for n, a, b in spans
            )
        except (TypeError, ValueError, ZeroDivisionError):
            sound = False
        if not sound:
            raise ValueError(
                f"the state is damaged: its ranks are {history!r} at position {position}"
            )
        return {"ranks": list(zip(ranks, places, strict=True))}

    def _own_settings(self) -> dict[str, Any]:
        runs = state.short_hash(self._rows.edges.astype("<i8").tobytes())
        return {**super()._own_settings(), "runs": runs}


class SteppedSchedule(_OfShares):
    _PROGRESS = ("world_size", "cursor")

    def __init__(self, shares: Shares, given: Mapping[str, Any]) -> None:
        steps = given["steps_per_epoch"]
        self._steps = None if steps is None else check_int("steps_per_epoch", steps, 1)
        super().__init__(shares, given)

    def set_ranks(self, rank: int | None, world_size: int | None) -> None:
        super().set_ranks(rank, world_size)
        if self.world_size > 1 and self._steps is None:
            raise ValueError(
                "the rows of this stream cannot be counted without reading them, so its shares "
                "may end at different steps; give the Loader steps_per_epoch"
            )

    @property
    def count(self) -> int | None:
        return self._steps and self._steps * self._step

    def _round(self, builder: ShareBuilder, number: int) -> Node:
        key = self._key(keys.SHARDS) if self.shuffle else None
        # Every round has the same shards, or a rank would meet rows that another has had.
        own = builder.of_rank(self.rank, self.world_size, key, derive_key(self.epoch, number))
        node = own.tables(self._shares.top, self.dataset.hf.features)
        if key is None:
            return node
        return Shuffled(node, self.buffer_size, derive_key(key, number, self.rank))

    def _tables(self, builder: ShareBuilder) -> Iterator[pa.Table]:
        start, place, saved = self._start // self.world_size, self.place, self._saved.get("cursor")
        self._trail = trail = Trail(
            self.seed, self.epoch, self.rank, self.world_size, builder.shape
        )
        left = np.inf if self._steps is None else self._steps * self.batch_size - start
        if not left:
            return
        if start and trail.parse(saved, start - 1) is None:
            warnings.warn(
                f"the state is not that of rank {self.rank}, which reads its share again to find "
                "its place; save a state on each rank to avoid that",
                stacklevel=2,
            )
        rounds = Chain(lambda number: self._round(builder, number), None if self._steps else 1)
        for table in trail.follow(rounds, start, max(start - 1, 0), saved):
            trail.forget_before(int(place[0]) // self.world_size - self.batch_size - 1)
            yield table[: min(len(table), left)]
            if (left := left - len(table)) <= 0:
                return
        if self._steps is not None:
            raise ValueError(f"the share of rank {self.rank} has no rows; use split_by='row'")
        check_reached(trail.reached, start)

    def _progress(self, place: int) -> dict[str, Any]:
        if place <= self._start or self._trail is None:
            return {"world_size": self.world_size} | self._saved
        cursor = self._trail.cursor(place // self.world_size - 1)
        return {"world_size": self.world_size, "cursor": cursor}

    def _checked(self, saved: Mapping[str, Any]) -> dict[str, Any]:
        if saved["position"] and saved.get("world_size") != self.world_size:
            raise ValueError(
                f"the state was saved in mid-epoch on {saved.get('world_size')!r} ranks, and there "
                f"are {self.world_size} here; that needs a stream whose rows can be counted"
            )
        return {"cursor": saved["cursor"]} if "cursor" in saved else {}

    def _own_settings(self) -> dict[str, Any]:
        return {**super()._own_settings(), "steps_per_epoch": self._steps or 0}
