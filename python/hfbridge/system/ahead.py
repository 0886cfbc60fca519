"""Computing results ahead of a consumer, and handing them over in order."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import closing
from typing import Generic, TypeVar

from . import abandoning

T = TypeVar("T")
R = TypeVar("R")


Ahead = int | Callable[[], int]  # a function, if it changes on the way

_ITEMS, _ALL_ITEMS, _ALL_BYTES = 3, 12, 1 << 27  # that one reader holds ahead, and that all do


def results(futures: Iterator[Future[R]], ahead: Ahead) -> Generator[R, None, None]:
    """The result of each future, while up to `ahead` later ones run.

    Taking a future from the iterator starts it. If that fails, the earlier results come first.
    """
    pending: deque[Future[R]] = deque()
    while True:
        try:
            while len(pending) <= (ahead() if callable(ahead) else ahead):
                if (future := next(futures, None)) is None:
                    break
                pending.append(future)
                if callable(ahead) and len(pending) == 1:  # its result may allow more
                    _ended(future)
        except Exception:
            yield from (_ended(future).result() for future in pending)
            raise
        if not pending:
            return
        yield _ended(pending.popleft()).result()


def _ended(future: Future[R]) -> Future[R]:
    """One long wait would miss a Ctrl-C that the system has delivered to another thread."""
    while not future.done():
        wait([future], 0.1)
    return future


def on_threads(
    job: Callable[[T], R], items: Iterable[T], threads: int, ahead: Ahead, joins: bool = False
) -> Generator[R, None, None]:
    """Closing it abandons the jobs that still run. With `joins`, it waits for them to end.

    Otherwise it must not: the garbage collector may be the one to close it, and swallows a Ctrl-C.
    """
    pool = abandoning.Pool(threads, "hfbridge-loader")
    try:
        yield from results((pool.submit(job, item) for item in items), ahead)
    finally:
        pool.shutdown(joins, cancel_futures=True)
        # A generator may have a thread of its own. At exit, this module's names may be gone.
        if close := getattr(items, "close", None):
            close()


def in_background(items: Iterator[T], ahead: Ahead) -> Iterator[T]:
    """The items, none of which is None, made on a thread of their own."""
    with closing(on_threads(lambda _: next(items, None), itertools.count(), 1, ahead)) as made:
        while (item := next(made)) is not None:
            yield item


class ReadAhead(Generic[R]):
    """Readers that share a budget: the more there are, and the larger their results, the fewer
    each holds ahead."""

    def __init__(self, nbytes: Callable[[R], int]) -> None:
        self._nbytes, self._sizes = nbytes, dict[object, int]()  # of each reader's latest result

    def each(self, load: Callable[[T], R], items: Iterator[T]) -> Iterator[R]:
        """`map(load, items)`. The items, too, are made on another thread."""
        reader, sizes = object(), self._sizes

        def measured(item: T) -> R:
            result = load(item)
            sizes[reader] = self._nbytes(result) + 1
            return result

        def ahead() -> int:
            if reader not in sizes:
                return 0
            each = list(sizes.values())
            return min(_ITEMS, _ALL_ITEMS // len(each) or 1, _ALL_BYTES // sum(each))

        try:
            found = in_background(items, lambda: min(ahead(), 1) * (len(sizes) <= _ALL_ITEMS))
            yield from on_threads(measured, found, _ITEMS, ahead)
        finally:
            sizes.pop(reader, None)
