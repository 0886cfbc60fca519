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
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ...api.stream import IterableDataset
from ...arrow.tables import copy_rows
from ...order import keys
from ...order.keys import derive_key
from ...pickling import Fields, Pickled
from ...streams.build import Tree
from ...streams.counted import in_order, in_windows
from ...streams.mixing import Mixture
from ...streams.node import Chain, Deal, Node, Ranges, cut, runs_in_order, warn_of_an_empty_share
from ...streams.nodes import Shuffled
from ...streams.running import Parallelism, Runner
from ...streams.tables import Trail, check_reached, tree_of, use_tokens
from ...support.arrays import Ints
from ...support.cached import cached_property
from ...support.checks import is_count
from ...upstream import internals
from ...upstream.stages import kind, root, stages_under, takes_indices
from . import state
from .base import Progress, Stretch
from .rows import OfStream


class Shares(Pickled, kind="shares"):
    """A stream, ready to be read in parts. Counting its rows fetches the footer of every file."""

    def __init__(self, stream: IterableDataset) -> None:
        self.stream = stream

    def _fields(self) -> Fields:
        return {"stream": self.stream}

    @cached_property
    def tree(self) -> Tree:
        return tree_of(self.stream.hf)

    @property
    def is_mixture(self) -> bool:
        hf = self.stream.hf
        may_be = internals.node(hf) is None and "mix" in map(kind, stages_under(root(hf)))
        return may_be and isinstance(self.tree.root.base, Mixture)

    @cached_property
    def edges(self) -> Ints | None:
        return self.tree.root.edges


@dataclass(eq=False, kw_only=True)
class OfShares(OfStream):
    shares: Shares

    @property
    def _is_apart(self) -> bool:
        """Whether a function of the stream may not see all its rows."""
        return True

    def settings(self) -> dict[str, object]:
        return super().settings() | {"split_by": "shard"}

    def _tables(self, place: Ints, runner: Runner) -> Iterator[pa.Table]:
        """This rank's rows, from the place `start` on."""
        raise NotImplementedError

    def stretches(self, place: Ints, how: Parallelism) -> Iterator[Stretch]:
        use_tokens(self.dataset.hf)
        with self.shares.tree.running(how, self._is_apart) as runner:
            yield from self._stretches_of(self._tables(place, runner), self.start)

    def _stretches_of(self, tables: Iterator[pa.Table], first: int) -> Iterator[Stretch]:
        for view in self._views(tables, first // self.world_size, self.batching.batch_size):
            stop = first + self.usable(view.length * self.world_size)
            if stop > first:
                rows = np.arange((stop - first) // self.world_size)
                yield self._stretch(view, rows, first, min(stop, self.count or stop))
            first = stop


class CountedSchedule(OfShares, kind="counted schedule"):
    progress_keys = ("ranks", "form")

    @property
    def _runs(self) -> Ints:
        assert self.shares.edges is not None
        return self.shares.edges

    @property
    def count(self) -> int:
        return int(self._runs[-1])

    def _history(self) -> list[list[int]]:
        """Each number of ranks that this epoch has run on, its first place and its batch size."""
        size = self.batching.batch_size
        history = [
            [*each, size][:3] for each in self.saved.get("ranks", ()) if each[1] < self.start
        ]
        same = history and history[-1][::2] == [self.world_size, size]
        return history if same else [*history, [self.world_size, self.start, size]]

    def _edges(self, rows: int, ranks: int, batch_size: int) -> list[int]:
        """Where each rank's share of so many rows begins, and where the last one ends."""
        steps, last = divmod(rows, batch_size * ranks)
        last *= not self.batching.drop_last
        size = -(-last // ranks)
        return [rank * steps * batch_size + min(rank * size, last) for rank in range(ranks + 1)]

    def _tables(self, place: Ints, runner: Runner) -> Iterator[pa.Table]:
        history, total = self._history(), self.count
        if self.start >= total:
            return
        left: Ranges = [(0, total)]
        for (ranks, began, size), (_, ended, _) in itertools.pairwise(history):
            edges, taken = self._edges(total - began, ranks, size), (ended - began) // ranks
            kept = [(a + taken, b) for a, b in itertools.pairwise(edges)] + [(edges[-1], total)]
            left = [each for first, stop in kept for each in cut(left, first, stop)]
        ranks, began, size = history[-1]
        edges, taken = self._edges(total - began, ranks, size), (self.start - began) // ranks
        first, stop = edges[self.rank] + taken, edges[self.rank + 1]
        wanted = edges[1] - taken  # the first rank's share has no repeats
        if wanted <= 0:
            return
        # A share that is short repeats its last row, which is read even if it was received.
        tables = self._read(runner, cut(left, min(first, stop - 1), stop), *history[0][::2])
        for table in tables:
            if first < stop:
                yield table
        if repeats := wanted - (stop - first):
            yield copy_rows(table, np.full(repeats, len(table) - 1))

    def _read(self, runner: Runner, places: Ranges, ranks: int, size: int) -> Iterator[pa.Table]:
        """These places of the sequence, as dealt out to so many `ranks` in batches of `size`."""
        node = self.shares.tree.root
        runs = runs_in_order(self._runs, self.key(keys.SHARDS) if self.batching.shuffle else None)
        edges = [*self._edges(self.count, ranks, size), self.count]
        for (first, stop), (share, (low, high)) in itertools.product(
            places, enumerate(itertools.pairwise(edges))
        ):
            if (begin := max(first, low) - low) >= (end := min(stop, high) - low):
                continue
            ranges = cut(runs, low, high)
            if self.batching.shuffle:
                key = derive_key(self.key(keys.WINDOW), share)
                yield from in_windows(
                    node, ranges, begin, end, runner, self.batching.buffer_size, key
                )
            else:
                yield from in_order(node, ranges, begin, end, runner)

    def after(self, steps: int) -> Self:
        return self.at(
            self.epoch, self._place_after(steps), self.saved | {"ranks": self._history()}
        )

    def progress(self, place: int) -> Progress:
        size = self.batching.batch_size
        history = [each[:2] if each[2] == size else each for each in self._history()]
        return {"ranks": history} | self._form(-(-place // self.world_size))

    def checked(self, saved: Mapping[str, Any]) -> Progress:
        history, position = saved.get("ranks"), saved["position"]
        try:
            whole = [[*each, saved["batch_size"]][:3] for each in history or ()]
            ranks, places, sizes = zip(*whole, strict=True)
            spans = zip(ranks, sizes, places, [*places[1:], position], strict=True)
            sound = all(map(is_count, ranks + places + sizes)) and places[0] == 0
            sound = sound and all(
                a <= b and (b == self.count or (b - a) % (n * size) == 0) for n, size, a, b in spans
            )
        except (TypeError, ValueError, ZeroDivisionError):
            sound = False
        if not sound:
            raise ValueError(
                f"the state is damaged: its ranks are {history!r} at position {position}"
            )
        return {"ranks": whole} | self._checked_form(saved)

    def settings(self) -> dict[str, object]:
        return super().settings() | {"runs": state.hash_of(self._runs)}


@dataclass(eq=False, kw_only=True)
class SteppedSchedule(OfShares, kind="stepped schedule"):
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

    def takes_batch_size(self, saved: object) -> bool:
        return False

    def _round(self, share: int, number: int) -> Node:
        tree, key = self.shares.tree, self.key(keys.SHARDS) if self.batching.shuffle else None
        # Every round has the same shards, or a rank would meet rows that another has had.
        draws = derive_key(self.epoch, number)
        node = tree.root.share(Deal(share, self.world_size, key, draws, is_repeat=number > 0))
        if key is None:
            return node
        return Shuffled(node, self.batching.buffer_size, derive_key(key, number, share))

    def _trail(self, share: int) -> Trail:
        # Where indices are taken, the cursors of release 9abdc23 are those of other nodes.
        shape = self.shares.tree.shape + ["indices"] * takes_indices(self.shares.tree.known)
        whose = self.rank if share == self.rank else (self.rank, share)
        return Trail(self.seed, self.epoch, whose, self.world_size, shape)

    def _tables(self, place: Ints, runner: Runner) -> Iterator[pa.Table]:
        start, saved = self.start // self.world_size, self.saved.get("cursor")
        left = np.inf if self.steps is None else self.steps * self.batching.batch_size - start
        if not left:
            return
        # If its own share is empty, a rank reads the next. To raise would leave the others waiting.
        shares = [*range(self.rank, self.world_size), *range(self.rank)]
        if start and not any(self._trail(share).parse(saved, start - 1) for share in shares):
            warnings.warn(
                f"the state is not that of rank {self.rank}, which reads its share again to find "
                "its place; save a state on each rank to avoid that",
                stacklevel=2,
            )
        for share in shares:
            self.trail = trail = self._trail(share)
            rounds = Chain(partial(self._round, share), None if self.steps else 1)
            tables = trail.follow(rounds, runner, start, max(start - 1, 0), saved)
            for table in tables:
                if share != self.rank:
                    warn_of_an_empty_share()
                trail.forget_before(int(place[0]) // self.world_size - self.batching.batch_size - 1)
                if len(table) >= left and self.epoch and not self.batching.shuffle:
                    self._warn_if_short(trail, tables if len(table) == left else iter([table]))
                yield table[: min(len(table), left)]
                if (left := left - len(table)) <= 0:
                    return
        if self.steps is not None:
            raise ValueError("this stream has no rows")
        check_reached(trail.reached, start)

    def _warn_if_short(self, trail: Trail, rest: Iterator[pa.Table]) -> None:
        """If the rows after the epoch's end are still of the first round."""
        if not trail.latest_start[0] and next(rest, None) and not trail.latest_start[0]:
            warnings.warn(
                "steps_per_epoch ends each epoch before this rank's share, and the next starts "
                "with the same rows, so the rest is never read. With partitions=, an epoch goes on "
                "where the last ended",
                stacklevel=2,
            )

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
