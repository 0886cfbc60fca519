"""The schedules whose batches differ in size.

The epoch is one sequence of batches, whatever the ranks, and a step deals out the next
`world_size` of them. A place still counts rows, and lies between two batches. A last step with too
few batches repeats its first ones.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from ...arrow.opened import check_unchanged
from ...order import cuts, keys, permutations
from ...order.cuts import Cut, Groups
from ...order.draws import Draws
from ...order.keys import derive_key
from ...pipeline.view import View
from ...streams.blocks import join, regroup, reordered
from ...streams.forms import Forms
from ...streams.running import Parallelism
from ...streams.tables import StreamTables
from ...support.arrays import Array, Ints
from . import state
from .base import Progress, Schedule, Stretch
from .cutters import Rule, sampled, with_inner
from .rows import RowSchedule

_PLANNED_BATCHES = 64  # of each rank, at a time


class _Batch(NamedTuple):
    view: View
    rows: Ints
    place: int  # before it


def _batches(view: View, rows: Ints, edges: Ints, first: int = 0) -> list[_Batch]:
    return [_Batch(view, rows[a:b], first + a) for a, b in pairwise(edges.tolist())]


@dataclass(eq=False, kw_only=True)
class Uneven(Schedule):
    rule: Rule | None  # None for a sampler
    is_even = False
    _first_step = 0

    @property
    def batch_size(self) -> int | None:
        is_limited = self.batching.has_size or (self.rule and self.rule.batch_budget is None)
        return self.batching.batch_size if is_limited else None

    @property
    def first_step(self) -> int:
        return self._first_step

    def settings(self) -> dict[str, object]:
        own = self.rule.settings() if self.rule else {"batch_sampler": True}
        return super().settings() | {"batch_size": self.batch_size or 0} | own

    def _cut_by_rule(self, rows: Ints, groups: Groups, key: int | None) -> Cut:
        only_full = self.batching.drop_last and self.rule and self.rule.batch_budget is None
        return cuts.cut(rows, groups, key, self.batch_size if only_full else None)

    def _dealt(self, lots: Iterable[list[_Batch]]) -> Iterator[Stretch]:
        rank, ranks, held = self.rank, self.world_size, list[_Batch]()
        for lot in lots:
            held += lot
            full = len(held) - len(held) % ranks
            yield from self._stretches_for(held[rank:full:ranks], held[ranks - 1 : full : ranks])
            del held[:full]
        if held and not self.batching.drop_last:
            for stretch in self._stretches_for([held[rank % len(held)]], held[-1:]):
                stretch.steps[0, 4] = len(stretch.rows) * (rank >= len(held))
                yield stretch

    def _stretches_for(self, own: list[_Batch], lasts: list[_Batch]) -> Iterator[Stretch]:
        """`lasts` has the last batch of each of these steps."""
        for view, pairs in groupby(zip(own, lasts, strict=True), lambda pair: pair[0].view):
            batches, ends = zip(*((b, z.place + len(z.rows)) for b, z in pairs), strict=True)
            self._first_step = self._first_step or ends[0] - self.start
            rows, sizes = np.concatenate([b.rows for b in batches]), [len(b.rows) for b in batches]
            steps = np.zeros((len(batches), 5), np.int64)
            steps[:, 1], steps[:, 2], steps[:, 3] = (
                np.cumsum(sizes),
                [b.place for b in batches],
                ends,
            )
            steps[1:, 0], draws = steps[:-1, 1], None
            if self.always_draws or view.options.pipeline.is_random:
                places = np.repeat(steps[:, 2] - steps[:, 0], sizes) + np.arange(len(rows))
                draws = Draws(self.key(keys.IMAGES), places)
            view.prepare(rows)
            yield Stretch(view, rows, draws, steps)


@dataclass(eq=False, kw_only=True)
class UnevenDataset(Uneven, kind="uneven dataset schedule"):
    rows: int  # that are drawn, or else the dataset's
    weights: Array | None  # their running sum, if rows are drawn
    weights_hash: str | None
    sampler: Any
    groups: tuple[Array, ...] = ()
    batches: int | None = None  # of every epoch, if rows are drawn
    # The epoch's cut, by its seed and `drop_last`. Copies within one epoch share it.
    made: dict[tuple[int, bool], tuple[Ints, ...]] = field(default_factory=dict)
    progress_keys = ("batches",)

    def measured(self) -> Self:
        if self.rule is None:
            return self
        counted = True if self.weights is None else np.diff(self.weights, prepend=0) > 0
        groups = self.rule.groups(self.dataset._view(), self.batch_size, counted)
        result = replace(self, groups=tuple(groups))
        if self.weights is not None:  # trainers ask for the length once
            result.batches = len(replace(result, seed=0, made={})._cut.edges) - 1
        return result

    @property
    def _cut(self) -> Cut:
        if (name := (self.seed, self.batching.drop_last)) not in self.made:
            self.made[name] = tuple(self._new_cut())
        return Cut(*self.made[name])

    def _new_cut(self) -> Cut:
        if self.rule is None:
            return sampled(self.sampler, self.rows, self.epoch, self.key(keys.SHUFFLE))
        if self.weights is None:
            order = self._arranged(self.rows, keys.SHUFFLE)
        else:
            order = permutations.drawn(self.weights, self.key(keys.DRAW))
        key = self.key(keys.POOL) if self.is_shuffled else None
        cut = self._cut_by_rule(order(0, self.rows), Groups(*self.groups), key)
        if self.batches is None or len(cut.edges) == 1:
            return cut
        return cut.picked(np.arange(self.batches) % (len(cut.edges) - 1))

    def at(self, epoch: int, start: int = 0, saved: Progress | None = None) -> Self:
        moved = super().at(epoch, start, saved)
        return moved if epoch == self.epoch else replace(moved, made={})

    def check_ranks(self) -> None:
        kinds = {kind.__name__ for each in with_inner(self.sampler) for kind in type(each).__mro__}
        if self.world_size > 1 and "DistributedSampler" in kinds:
            raise ValueError(
                "this batch_sampler gives one rank's share already, and sharing it again would "
                "lose rows; give the Loader the batches of all ranks, or world_size=1"
            )

    @property
    def is_shuffled(self) -> bool:
        return self.batching.shuffle or self.weights is not None

    @property
    def count(self) -> int:
        return len(self._cut.rows)

    @property
    def length(self) -> int:
        steps, rest = divmod(len(self._cut.edges) - 1, self.world_size)
        return steps + bool(rest and not self.batching.drop_last)

    @property
    def _edges(self) -> Ints:
        """Of the batches from `start` on."""
        edges = self._cut.edges[self._cut.edges.searchsorted(self.start) :]
        return edges[: len(edges) - self.batching.drop_last * ((len(edges) - 1) % self.world_size)]

    @property
    def end(self) -> int:
        return int(self._edges[-1])

    def after(self, steps: int) -> Self:
        place = self._edges[: steps * self.world_size + 1][-1]
        return self.at(self.epoch, int(place))

    def stretches(self, place: Ints, how: Parallelism) -> Iterator[Stretch]:
        view = self.dataset._view()
        check_unchanged(view.source.opened, may_be_replaced=True)
        rows, edges, size = self._cut.rows, self._edges, _PLANNED_BATCHES * self.world_size
        lots = (
            _batches(view, rows, edges[at : at + size + 1]) for at in range(0, len(edges), size)
        )
        return (part for stretch in self._dealt(lots) for part in _advised(stretch))

    def settings(self) -> dict[str, object]:
        drawn = {"weights": self.weights_hash, "num_samples": self.rows}
        return super().settings() | ({} if self.weights is None else drawn)

    def progress(self, place: int) -> Progress:
        """Lengths, recipes and samplers are no part of the settings, but they move the cuts."""
        if not place:
            return {}
        rows, edges = self._cut
        return {"batches": state.hash_of(np.append(edges, rows[:: len(rows) // 4096 + 1]))}

    def checked(self, saved: Mapping[str, Any]) -> Progress:
        return {"batches": saved.get("batches")} if saved["position"] else {}

    def check_start(self) -> None:
        if self.saved != self.progress(self.start):
            cause = "the rows' lengths or buckets have changed"
            if self.rule is None:
                cause = "batch_sampler must draw from the global generators, or have a set_epoch"
            raise ValueError(f"the state's epoch had other batches than it has here: {cause}")
        if self.start and self.start not in self._cut.edges:
            raise ValueError(f"the state is damaged: no batch ends at position {self.start}")


def _advised(stretch: Stretch) -> Iterator[Stretch]:
    """If its rows are not in memory: a step at a time, while the kernel fetches the next."""
    view, rows, _, steps = stretch
    if not view.is_on_disk(rows):
        yield stretch
        return
    done = 0
    for number, stop in enumerate([*steps[1:, 1].tolist(), len(rows)]):
        view.advise(rows[done : (done := stop)])
        yield stretch._replace(steps=steps[number : number + 1])


@dataclass(eq=False, kw_only=True)
class UnevenStream(Uneven, RowSchedule, kind="uneven stream schedule"):
    """Every rank reads the whole stream, and cuts each buffer of it by itself."""

    rule: Rule
    is_mixture: bool

    def _window(self, epoch: int) -> int:
        return self.batching.buffer_size

    def after(self, steps: int) -> None:
        return None

    def settings(self) -> dict[str, object]:
        return super().settings() | {"buffer_size": self.batching.buffer_size}

    def _stretches_of(self, source: StreamTables, start: int, place: Ints) -> Iterator[Stretch]:
        if self.is_mixture and self.epoch:
            raise ValueError(
                "a mixture in batches of unequal size has only one epoch, which is endless"
            )
        return self._dealt(self._lots(source, start, place))

    def _lots(self, source: StreamTables, start: int, place: Ints) -> Iterator[list[_Batch]]:
        size, self.forms = self.batching.buffer_size, Forms(True, self.saved.get("form"))
        first, known = start - start % size, start - 1 - (start - 1) % size
        is_shuffled = self.batching.shuffle or super()._window(self.epoch) > 1
        for window in regroup(source.tables(first, self.saved, known, start), size):
            source.trail.forget_before(int(place[0]) - (self.world_size + 2) * size)
            (as_read,) = self.dataset._views([window], first, Forms(False))
            rows, key = np.arange(len(window)), None
            if is_shuffled:
                key = derive_key(self.key(keys.WINDOW), first // size)
                rows = permutations.shuffled(len(rows), key)(0, len(rows))
                key = derive_key(key, keys.POOL)
            rows, edges = self._cut_by_rule(rows, self.rule.groups(as_read, self.batch_size), key)
            if start > first and start - first not in edges:
                raise ValueError(f"the state does not fit: no batch ends at position {start}")
            # In the order of its batches, so that a row's number is its place, as in any stream.
            table = join(list(reordered(window, partial(_part, rows))))
            (view,) = self.dataset._views([table], first, self.forms)
            yield _batches(view, np.arange(len(rows)), edges[edges >= start - first], first)
            first += size


def _part(rows: Ints, start: int, stop: int) -> Ints:
    return rows[start:stop]
