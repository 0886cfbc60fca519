"""The Python loader."""

import copy
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from time import perf_counter
from typing import Any, Self

import numpy as np

from ..api.dataset import Dataset
from ..api.stream import IterableDataset
from ..api.wrapper import wrap
from ..errors import RowError
from ..pytorch.lightning import holds_a_batch
from ..pytorch.runtime import running_ranks
from ..streams.pools import Parallelism
from ..support.checks import check_int
from ..system.ahead import on_threads
from . import lookahead, parallel
from .frameworks import Conventions
from .job import EMPTY, Job, Result, Step
from .schedules.base import Steps
from .schedules.choose import schedule_for


class Loader(Conventions):
    """Batches of a dataset or stream, in an order that the seed alone fixes.

    A finished pass moves the loader to the next epoch. The manual's page on loaders has
    every argument.

    >>> loader = Loader(Dataset({"x": range(5)}), batch_size=2, shuffle=True, seed=0)
    >>> [batch["x"].tolist() for batch in loader]
    [[1, 0], [4, 2], [3]]
    """

    repeats = 0  # rows at the end of the latest batch that only fill up the epoch's last step
    _passes = 0  # that are running
    _before = 0  # the place before that batch

    def __init__(
        self,
        dataset: Any,
        batch_size: int = 1,
        shuffle: bool = False,
        seed: int | None = None,
        drop_last: bool = False,
        *,
        rank: int | None = None,
        world_size: int | None = None,
        weights: Any = None,
        balance: str | None = None,
        num_samples: int | None = None,
        group_by_length: str | None = None,
        buffer_size: int = 10_000,
        transform: Callable[[Any], Any] | None = None,
        random_transform: Callable[[Any, np.random.Generator], Any] | None = None,
        num_threads: int = 0,
        num_workers: int = 0,
        prefetch: int | None = None,
        multiprocessing_context: Any = None,
        pin_memory: bool = False,
        on_error: str = "raise",
        max_skipped: int = 100,
        device: Any = None,
        split_by: str = "row",
        steps_per_epoch: int | None = None,
    ) -> None:
        self.dataset = wrap(dataset)
        if not isinstance(self.dataset, Dataset | IterableDataset):
            hint = "; pick one of its splits" if isinstance(dataset, dict) else ""
            raise TypeError(
                f"Loader takes a dataset or a stream, not {type(dataset).__name__}{hint}"
            )
        self._finds_ranks = rank is None and world_size is None
        if self._finds_ranks:
            rank, world_size = running_ranks()
        self._schedule = schedule_for(self.dataset, locals())
        self._threads = check_int("num_threads", num_threads, 0)
        self._workers = check_int("num_workers", num_workers, 0)
        self._context = multiprocessing_context
        if self._threads and self._workers:
            raise ValueError("pass num_threads or num_workers, not both")
        self._schedule.parallelism = Parallelism(self._threads, self._workers, self._context)
        options = self.dataset._options
        if self._threads and (options.julia or options.jltransform):
            raise ValueError("Julia cannot run on Python's threads; use num_workers instead")
        default = 2 * max(self._threads, self._workers, 1)
        self._ahead = check_int("prefetch", default if prefetch is None else prefetch, 1)
        if on_error not in ("raise", "skip"):
            raise ValueError(f"on_error={on_error!r} must be 'raise' or 'skip'")
        self._budget = check_int("max_skipped", max_skipped, 0) if on_error == "skip" else None
        for name, f in (("transform", transform), ("random_transform", random_transform)):
            if f is not None and not callable(f):
                raise TypeError(f"{name} must be callable, not {type(f).__name__}")
        self._transforms, self._pin = (transform, random_transform), pin_memory
        if device is not None:
            from ..pytorch.devices import Mover

            if options.julia:
                raise ValueError("device takes batches of numpy or torch, not the julia format")
            self._mover = Mover(device, arrays_too=True)
        self.skipped: list[RowError] = []  # in the latest pass, by this rank
        self._batches, self._waited, self._began, self._ended = 0, 0.0, 0.0, 0.0

    @property
    def epoch(self) -> int:
        """That of the pass that is running, or else of the next."""
        return self._schedule.epoch if self._passes else self._schedule.next_epoch()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_passes": 0}

    def __copy__(self) -> Self:
        """It has a position of its own."""
        result = object.__new__(type(self))
        own = {"_schedule": copy.copy(self._schedule), "skipped": self.skipped.copy()}
        vars(result).update(self.__getstate__() | own)
        return result

    @property
    def seed(self) -> int:
        """The one that was given, drawn, or loaded with a state."""
        return self._schedule.seed

    @property
    def batch_size(self) -> int:
        """The rows of a batch, on each rank."""
        return self._schedule.batch_size

    def __len__(self) -> int:
        """The steps of a whole epoch."""
        return self._schedule.steps()

    def __bool__(self) -> bool:
        return True

    def set_epoch(self, epoch: int) -> None:
        """Go to the start of an epoch. A loaded state keeps its place if it is in that epoch."""
        self._schedule.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """What the consumer has received, as JSON values that Julia's loader accepts too."""
        unused = self._batches and self._before < self._schedule.place[0] and holds_a_batch()
        return self._schedule.state_dict(self._before if unused else None)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on after the last batch received. The number of ranks may differ."""
        self._schedule.load_state_dict(state)

    def stats(self) -> dict[str, float]:
        """For the latest pass: `batches`, its `seconds`, and those spent `waiting` for data."""
        seconds = self._ended - self._began
        return {"batches": self._batches, "seconds": seconds, "waiting": self._waited}

    def __iter__(self) -> Iterator[Any]:
        return self._pass() if self._follow_lightning() else iter(())

    def _pass(self, skipped_steps: int = 0) -> Generator[Any, None, None]:
        batches = self._batches_from(skipped_steps)
        return self._announced(batches) if self._is_prepared else batches

    def _batches_from(self, skipped_steps: int) -> Generator[Any, None, None]:
        schedule = self._schedule
        self.skipped, self._batches, self._waited = [], 0, 0.0
        self._began = self._ended = asked = perf_counter()
        steps, place = self._steps(schedule.begin()), schedule.place
        for step in islice(steps, skipped_steps):
            place[0] = step[3]
        results, end = self._run(steps), int(place[0])
        if self._mover is not None:
            results = lookahead.on_device(results, self._mover)
        with closing(results), self._running():
            for result in self._noting_last(results, place) if self._is_prepared else results:
                self._before = end
                batch, end, skipped, self.repeats = result
                if skipped:
                    self._note(skipped)
                place[0] = end
                if batch is not EMPTY:
                    self._ended = now = perf_counter()
                    self._waited += now - asked
                    self._batches += 1
                    yield batch
                    asked = perf_counter()
        self._ended = perf_counter()
        self._waited += self._ended - asked
        schedule.finish(place)

    @contextmanager
    def _running(self) -> Iterator[None]:
        self._passes += 1
        try:
            yield
        finally:
            self._passes -= 1

    def _noting_last(self, results: Iterator[Result], place: Any) -> Iterator[Result]:
        for result, is_last in lookahead.with_last(results):
            self.end_of_dataloader, rows = is_last, result[1] - int(place[0])
            self.remainder = rows if rows % self._schedule.world_size else 0
            yield result

    def _steps(self, planned: Iterator[Steps]) -> Iterator[Step]:
        size, ranks = self._schedule.batch_size, self._schedule.world_size
        for view, rows, ends, number, draws, repeats in planned:
            if (self._threads or self._workers) and view.format.native:
                # Once, not in every worker. And a stream's blocks must decide their form in order.
                _ = view.outputs
            for start, end in zip(range(0, len(rows), size), ends, strict=True):
                where: Any = view
                some = rows[start : start + size]
                if self._workers and isinstance(self.dataset, Dataset):
                    where = None
                elif self._workers:
                    where, some = view.excerpt(some), np.arange(len(some))
                own_draws = draws and draws.of(slice(start, start + size))
                yield where, some, number, end, own_draws, repeats and repeats * (end == ends[-1])
                number += ranks

    def _run(self, steps: Iterator[Step]) -> Any:
        schedule = self._schedule
        pins = self._pin or (self._mover is not None and self._mover.overlaps)
        remote_stream = self._workers and isinstance(self.dataset, IterableDataset)
        job = Job(
            _without_rows(self.dataset) if remote_stream else self.dataset,
            *self._transforms,
            key=schedule.transform_key(),
            skips=self._budget is not None,
            keeps_empty=schedule.world_size > 1,
            pins=pins and not self._workers,
        )
        if self._threads:
            return on_threads(job, steps, self._threads, self._ahead)
        if not self._workers:
            return (job(step) for step in steps)
        return parallel.on_processes(
            job, steps, self._workers, self._ahead, self._context, pins, schedule.worker_seed()
        )

    def _note(self, errors: list[RowError]) -> None:
        if not self.skipped:
            warnings.warn(
                f"skipping bad rows (see loader.skipped); the first: {errors[0]}", stacklevel=3
            )
        self.skipped += errors
        if len(self.skipped) > (self._budget or 0):
            last = errors[-1]
            message = f"more than max_skipped={self._budget} bad rows in one pass; the last: {last}"
            raise RowError(message, last.column, last.row, last.file)


def _without_rows(stream: IterableDataset) -> Dataset:
    """Workers are sent a stream's rows, so they need its transforms but not its pipeline."""
    empty = Dataset({}).with_format("numpy" if stream._reads_as_julia() else None)
    empty._options = stream._options
    return empty
