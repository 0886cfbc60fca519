"""The schedule of a dataset: any row can be read at any time."""

from collections.abc import Iterator, Mapping
from time import perf_counter
from typing import Any

from ...api.dataset import Dataset
from ...arrow.opened import check_unchanged
from ...order import keys, permutations
from ...pipeline.view import View
from ...support.arrays import Ints, round_up
from ...support.cached import cached_property
from ...support.checks import check_int
from . import sampling, state
from .base import Schedule, Steps

_PLANNED_ROWS = 1 << 14  # enough to hide numpy's cost per call, and still in the CPU's cache
_ADVISED_ROWS = 128  # enough to keep a disk busy
_STAYS_WARM = 0.05  # seconds; planned rows that were used up sooner did not come from a disk


class DatasetSchedule(Schedule):
    def __init__(self, dataset: Dataset, given: Mapping[str, Any]) -> None:
        super().__init__(dataset, given)
        weights, balance, num_samples = given["weights"], given["balance"], given["num_samples"]
        self._weights = self._lengths = None
        if weights is not None or balance is not None:
            self._weights = sampling.cumulative_weights(dataset, weights, balance)
        elif num_samples is not None:
            raise ValueError("num_samples needs weights or balance")
        self.group_by_length = given["group_by_length"]
        if self.group_by_length is not None:
            self._lengths = sampling.length_reader(dataset, self.group_by_length)
        self._count = (
            len(dataset) if num_samples is None else check_int("num_samples", num_samples, 1)
        )

    @property
    def count(self) -> int:
        return self._count

    def _planned(self) -> Iterator[Steps]:
        view = self.dataset._view()
        check_unchanged(view.source.opened, may_be_replaced=True)
        return self._steps_from(view, self._order(), self._start)

    def _order(self) -> permutations.Order:
        if self._weights is not None:
            rows = permutations.drawn(self._weights, self._key(keys.DRAW))
        else:
            rows = self._arranged(self.count, keys.SHUFFLE)
        if self._lengths is None:
            return rows
        key = None if rows is permutations.in_order else self._key(keys.POOL)
        return permutations.by_length(rows, self.count, self._lengths, self.batch_size, key)

    def _steps_from(self, view: View, rows: permutations.Order, start: int) -> Iterator[Steps]:
        end = start + self._usable(self.count - start)
        size = round_up(_PLANNED_ROWS, self._step)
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
            yield self._steps_of(view, own, first, stop)

    def _advised(self, view: View, rows: Ints, first: int, stop: int) -> Iterator[Steps]:
        """A few steps at a time, while the kernel fetches the next few."""
        size, ranks = round_up(_ADVISED_ROWS, self.batch_size), self.world_size
        view.advise(rows[:size])
        for at in range(0, len(rows), size):
            view.advise(rows[at + size : at + 2 * size])
            places = first + at * ranks, min(first + (at + size) * ranks, stop)
            yield self._steps_of(view, rows[at : at + size], *places)

    @cached_property
    def _weights_hash(self) -> str | None:
        return (
            None
            if self._weights is None
            else state.short_hash(self._weights.astype("<f8").tobytes())
        )

    def _own_settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {}
        if self._weights_hash is not None:
            settings |= {"weights": self._weights_hash, "num_samples": self.count}
        if self.group_by_length is not None:
            settings["group_by_length"] = self.group_by_length
        return settings
