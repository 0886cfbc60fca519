"""Keeping a stream with a lazy Julia callback on the thread that owns Julia.

`datasets` shuffles and interleaves streams by reading them on a pool of threads. Julia code on one
of those deadlocks at its first collection, while the owner waits for the pool. So a pool that would
run such a callback runs each job at once, on the caller's thread. Other pools are left alone.
"""

import weakref
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import TypeVar

from ..upstream.internals import replace_pools

_callbacks: set[int] = set()
T = TypeVar("T")


def while_alive(callback: object) -> None:
    """For as long as this callback exists, keep the streams that call it off other threads."""
    _callbacks.add(id(callback))
    replace_pools(_pool)
    weakref.finalize(callback, _forget, id(callback))


def _forget(callback: int) -> None:
    _callbacks.discard(callback)
    replace_pools(_pool if _callbacks else None)


def _pool(functions: list[object]) -> Executor | None:
    return _Inline() if any(id(getattr(f, "read", f)) in _callbacks for f in functions) else None


class _Inline(Executor):
    def submit(self, job: Callable[..., T], /, *args: object, **kwargs: object) -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(job(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future
