"""Waits that end when nobody wants their result any more, as after `break` or Ctrl-C.

A thread cannot be interrupted. So a job that works ahead of a consumer waits only through the
functions here, which raise `Abandoned` once the consumer has left, or the program is ending.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import ContextVar
from typing import Any, TypeVar

from .forks import register_at_fork

R = TypeVar("R")

_LOOK_SECONDS = 0.05
# One event for the consumer of the running job, one for that consumer's own, and so on.
_consumers = ContextVar[tuple[threading.Event, ...]]("consumers", default=())
_ending = threading.Event()
# `atexit` would run only after Python has waited for the threads of every pool.
threading._register_atexit(_ending.set)  # type: ignore[attr-defined]
register_at_fork(after_in_child=lambda: _consumers.set(()))


class Abandoned(BaseException):
    """It is no `Exception`, so that nothing takes it for a bad row or tries again."""


def until(left: threading.Event, job: Callable[..., R]) -> Callable[..., R]:
    """A job for another thread. It is abandoned when `left` is set, or with the caller's own."""
    consumers = (*_consumers.get(), left)

    def run(*args: object, **kwargs: object) -> R:
        before = _consumers.set(consumers)
        try:
            return job(*args, **kwargs)
        finally:
            _consumers.reset(before)

    return run


class Pool(ThreadPoolExecutor):
    """Shutting it down abandons its jobs."""

    def __init__(self, threads: int, name: str) -> None:
        super().__init__(threads, name)
        self._left = threading.Event()

    def submit(self, job: Callable[..., R], /, *args: Any, **kwargs: Any) -> Future[R]:
        return super().submit(until(self._left, job), *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._left.set()
        super().shutdown(wait, cancel_futures=cancel_futures)


def works_ahead() -> bool:
    return bool(_consumers.get())


def check() -> None:
    if works_ahead() and any(left.is_set() for left in (_ending, *_consumers.get())):
        raise Abandoned


def pause(seconds: float) -> None:
    end = time.monotonic() + seconds
    while (rest := end - time.monotonic()) > 0:
        check()
        time.sleep(min(rest, _LOOK_SECONDS))


def result(future: Future[R]) -> R:
    while not future.done():
        check()
        wait([future], _LOOK_SECONDS)
    return future.result()


def start(call: Callable[[], R]) -> Future[R]:
    """Run it on a thread that nobody waits for, not even at exit."""
    future, job = Future[R](), until(threading.Event(), call)

    def run() -> None:
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="hfbridge-request", daemon=True).start()
    return future


def blocking(call: Callable[[], R]) -> R:
    """Make a call that may hang, as on a socket."""
    check()
    return result(start(call)) if works_ahead() else call()
