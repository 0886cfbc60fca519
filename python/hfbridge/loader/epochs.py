"""A loader's bookkeeping, for Python and for Julia: epochs, passes, states and skipped rows.

Each language only reads the batches of a pass, and writes into `Pass.place` how far it has come.
Passes may overlap, as when a loop looks at `next(iter(loader))`. Each has a schedule of its own,
and the loader's state is that of the *followed* one: the pass that has last given a batch.
"""

import copy
import secrets
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ..api.dataset import Dataset
from ..api.stream import IterableDataset
from ..order import keys
from ..pickling import Fields, Pickled
from ..streams.running import Parallelism
from ..support.arrays import Ints
from ..support.checks import check_int
from .options import Batching, Sampling, Sharing
from .schedules import state
from .schedules.base import Schedule, Stretch
from .schedules.choose import schedule_for

_SERIAL = Parallelism()
_RESTARTS = 2  # of one epoch, at which a loader warns
_A_LOOK = 0.25  # of a restart, for a pass that gave only its first batch


class Pass:
    stretches: Iterator[Stretch]

    def __init__(self, schedule: Schedule, place: int) -> None:
        self.schedule = schedule
        # An array, so that Julia needs no call of Python for a batch. It holds the place after the
        # latest batch, and whether this pass is the followed one.
        self.place: Ints = np.array([place, False])
        self.transform_key = schedule.key(keys.TRANSFORM)
        self.worker_seed = keys.derive_key(self.transform_key, schedule.rank, schedule.start)
        self.is_open = False
        self.moves = -1  # how often the loader had been moved, as by `set_epoch`, when this began
        self.interrupted: Pass | None = None  # the open pass that was followed then
        self._skipped = 0

    @property
    def received(self) -> int:
        """The rows that all ranks have had in this pass."""
        return int(self.place[0]) - self.schedule.start

    @property
    def is_over(self) -> bool:
        """Whether its last batch was taken, though the loop may not have asked for another."""
        end = self.schedule.end if self.received else None
        return bool(end and self.place[0] >= end)

    def skip(self, errors: Sequence[str], limit: int) -> tuple[str | None, str | None]:
        """Count bad rows. It gives the warning and the error that are now due, if any."""
        warning = f"skipping bad rows (see loader.skipped); the first: {errors[0]}"
        error = f"more than max_skipped={limit} bad rows in one pass; the last: {errors[-1]}"
        is_first, self._skipped = not self._skipped, self._skipped + len(errors)
        return warning if is_first else None, error if self._skipped > limit else None


class Epochs(Pickled, kind="epochs"):
    """`schedule` is that of the next pass, unless the followed one is over."""

    def __init__(
        self,
        dataset: Dataset | IterableDataset,
        seed: int | None,
        batching: Batching,
        sampling: Sampling,
        sharing: Sharing,
        drawn_seed: int | None = None,
    ) -> None:
        """`drawn_seed` stands in for a `seed` of None. Julia draws it from its own generator."""
        drawn = secrets.randbits(32) if drawn_seed is None else drawn_seed
        first = check_int("seed", drawn if seed is None else seed, 0, (1 << 63) - 1)
        schedule = schedule_for(dataset, first, batching, sampling, sharing)
        unset = dict.fromkeys(("takes_any_seed", "seed_is_drawn"), seed is None)
        self._restore({"schedule": schedule, "identity": None, "followed": None, **unset})
        self.set_ranks(sharing.rank, sharing.world_size)

    def _fields(self) -> Fields:
        followed = self._followed
        return {
            "schedule": self.schedule,
            "takes_any_seed": self._takes_any_seed,
            "seed_is_drawn": self._seed_is_drawn,
            "identity": self._identity,
            "unused_state": self._unused_state,
            "followed": followed and (followed.schedule, int(followed.place[0])),
        }

    def _restore(self, fields: Fields) -> None:
        self.schedule: Schedule = fields["schedule"]
        self._takes_any_seed, self._seed_is_drawn = (
            fields["takes_any_seed"],
            fields["seed_is_drawn"],
        )
        self._identity: dict[str, object] | None = fields["identity"]
        self._followed: Pass | None = fields["followed"] and Pass(*fields["followed"])
        self._unused_state: object = fields.get("unused_state")
        self._restarts, self._moves = 0.0, 0

    def __copy__(self) -> Self:
        result, fields = self._blank(), self._fields()
        if fields["followed"] is not None:  # its trail goes on changing
            schedule, place = fields["followed"]
            fields["followed"] = replace(schedule, trail=copy.copy(schedule.trail)), place
        result._restore(fields)
        return result

    # Settings

    def set_ranks(self, rank: int | None, world_size: int | None) -> None:
        if rank is None and world_size not in (None, 1):
            raise ValueError(f"world_size={world_size} needs a rank")
        if rank and world_size is None:
            raise ValueError(f"rank={rank} needs a world_size")
        ranks = check_int("world_size", 1 if world_size is None else world_size, 1)
        own = check_int("rank", rank or 0, 0, ranks - 1)
        # Ranks must agree on a seed without talking.
        seed = 0 if ranks > 1 and self._seed_is_drawn else self.schedule.seed
        self.change(rank=own, world_size=ranks, seed=seed)

    def move_to_ranks(self, rank: int | None, world_size: int) -> bool:
        """Whether those are new. A state that no pass has used yet is loaded again, for them."""
        if (rank, world_size) == (self.schedule.rank, self.schedule.world_size):
            return False
        self.set_ranks(rank, world_size)
        if self._unused_state is not None:
            self.load_state_dict(self._unused_state)
        return True

    def change(self, **fields: Any) -> None:
        """Fields of the schedule, for passes from now on."""
        changed = replace(self.schedule, **fields)
        changed.check_ranks()
        self.schedule = changed

    def steps(self) -> int:
        if (steps := self.schedule.length) is None:
            raise TypeError("a Loader over this stream has no length")
        return steps

    @property
    def epoch(self) -> int:
        """That of the next pass."""
        followed, epoch = self._followed, self.schedule.epoch
        return max(epoch, followed.schedule.epoch + 1) if followed and followed.is_over else epoch

    @property
    def running_epoch(self) -> int:
        """That of the followed pass while it is open, and else of the next."""
        followed = self._followed
        return followed.schedule.epoch if followed and followed.is_open else self.epoch

    @property
    def is_in_a_pass(self) -> bool:
        """Whether the latest pass has given some of its batches."""
        followed = self._followed
        return bool(followed and followed.received and not followed.is_over)

    def set_epoch(self, epoch: int) -> None:
        """A loaded state keeps its place if it is in this epoch."""
        epoch = check_int("epoch", epoch, 0)
        if epoch != self.schedule.epoch:
            self.schedule, self._unused_state = self.schedule.at(epoch), None
        self._move_to(self.schedule)

    def _move_to(self, schedule: Schedule) -> None:
        """Passes that are running go on, but no longer count."""
        self.schedule, self._moves = schedule, self._moves + 1
        self._follow(None)

    # Passes

    def begin(self, how: Parallelism = _SERIAL, skipped: int = 0) -> Pass:
        """An unfinished epoch starts again. It begins after `skipped` steps, if it can."""
        earlier, restarts, self._unused_state = self._followed, self._restarts, None
        if self.epoch != self.schedule.epoch:
            self.schedule, earlier, restarts = self.schedule.at(self.epoch), None, 0
        elif earlier is not None and earlier.received and self.schedule.is_shuffled:
            restarts += 1 if earlier.received > earlier.schedule.first_step else _A_LOOK
            if self._restarts < _RESTARTS <= restarts:
                warnings.warn(
                    f"this Loader keeps starting epoch {self.epoch} again, so its first batches "
                    "repeat and the other rows are never reached. Finish each pass, keep one "
                    "iterator, or call set_epoch before each",
                    stacklevel=3,
                )
        schedule = (skipped and self.schedule.after(skipped)) or replace(self.schedule)
        new = Pass(schedule, schedule.start)
        new.is_open, new.moves, new.interrupted = True, self._moves, earlier
        if earlier is not None:
            earlier.interrupted = None  # or abandoned passes would keep each other alive
        self._follow(new)
        self._restarts = restarts
        new.stretches = new.schedule.stretches(new.place, how._replace(seed=new.worker_seed))
        return new

    def follow(self, running: Pass) -> None:
        """For a pass that gives a batch while it is not the followed one."""
        if running.moves == self._moves:
            self._follow(running)

    def _follow(self, new: Pass | None) -> None:
        for each, is_followed in ((self._followed, False), (new, True)):
            if each is not None:
                each.place[1] = is_followed
        self._followed, self._restarts = new, 0

    def finish(self, ended: Pass) -> None:
        if ended.moves == self._moves:
            if ended.schedule.epoch == self.schedule.epoch:
                self.schedule = self.schedule.at(self.schedule.epoch + 1)
            self._follow(None)

    def leave(self, left: Pass) -> None:
        """It gives no more batches. If it only looked in during another pass, follow that again."""
        left.is_open, other = False, left.interrupted
        left.stretches = iter(())  # which frees what a stream has read ahead, and its threads
        if left is self._followed and other and other.is_open and other.place[0] > left.place[0]:
            self._follow(other)

    # States

    def state_dict(self, place: int | None = None) -> dict[str, object]:
        """At the followed pass's present place, or at `place` if that is earlier."""
        at = self._followed or Pass(self.schedule, self.schedule.start)
        schedule, place = (
            at.schedule,
            min(int(at.place[0]), sys.maxsize if place is None else place),
        )
        where = {"seed": schedule.seed, "epoch": schedule.epoch, "position": place}
        return {"version": state.VERSION, **where, **schedule.progress(place), **self._settings()}

    def _settings(self, expected: object = None) -> dict[str, object]:
        self._identity = self._identity or state.identify(self.schedule.dataset, expected)
        return {"dataset": dict(self._identity), **self.schedule.settings()}

    def load_state_dict(self, saved: Any) -> None:
        schedule, given = self.schedule, copy.deepcopy(saved)
        saved = schedule.merged(state.of_ranks(saved))
        own = {"version": state.VERSION, "seed": schedule.seed, "epoch": 0, "position": 0}
        free = {"epoch", "position"} | ({"seed"} if self._takes_any_seed else set())
        claimed = saved if isinstance(saved, Mapping) else {}
        if schedule.takes_batch_size(claimed.get("batch_size")):
            free.add("batch_size")
        state.check(
            saved, own | self._settings(claimed.get("dataset")), free, schedule.progress_keys
        )
        progress, seeded = schedule.checked(saved), replace(schedule, seed=saved["seed"])
        moved = seeded.at(saved["epoch"], saved["position"], progress)
        moved.check_start()
        self._seed_is_drawn, self._unused_state = False, given
        self._move_to(moved)
