"""Keeping a stream with a lazy Julia callback on the thread that owns Julia.

`datasets` shuffles and interleaves streams by reading them on a pool of threads. Julia code on one
of those deadlocks at its first collection, while the owner waits for the pool. So while such a
callback exists, the pools of that one module run each job at once, on the caller's thread.
"""

import weakref
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

import datasets.iterable_dataset

_callbacks: weakref.WeakSet[Any] = weakref.WeakSet()


def while_alive(callback: Any) -> None:
    _callbacks.add(callback)
    futures = SimpleNamespace(ThreadPoolExecutor=_pool)
    datasets.iterable_dataset.concurrent = SimpleNamespace(futures=futures)


def _pool(*args: Any, **kwargs: Any) -> Executor:
    return _Inline() if _callbacks else ThreadPoolExecutor(*args, **kwargs)


class _Inline(Executor):
    def submit(self, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(job(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future
