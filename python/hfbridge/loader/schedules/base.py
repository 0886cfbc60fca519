"""Which rows a rank reads at each step, and how far the consumer has come.

An epoch is one sequence of rows, whatever the ranks and threads. A step takes the next
`batch_size * world_size` of them and cuts them into a batch per rank, so one number, the
*place* in that sequence, is the whole progress of every rank.
"""

import copy
import secrets
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from ...media.images.transforms import Draws
from ...order import keys, permutations
from ...order.keys import derive_key
from ...pipeline.view import View
from ...streams.pools import Parallelism
from ...support.arrays import Ints
from ...support.cached import cached_property
from ...support.checks import check_int
from . import state


class Steps(NamedTuple):
    """Consecutive steps. Step `k` reads `rows[k * batch_size:][:batch_size]` of `view`."""

    view: View
    rows: Ints
    ends: list[int]  # the place after each step
    first_batch: int  # counted over all ranks, so the next is `world_size` higher
    draws: Draws | None  # for each of the rows, if images are transformed at random
    repeats: int  # the last of the rows that only fill up the epoch's last step


class Schedule:
    """`given` holds the arguments of `Loader`, by name. Those that decide the order are used.

    | a subclass has | required | meaning                                              |
    |----------------|----------|------------------------------------------------------|
    | `_planned`     | yes      | the steps from the place `_start` on                 |
    | `count`        | no       | the rows of an epoch, on all ranks                   |
    | `_own_settings`| no       | what else a state must match                         |
    | `_progress`    | no       | what else a state holds, which comes back as `_saved`|
    | `_checked`     | no       | that part of a loaded state, if it is sound          |
    """

    _PROGRESS: tuple[str, ...] = ()  # the keys that `_progress` may give
    _trail: Any = None  # of a stream's latest pass

    def __init__(self, dataset: Any, given: Mapping[str, Any]) -> None:
        self.dataset = dataset
        self.shuffle, self.drop_last = bool(given["shuffle"]), bool(given["drop_last"])
        self.batch_size = check_int("batch size", given["batch_size"], 1)
        self.buffer_size = check_int("buffer_size", given["buffer_size"], 1)
        self.parallelism = Parallelism()
        self._any_seed = self._seed_is_drawn = given["seed"] is None
        # Julia draws it from its own generator.
        seed = given.get("drawn_seed", secrets.randbits(32)) if self._any_seed else given["seed"]
        self.seed = check_int("seed", seed, 0, (1 << 63) - 1)
        self.set_ranks(given["rank"], given["world_size"])
        self._go_to(0)

    def set_ranks(self, rank: int | None, world_size: int | None) -> None:
        self.rank, self.world_size = _ranks(rank, world_size)
        if self.world_size > 1 and self._seed_is_drawn:  # ranks must agree without talking
            self.seed = 0

    @property
    def count(self) -> int | None:
        return None

    def _planned(self) -> Iterator[Steps]:
        raise NotImplementedError

    def _own_settings(self) -> dict[str, Any]:
        return {}

    def _progress(self, place: int) -> dict[str, Any]:
        return {}

    def _checked(self, saved: Mapping[str, Any]) -> dict[str, Any]:
        return {}

    def _go_to(self, epoch: int, start: int = 0, saved: Mapping[str, Any] | None = None) -> None:
        self.epoch, self._start, self._saved = epoch, start, dict(saved or {})
        # An array, so that Julia's loader can write it without calling Python.
        self.place: Ints = np.array([start])

    @property
    def _step(self) -> int:
        return self.batch_size * self.world_size

    def _usable(self, rows: int) -> int:
        return rows - rows % self._step if self.drop_last else rows

    def steps(self) -> int:
        if self.count is None:
            raise TypeError("a Loader over this stream has no length")
        return -(-self._usable(self.count) // self._step)

    def set_epoch(self, epoch: int) -> None:
        """A loaded state keeps its place if it is in this epoch."""
        same = check_int("epoch", epoch, 0) == self.epoch
        self._go_to(int(epoch), *((self._start, self._saved) if same else ()))

    def next_epoch(self) -> int:
        """That of the next pass."""
        received = int(self.place[0]) - self._start
        is_over = received and self.count and received >= self._usable(self.count - self._start)
        return self.epoch + bool(is_over)

    def __copy__(self) -> Self:
        result = object.__new__(type(self))
        vars(result).update(vars(self), place=self.place.copy(), _trail=copy.copy(self._trail))
        return result

    def begin(self) -> Iterator[Steps]:
        """Start a pass. An abandoned one starts again; one whose last batch was taken is over."""
        if self.next_epoch() != self.epoch:
            self._go_to(self.epoch + 1)
        self._go_to(self.epoch, self._start, self._saved)
        return self._planned()

    def finish(self, place: Ints) -> None:
        """End the pass that counts in `place`, unless the loader has moved on since."""
        if place is self.place:
            self._go_to(self.epoch + 1)

    def transform_key(self) -> int:
        """With a batch's number, the seed of its random transform."""
        return self._key(keys.TRANSFORM)

    def worker_seed(self) -> int:
        """For the global generators of workers, which must differ between epochs and ranks."""
        return derive_key(self.transform_key(), self.rank, int(self.place[0]))

    def _key(self, use: int) -> int:
        return derive_key(self.seed, self.epoch, use)

    def _arranged(self, count: int, use: int) -> permutations.Order:
        return (
            permutations.shuffled(count, self._key(use)) if self.shuffle else permutations.in_order
        )

    def _steps_of(self, view: View, rows: Ints, first: int, stop: int) -> Steps:
        """For the places `first` to `stop`, of which this rank reads these `rows`."""
        draws = None
        if any(each.is_random for each in view.options.image_transforms):
            draws = Draws(self._key(keys.IMAGES), self._own(np.arange(first, stop)))
        view.prepare(rows)
        last = (stop - first) % self._step
        size = -(-last // self.world_size)
        repeats = min(max((self.rank + 1) * size - last, 0), size)
        ends = [*range(first + self._step, stop, self._step), stop]
        return Steps(view, rows, ends, first // self.batch_size + self.rank, draws, repeats)

    def _own(self, planned: Ints) -> Ints:
        """This rank's share of consecutive steps."""
        if (ranks := self.world_size) == 1:
            return planned
        full = len(planned) - len(planned) % self._step
        # A last step that does not divide among the ranks repeats its own first rows.
        last = np.resize(planned[full:], len(planned) - full + -len(planned) % ranks)
        own = planned[:full].reshape(-1, ranks, self.batch_size)[:, self.rank].ravel()
        return np.concatenate([own, np.split(last, ranks)[self.rank]])

    @cached_property
    def _identity(self) -> dict[str, Any]:
        return state.identify(self.dataset)

    def _settings(self) -> dict[str, Any]:
        common = {name: getattr(self, name) for name in ("batch_size", "shuffle", "drop_last")}
        return {"dataset": dict(self._identity), **common, **self._own_settings()}

    def state_dict(self, place: int | None = None) -> dict[str, Any]:
        """At the present place, or at an earlier one of this pass."""
        place = int(self.place[0]) if place is None else place
        progress = {"seed": self.seed, "epoch": self.epoch, "position": place}
        return {"version": state.VERSION, **progress, **self._progress(place), **self._settings()}

    def load_state_dict(self, saved: Any) -> None:
        own = {"version": state.VERSION, "seed": self.seed, "epoch": 0, "position": 0}
        free = {"epoch", "position"} | ({"seed"} if self._any_seed else set())
        state.check(saved, own | self._settings(), free, self._PROGRESS)
        progress = self._checked(saved)
        if self.count is not None and saved["position"] > self.count:
            raise ValueError(f"the state is damaged: position {saved['position']} is past the end")
        self.seed, self._seed_is_drawn = saved["seed"], False
        self._go_to(saved["epoch"], saved["position"], progress)


def _ranks(rank: int | None, world_size: int | None) -> tuple[int, int]:
    if rank is None and world_size not in (None, 1):
        raise ValueError(f"world_size={world_size} needs a rank")
    if rank and world_size is None:
        raise ValueError(f"rank={rank} needs a world_size")
    world_size = check_int("world_size", 1 if world_size is None else world_size, 1)
    return check_int("rank", rank or 0, 0, world_size - 1), world_size
