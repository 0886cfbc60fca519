"""The arguments of `Loader`, in groups that check themselves. Julia's loader uses them too."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..pickling import Pickled
from ..support.checks import check_int


class _Unset(int):
    """A batch size of 1, unless something else says how large a batch is."""


NO_BATCH_SIZE = _Unset(1)


@dataclass(frozen=True)
class Batching(Pickled, kind="batching"):
    """How rows are put in order and cut into batches."""

    batch_size: int  # on each rank
    shuffle: bool
    drop_last: bool
    buffer_size: int
    has_size: bool = True  # whether the user has given `batch_size`

    def __post_init__(self) -> None:
        vars(self).update(
            has_size=self.has_size and not isinstance(self.batch_size, _Unset),
            batch_size=int(check_int("batch size", self.batch_size, 1)),
            shuffle=bool(self.shuffle),
            drop_last=bool(self.drop_last),
            buffer_size=check_int("buffer_size", self.buffer_size, 1),
        )


class Sampling(NamedTuple):
    """Which rows of a dataset an epoch has, and which of them share a batch."""

    weights: ArrayLike | str | None
    balance: str | None
    num_samples: int | None
    group_by_length: str | None
    batch_budget: float | None = None
    bucket_by: str | None = None
    batch_sampler: Iterable[Iterable[int]] | None = None


class Sharing(NamedTuple):
    """How ranks share the rows."""

    rank: int | None
    world_size: int | None
    split_by: str
    steps_per_epoch: int | None
    partitions: int | None = None


@dataclass(frozen=True)
class Running(Pickled, kind="running"):
    """Where batches are read, and how many of them ahead."""

    threads: int
    workers: int
    context: Any  # how workers start
    prefetch: int | None
    pin_memory: bool

    def __post_init__(self) -> None:
        check_int("num_threads", self.threads, 0)
        check_int("num_workers", self.workers, 0)
        if self.threads and self.workers:
            raise ValueError("pass num_threads or num_workers, not both")
        check_int("prefetch", self.ahead, 1)

    @property
    def ahead(self) -> int:
        return 2 * max(self.threads, self.workers, 1) if self.prefetch is None else self.prefetch


@dataclass(frozen=True)
class Transforms(Pickled, kind="loader transforms"):
    transform: Callable[[Any], object] | None
    random_transform: Callable[[Any, np.random.Generator], object] | None
    collate_fn: Callable[[list[Any]], object] | None = None

    def __post_init__(self) -> None:
        for name, f in vars(self).items():
            if f is not None and not callable(f):
                raise TypeError(f"{name} must be callable, not {type(f).__name__}")


def skip_limit(on_error: str, max_skipped: int) -> int | None:
    """How many bad rows a pass may skip. None if it is to raise at the first."""
    if on_error not in ("raise", "skip"):
        raise ValueError(f"on_error={on_error!r} must be 'raise' or 'skip'")
    return check_int("max_skipped", max_skipped, 0) if on_error == "skip" else None
