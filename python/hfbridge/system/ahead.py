"""Computing results ahead of a consumer, and handing them over in order."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing
from typing import TypeVar

from . import abandoning

T = TypeVar("T")
R = TypeVar("R")


def results(futures: Iterator[Future[R]], ahead: int) -> Generator[R, None, None]:
    """The result of each future, while up to `ahead` later ones run.

    Taking a future from the iterator starts it. If that fails, the earlier results come first.
    """
    pending: deque[Future[R]] = deque()
    while True:
        try:
            pending.extend(itertools.islice(futures, ahead + 1 - len(pending)))
        except Exception:
            yield from (future.result() for future in pending)
            raise
        if not pending:
            return
        yield pending.popleft().result()


def on_threads(
    job: Callable[[T], R], items: Iterable[T], threads: int, ahead: int, joins: bool = False
) -> Generator[R, None, None]:
    """Closing it abandons the jobs that still run. With `joins`, it waits for them to end.

    Otherwise it must not: the garbage collector may be the one to close it, and swallows a Ctrl-C.
    """
    pool = abandoning.Pool(threads, "hfbridge-loader")
    try:
        yield from results((pool.submit(job, item) for item in items), ahead)
    finally:
        pool.shutdown(joins, cancel_futures=True)
        if isinstance(items, Generator):  # it may have a thread of its own
            items.close()


def in_background(items: Iterator[T], ahead: int) -> Iterator[T]:
    """The items, none of which is None, made on a thread of their own."""
    with closing(on_threads(lambda _: next(items, None), itertools.count(), 1, ahead)) as made:
        while (item := next(made)) is not None:
            yield item
