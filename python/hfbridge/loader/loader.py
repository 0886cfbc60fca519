"""The Python loader."""

import copy
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from time import perf_counter
from typing import Any, Self

import numpy as np

from ..api.dataset import Dataset
from ..api.stream import IterableDataset
from ..api.wrapper import wrap, wrap_as_is
from ..errors import RowError
from ..pickling import Fields, Pickled
from ..pytorch.runtime import running_ranks
from ..streams.running import Parallelism
from ..support.checks import check_int
from . import frameworks, skipping
from .epochs import Epochs, Pass
from .frameworks.accelerate import announced, noting_last
from .frameworks.conventions import Conventions
from .job import EMPTY, without_repeats
from .options import NO_BATCH_SIZE, Batching, Running, Sampling, Sharing, Transforms, skip_limit
from .reading import Reading


@dataclass
class Timing(Pickled, kind="timing"):
    batches: int = 0
    seconds: float = 0.0
    waiting: float = 0.0
    copying: float = 0.0  # the part of `waiting` after a batch was read

    def add_copying(self, seconds: float) -> None:
        self.copying += seconds


class Loader(Conventions, Pickled, kind="loader"):
    """Batches of a dataset or stream, in an order that the seed alone fixes.

    A finished pass moves the loader to the next epoch.

    Args:
        dataset: A dataset or a stream, ours or that of `datasets`.
        batch_size: The rows of a batch on each rank; 1 by default. With a budget, an upper limit.
        shuffle: Whether each epoch has a new order.
        seed: Fixes the order and all draws; from 0 to 2**63 - 1.
        drop_last: Leave out a last step that is not full.
        rank: This process's. By default it is taken from `torch.distributed`, if that is running.
        world_size: The number of ranks, likewise.
        weights: Draw rows by these, with replacement: one for each row, or a column's name.
        balance: A `ClassLabel` column whose classes are drawn equally often.
        num_samples: The draws in an epoch, with `weights` or `balance`; one a row by default.
        group_by_length: A column by whose lengths rows are put together.
        buffer_size: The rows of a stream that are shuffled or grouped together.
        transform: `f(batch)`, after the dataset's own transforms and `collate_fn`.
        random_transform: `f(batch, rng)`, after `transform`.
        num_threads: Threads that read and transform ahead.
        num_workers: Processes that do so instead. They need torch.
        prefetch: The batches in flight; 2 for each thread or worker by default. It is rounded up to
            a multiple of `num_workers`.
        multiprocessing_context: How workers start, such as "spawn".
        pin_memory: Put tensors in page-locked memory, if CUDA is available.
        on_error: "skip" leaves out the rows that cannot be read.
        max_skipped: The most rows that one rank may skip in one pass.
        device: A torch device that batches arrive on.
        split_by: "shard" lets each rank fetch only its share of a stream.
        steps_per_epoch: The length of an epoch of a mixture, or of a stream by shard whose rows
            cannot be counted.
        memory_format: The layout of images on the device, such as `torch.channels_last`.
        device_transform: `f(batch)`, after the copy to the device.
        partitions: With "shard", fixed shares that any number of ranks can divide.
        collate_fn: `f(rows)` makes the batch, as in torch.
        batch_budget: The most that rows times the longest of them may be, by `group_by_length`.
        bucket_by: A column that has one value in each batch, or images of one size.
        batch_sampler: The rows of each batch, as in torch.

    >>> loader = Loader(Dataset({"x": range(5)}), batch_size=2, shuffle=True, seed=0)
    >>> [batch["x"].tolist() for batch in loader]
    [[1, 0], [4, 2], [3]]
    """

    dataset: Any = None
    repeats = 0  # rows at the end of the latest batch that only fill up the epoch's last step
    _before = 0  # the place before that batch

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = NO_BATCH_SIZE,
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
        memory_format: Any = None,
        device_transform: Callable[[Any], Any] | None = None,
        partitions: int | None = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        batch_budget: float | None = None,
        bucket_by: str | None = None,
        batch_sampler: Iterable[Iterable[int]] | None = None,
    ) -> None:
        # A collator gets the rows that torch would give it, which are plain without a format.
        self.dataset = wrap(dataset) if collate_fn is None else wrap_as_is(dataset)
        if not isinstance(self.dataset, Dataset | IterableDataset):
            hint = "; pick one of its splits" if isinstance(dataset, dict) else ""
            raise TypeError(
                f"Loader takes a dataset or a stream, not {type(dataset).__name__}{hint}"
            )
        self._finds_ranks = rank is None and world_size is None
        if self._finds_ranks:
            rank, world_size = running_ranks()
        is_open = batch_size is None and (batch_budget is not None or batch_sampler is not None)
        size: Any = NO_BATCH_SIZE if is_open else batch_size
        self._epochs = Epochs(
            self.dataset,
            seed,
            Batching(size, shuffle, drop_last, buffer_size),
            Sampling(
                weights,
                balance,
                num_samples,
                group_by_length,
                batch_budget,
                bucket_by,
                batch_sampler,
            ),
            Sharing(rank, world_size, split_by, steps_per_epoch, partitions),
        )
        self._running = Running(
            num_threads, num_workers, multiprocessing_context, prefetch, pin_memory
        )
        self._skip_limit = skip_limit(on_error, max_skipped)
        self._transforms = Transforms(transform, random_transform, collate_fn)
        options = self.dataset._options
        if num_threads and (options.julia or options.jltransform):
            raise ValueError("Julia cannot run on Python's threads; use num_workers instead")
        if device is not None:
            from ..pytorch.devices import Mover

            if options.julia:
                raise ValueError("device takes batches of numpy or torch, not the julia format")
            self._mover = Mover(
                device, arrays_too=True, memory_format=memory_format, transform=device_transform
            )
            if memory_format and self._reading().is_ours and self.dataset._format().type != "torch":
                raise ValueError(
                    'memory_format is for (N, C, H, W) images; use with_format("torch")'
                )
        elif memory_format is not None or device_transform is not None:
            raise ValueError("memory_format and device_transform need a device")
        self.skipped: list[RowError] = []  # in the latest pass, by this rank
        self._timing = Timing()
        frameworks.adapt_all()

    def _fields(self) -> Fields:
        return {name: value for name, value in vars(self).items() if name != "_driver"}

    def _restore(self, fields: Fields) -> None:
        vars(self).update(fields)
        frameworks.adapt_all()

    def __copy__(self) -> Self:
        """It has a position of its own."""
        result = self._blank()
        own = {name: copy.copy(vars(self)[name]) for name in ("_epochs", "_timing", "skipped")}
        result.__setstate__(self.__getstate__() | own)
        return result

    @property
    def epoch(self) -> int:
        """That of the pass that is running, or else of the next."""
        return self._epochs.running_epoch

    @property
    def seed(self) -> int:
        """The one that was given, drawn, or loaded with a state."""
        return self._epochs.schedule.seed

    @property
    def batch_size(self) -> int | None:
        """The most rows of a batch, on each rank. None if a budget or a sampler alone says that."""
        return self._epochs.schedule.batch_size

    def __len__(self) -> int:
        """The steps of a whole epoch."""
        return self._length()

    def __bool__(self) -> bool:
        return True

    def set_epoch(self, epoch: int) -> None:
        """Go to the start of an epoch. A loaded state keeps its place if it is in that epoch."""
        self._epochs.set_epoch(check_int("epoch", epoch, 0) + self._epochs_skipped)

    def state_dict(self) -> dict[str, Any]:
        """What the consumer has received, as JSON values that Julia's loader accepts too."""
        self._find_ranks()
        unused = self._timing.batches and self._driver.keeps_a_batch
        return self._epochs.state_dict(self._before if unused else None)

    def load_state_dict(self, state: dict[str, Any] | list[dict[str, Any]]) -> None:
        """Go on after the last batch received. The number of ranks may differ.

        Where each rank saves a state of its own, as with `partitions`, pass the list of them all.
        """
        self._find_ranks()
        self._epochs.load_state_dict(state)
        self._epochs_skipped = 0

    def stats(self) -> dict[str, Any]:
        """For the latest pass: `batches`, its `seconds`, and those spent `waiting` for data.

        With a device, those are split into waiting for `reading` and for `copying`. Once a mixture
        is read, it adds `sources`: the `rows` and the finished `cycles` of each since the run
        began. If it is read in partitions, those are of this rank's.
        """
        stats = asdict(self._timing) | self._epochs.schedule.stats()
        copying = stats.pop("copying")
        parts = {"reading": max(stats["waiting"] - copying, 0), "copying": copying}
        return stats if self._mover is None else stats | parts

    def __iter__(self) -> Iterator[Any]:
        return self._driver.pass_of(self)

    def _pass(self, skipped_steps: int = 0) -> Generator[object, None, None]:
        batches = self._batches_from(skipped_steps)
        return announced(self, batches) if self._is_prepared else batches

    def _batches_from(self, skipped_steps: int) -> Generator[object, None, None]:
        self._find_ranks()
        epochs, running, driver = self._epochs, self._running, self._driver
        reading = self._reading()
        self._has_resumed = False
        self.skipped, self._timing = skipped, timing = list[RowError](), Timing()
        began = asked = perf_counter()
        begin = partial(
            epochs.begin, Parallelism(running.threads, running.workers, running.context)
        )
        if skipped_steps:
            current, requests, ended = skipping.begin(
                epochs, begin, reading.requests, skipped_steps
            )
            self._epochs_skipped += ended
        else:
            requests = reading.requests(current := begin())
        place = current.place.data  # quicker than the array
        requests = requests if driver.wants_repeats else without_repeats(requests)
        results, end = reading.results(current, requests, timing.add_copying), place[0]
        try:
            for result in noting_last(self, results, current) if self._is_prepared else results:
                if not place[1]:
                    epochs.follow(current)
                self.skipped, self._timing, self._before = skipped, timing, end
                batch, end, errors, self.repeats = result
                if errors:
                    self._skip(current, errors)
                place[0] = end
                if batch is not EMPTY:
                    timing.seconds = (now := perf_counter()) - began
                    timing.waiting += now - asked
                    timing.batches += 1
                    yield batch
                    asked = perf_counter()
        finally:
            results.close()
            epochs.leave(current)
        timing.seconds = (now := perf_counter()) - began
        timing.waiting += now - asked
        epochs.finish(current)

    def _reading(self) -> Reading:
        skips = self._skip_limit is not None
        return Reading(self.dataset, self._running, self._transforms, self._mover, skips)

    def _skip(self, current: Pass, errors: list[RowError]) -> None:
        self.skipped += errors
        warning, error = current.skip(list(map(str, errors)), self._skip_limit or 0)
        if warning:
            warnings.warn(warning, stacklevel=3)
        if error:
            raise RowError(error, errors[-1].column, errors[-1].row, errors[-1].file)
