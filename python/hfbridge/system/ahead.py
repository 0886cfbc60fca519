"""Working ahead of a consumer, in order. A failure is raised in its own turn."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


class UpToFailure:
    """The items up to a failure to make one."""

    def __init__(self, items: Iterable[Any]) -> None:
        self._items = items
        self._failure: Exception | None = None

    def __iter__(self) -> Iterator[Any]:
        try:
            yield from self._items
        except Exception as error:
            self._failure = error

    def raise_failure(self) -> None:
        if self._failure is not None:
            raise self._failure


def results(futures: Iterable[Future[Any]], ahead: int) -> Generator[Any, None, None]:
    """`futures` starts each as it is asked for, and is asked for `ahead` more than are used."""
    pending: deque[Future[Any]] = deque()
    started = UpToFailure(futures)
    try:
        for future in started:
            pending.append(future)
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
    started.raise_failure()


def on_threads(
    job: Callable[[Any], Any], items: Iterable[Any], threads: int, ahead: int
) -> Generator[Any, None, None]:
    pool = ThreadPoolExecutor(threads, thread_name_prefix="hfbridge-loader")
    try:
        yield from results((pool.submit(job, item) for item in items), ahead)
    finally:
        pool.shutdown(cancel_futures=True)
        if isinstance(items, Generator):  # it may have a thread of its own
            items.close()


def in_background(items: Iterator[Any], ahead: int) -> Iterator[Any]:
    """The items, none of which is None, made on a thread of their own."""
    made = on_threads(lambda _: next(items, None), itertools.count(), 1, ahead)
    try:
        while (item := next(made)) is not None:
            yield item
    finally:
        made.close()
