"""Which rows a rank reads at each step of one epoch.

An epoch is one sequence of rows, whatever the ranks and threads. A step takes the next
`batch_size * world_size` of them and cuts them into a batch per rank, so one number, the
*place* in that sequence, is the whole progress of every rank.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np

from ...order import keys, permutations
from ...order.draws import Draws
from ...order.keys import derive_key
from ...pickling import Pickled
from ...pipeline.view import View
from ...streams.running import Parallelism
from ...streams.tables import Trail
from ...support.arrays import Ints
from ...support.checks import is_count
from ..options import Batching

Progress = dict[str, Any]  # what a state holds of a stream's place, as JSON values


class Stretch(NamedTuple):
    """Consecutive steps of one rank."""

    view: View
    rows: Ints
    draws: Draws | None  # for each of the rows, if the pipeline draws
    # For each step: where its rows begin and end among `rows`, its batch's number over all ranks,
    # the place after it, and how many of its last rows only fill up the epoch's last step.
    steps: Ints


@dataclass(eq=False, kw_only=True)
class Schedule(Pickled):
    """An epoch from the place `start` on. A pass has a copy of its own, which nothing else changes.

    A subclass must have `stretches`. To make one reads no data.
    """

    dataset: Any
    batching: Batching
    seed: int
    rank: int = 0
    world_size: int = 1
    epoch: int = 0
    start: int = 0
    saved: Progress = field(default_factory=dict)  # that of `start`
    trail: Trail | None = None  # where a stream's pass has been
    progress_keys: ClassVar[tuple[str, ...]] = ()  # those that `progress` may give
    always_draws = False  # set on the copy of a pass whose transforms may read other datasets
    is_even: ClassVar[bool] = True  # whether the batches of a step have one size

    def stretches(self, place: Ints, how: Parallelism) -> Iterator[Stretch]:
        """`place[0]` follows the consumer. `how` is for a stream's `map`."""
        raise NotImplementedError

    @property
    def count(self) -> int | None:
        """The rows of an epoch on all ranks, if that is known."""
        return None

    def check_ranks(self) -> None:
        """Raise if it cannot be shared among `world_size` ranks."""

    def settings(self) -> dict[str, object]:
        """What a state must match, beside the dataset."""
        batching = self.batching
        return {name: getattr(batching, name) for name in ("batch_size", "shuffle", "drop_last")}

    def progress(self, place: int) -> Progress:
        """What else a state holds at this place. It comes back as `saved`."""
        return {}

    def merged(self, states: Sequence[Any]) -> Any:
        """The state to load, from those of one or all ranks."""
        return states[self.rank if len(states) == self.world_size else 0]

    def stats(self) -> dict[str, Any]:
        """What `Loader.stats` has beside the times."""
        return {}

    def checked(self, saved: Mapping[str, Any]) -> Progress:
        """That part of a loaded state, if it is sound."""
        return {}

    def check_start(self) -> None:
        """Raise unless a loaded state can be at this place."""
        if self.count is not None and self.start > self.count:
            raise ValueError(f"the state is damaged: position {self.start} is past the end")

    def at(self, epoch: int, start: int = 0, saved: Progress | None = None) -> Self:
        return replace(self, epoch=epoch, start=start, saved=saved or {}, trail=None)

    def after(self, steps: int) -> Self | None:
        """The rest of the epoch, if it can begin without going through so many steps first."""
        return None

    def _place_after(self, steps: int) -> int:
        place = self.start + steps * self.step_rows
        return place if self.end is None else min(place, self.end)

    def takes_batch_size(self, saved: object) -> bool:
        """Whether a state of another batch size can have the same steps, on other ranks."""
        return (
            self.is_even
            and is_count(saved)
            and saved != 0
            and self.step_rows % cast(int, saved) == 0
        )

    @property
    def length(self) -> int | None:
        """The steps of a whole epoch, if they are known."""
        return self.count and -(-self.usable(self.count) // self.step_rows)

    @property
    def end(self) -> int | None:
        """The place after the last step, if that is known."""
        return self.count and self.start + self.usable(self.count - self.start)

    @property
    def first_step(self) -> int:
        """Its rows on all ranks, once it is planned."""
        return self.step_rows

    @property
    def batch_size(self) -> int | None:
        return self.batching.batch_size

    @property
    def step_rows(self) -> int:
        return self.batching.batch_size * self.world_size

    def usable(self, rows: int) -> int:
        return rows - rows % self.step_rows if self.batching.drop_last else rows

    @property
    def is_shuffled(self) -> bool:
        return self.batching.shuffle

    def key(self, use: int) -> int:
        return derive_key(self.seed, self.epoch, use)

    def _arranged(self, count: int, use: int) -> permutations.Order:
        shuffle = self.batching.shuffle
        return permutations.shuffled(count, self.key(use)) if shuffle else permutations.in_order

    def _stretch(self, view: View, rows: Ints, first: int, stop: int) -> Stretch:
        """For the places `first` to `stop`, of which this rank reads these `rows`."""
        draws, size, ranks = None, self.batching.batch_size, self.world_size
        if self.always_draws or view.options.pipeline.is_random:
            draws = Draws(self.key(keys.IMAGES), self._own(np.arange(first, stop)))
        view.prepare(rows)
        begins = np.arange(0, len(rows), size)
        steps = np.zeros((len(begins), 5), np.int64)
        steps[:, 0], steps[:, 1] = begins, np.minimum(begins + size, len(rows))
        steps[:, 2] = first // size + self.rank + np.arange(len(begins)) * ranks
        steps[:, 3] = np.minimum(first + (begins + size) * ranks, stop)
        last = (stop - first) % self.step_rows
        share = -(-last // ranks)
        steps[-1:, 4] = min(max((self.rank + 1) * share - last, 0), share)
        return Stretch(view, rows, draws, steps)

    def _own(self, planned: Ints) -> Ints:
        """This rank's share of consecutive steps."""
        if (ranks := self.world_size) == 1:
            return planned
        full = len(planned) - len(planned) % self.step_rows
        # A last step that does not divide among the ranks repeats its own first rows.
        last = np.resize(planned[full:], len(planned) - full + -len(planned) % ranks)
        own = planned[:full].reshape(-1, ranks, self.batching.batch_size)[:, self.rank].ravel()
        return np.concatenate([own, np.split(last, ranks)[self.rank]])
