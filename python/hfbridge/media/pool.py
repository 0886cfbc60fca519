"""The one pool of threads on which a process decodes."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import ContextVar
from functools import cache

from ..support import progress
from ..system import limits
from ..system.forks import register_at_fork

_MOST_THREADS = 16  # more wait for the one thread that plans their batches
spared_cores = ContextVar("spared_cores", default=0)  # for training, while a loader reads ahead


def size() -> int:
    if setting := os.environ.get("HFBRIDGE_THREADS"):
        if not setting.isdigit() or int(setting) < 1:
            raise ValueError(f"HFBRIDGE_THREADS={setting!r} must be a whole number, at least 1")
        return int(setting)
    # A loader's worker has siblings on the other cores already.
    if multiprocessing.current_process().daemon:
        return 1
    return min(max(limits.cores_of_rank() - spared_cores.get(), 1), _MOST_THREADS)


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix="hfbridge-decoder")


register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def run(
    work: Callable[[int, int], object], count: int, piece: int, label: str = "Decoding images"
) -> None:
    """`work(start, stop)` over `range(count)`, `piece` at a time. A lone piece runs here."""

    def spread(start: int, stop: int) -> None:
        starts = iter(range(start, stop, piece))

        def take_pieces() -> None:
            for first in starts:
                work(first, min(first + piece, stop))

        together(take_pieces, -(-(stop - start) // piece), lambda: list(starts))

    progress.in_pieces(count, label, spread)


def together(work: Callable[[], object], pieces: int, stop: Callable[[], object]) -> None:
    """`work` on each thread that can get a piece. After `stop`, none may begin another piece."""
    if (threads := size()) == 1 or pieces <= 1:
        work()
        return
    futures = [_pool(threads).submit(work) for _ in range(min(threads, pieces))]
    try:
        for future in futures:
            future.result()
    finally:
        stop()  # after an error or Ctrl-C
        wait(futures)
