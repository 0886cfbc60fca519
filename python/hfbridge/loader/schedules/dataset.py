"""The schedule of a dataset: any row can be read at any time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Self

from ...arrow.opened import check_unchanged
from ...order import keys, permutations
from ...pipeline.view import View
from ...streams.running import Parallelism
from ...support.arrays import Array, Ints, round_up
from ...support.checks import is_count
from .base import Progress, Schedule, Stretch
from .measuring import length_reader

_PLANNED_ROWS = 1 << 14  # enough to hide numpy's cost per call, and still in the CPU's cache
_ADVISED_ROWS = 128  # enough to keep a disk busy
_STAYS_WARM = 0.05  # seconds; planned rows that were used up sooner did not come from a disk


@dataclass(eq=False, kw_only=True)
class DatasetSchedule(Schedule, kind="dataset schedule"):
    rows: int  # of an epoch
    weights: Array | None  # their running sum, if rows are drawn
    weights_hash: str | None
    group_by_length: str | None
    progress_keys = ("sorted_for",)

    @property
    def count(self) -> int:
        return self.rows

    @property
    def is_shuffled(self) -> bool:
        return self.batching.shuffle or self.weights is not None

    def stretches(self, place: Ints, how: Parallelism) -> Iterator[Stretch]:
        view = self.dataset._view()
        check_unchanged(view.source.opened, may_be_replaced=True)
        return self._stretches_of(view, self._order(), self.start)

    def _order(self) -> permutations.Order:
        if self.weights is not None:
            rows = permutations.drawn(self.weights, self.key(keys.DRAW))
        else:
            rows = self._arranged(self.count, keys.SHUFFLE)
        if self.group_by_length is None:
            return rows
        lengths = length_reader(self.dataset._view(), self.group_by_length)
        key = self.key(keys.POOL) if self.is_shuffled else None
        size = self.saved.get("sorted_for", self.batching.batch_size)
        return permutations.by_length(rows, self.count, lengths, size, key)

    def after(self, steps: int) -> Self:
        return self.at(self.epoch, self._place_after(steps))

    def at(self, epoch: int, start: int = 0, saved: Progress | None = None) -> Self:
        return super().at(epoch, start, self.saved if saved is None else saved)

    def progress(self, place: int) -> Progress:
        return {name: self.saved[name] for name in self.progress_keys if name in self.saved}

    def checked(self, saved: Mapping[str, Any]) -> Progress:
        """An order by length depends on the batch size, so a run keeps that of its start."""
        size = saved.get("sorted_for", saved["batch_size"])
        if not (is_count(size) and size):
            raise ValueError(f"the state is damaged: its sorted_for is {size!r}")
        differs = self.group_by_length is not None and size != self.batching.batch_size
        return {"sorted_for": size} if differs else {}

    def _stretches_of(self, view: View, rows: permutations.Order, start: int) -> Iterator[Stretch]:
        end = start + self.usable(self.count - start)
        size = round_up(_PLANNED_ROWS, self.step_rows)
        is_scattered = rows is not permutations.in_order or view.source.indices is not None
        next_check = 0.0
        for first in range(start, end, size):
            stop = min(first + size, end)
            own = self._own(rows(first, stop))
            if is_scattered and perf_counter() >= next_check:
                if view.is_on_disk(own):
                    yield from self._advised(view, own, first, stop)
                    continue
                next_check = perf_counter() + _STAYS_WARM
            yield self._stretch(view, own, first, stop)

    def _advised(self, view: View, rows: Ints, first: int, stop: int) -> Iterator[Stretch]:
        """A few steps at a time, while the kernel fetches the next few."""
        size, ranks = round_up(_ADVISED_ROWS, self.batching.batch_size), self.world_size
        view.advise(rows[:size])
        for at in range(0, len(rows), size):
            view.advise(rows[at + size : at + 2 * size])
            places = first + at * ranks, min(first + (at + size) * ranks, stop)
            yield self._stretch(view, rows[at : at + size], *places)

    def settings(self) -> dict[str, object]:
        settings = super().settings()
        if self.weights is not None:
            settings |= {"weights": self.weights_hash, "num_samples": self.count}
        if self.group_by_length is not None:
            settings["group_by_length"] = self.group_by_length
        return settings
