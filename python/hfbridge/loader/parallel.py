"""Making a loader's batches in worker processes, which behave like those of a `DataLoader`."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from typing import TypeVar

from ..system.ahead import results
from ..system.workers import Workers

T = TypeVar("T")
R = TypeVar("R", bound=tuple[object, ...])  # its first item is the batch


def on_processes(
    job: Callable[[T], R],
    steps: Iterator[T],
    workers: int,
    ahead: int,
    context: object,
    pin: bool,
    seed: int,
) -> Generator[R, None, None]:
    """Each step's result, in order. `seed` is for the workers' global generators."""
    from ..pytorch.internals import pinner

    received = partial(_with_batch, pinner() if pin else lambda batch: batch)
    with closing(Workers(partial(_setup, job, workers, seed), workers, context, received)) as pool:
        yield from results(map(pool.submit, steps), ahead + -ahead % workers)


def _setup(job: Callable[[T], R], workers: int, seed: int, number: int) -> Callable[[T], R]:
    from ..pytorch import internals, transfer

    internals.become_worker(number, workers, seed, job)
    return lambda step: _with_batch(transfer.for_sending, job(step))


def _with_batch(change: Callable[[object], object], result: R) -> R:
    return tuple.__new__(type(result), (change(result[0]), *result[1:]))
