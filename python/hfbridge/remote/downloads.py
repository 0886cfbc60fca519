"""The files of a column that are at URLs: many at a time, ahead of their reader, and once each."""

import os
import threading
from collections.abc import Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import cache
from itertools import islice

from ..system import abandoning
from ..system.forks import register_at_fork
from .files import read_file
from .retries import is_fault

_THREADS = 32
_AHEAD = 64  # files that are fetched before they are asked for
_KEPT = 1024  # of those whose header has been read, and that will be read whole


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_THREADS, thread_name_prefix="hfbridge-download")


register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


class Downloads:
    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._expected: dict[str, None] = {}
        self._started: dict[str, Future[bytes]] = {}
        self._lock, self._process = threading.Lock(), os.getpid()
        self._unwanted = threading.Event()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Downloads, ()

    def expect(self, paths: Iterable[str]) -> None:
        """They are read next, in this order. None is fetched until the first is asked for."""
        self._expected = dict.fromkeys(paths)

    def start(self, paths: list[str]) -> None:
        """They are about to be read."""
        if self._process != os.getpid():
            self._reset()
        with self._lock:
            for path in paths:
                self._begin(path)
            room = _AHEAD + len(paths) - len(self._started)
            for path in list(islice(self._expected, max(room, 0))):
                self._begin(path)

    def _begin(self, path: str) -> None:
        self._expected.pop(path, None)
        if path not in self._started:
            self._started[path] = _pool().submit(abandoning.until(self._unwanted, read_file), path)

    def read(self, path: str, keep: bool = False) -> bytes:
        keep = keep and len(self._started) <= _KEPT
        started = self._started.get(path) if keep else self._started.pop(path, None)
        if started is None:
            return read_file(path)
        try:
            return abandoning.result(started)
        except (abandoning.Abandoned, CancelledError):
            abandoning.check()
            self._started.pop(path, None)
            return read_file(path)  # the pass that began it has ended, but ours goes on
        except BaseException as error:
            # After a fault or Ctrl-C the others would keep trying, and fail a later read.
            if is_fault(error) or not isinstance(error, Exception):
                self._stop()
            raise

    def _stop(self) -> None:
        unwanted, self._unwanted = self._unwanted, threading.Event()
        stopped, self._started = self._started, {}
        unwanted.set()
        for started in list(stopped.values()):
            started.cancel()

    def __del__(self) -> None:
        if self._process == os.getpid():
            self._stop()
