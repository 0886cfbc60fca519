"""Progress bars for long reads: on a terminal only, and only once the wait is noticeable."""

import contextlib
import multiprocessing
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from datasets.utils import are_progress_bars_disabled, tqdm

from .terminal import one_line

DELAY = 1.0  # seconds of work before a bar appears
_LARGEST_BATCH = 512  # a bar for each slow batch would flicker through a training run
_PIECE_SECONDS = 0.05
_counting = False
T = TypeVar("T")


def _shown(total: int) -> bool:
    return (
        total > _LARGEST_BATCH
        and not _counting  # the outer bar covers this work
        and threading.current_thread() is threading.main_thread()
        and multiprocessing.parent_process() is None
        and not are_progress_bars_disabled()
        and getattr(sys.stderr, "isatty", bool)()
    )


@contextlib.contextmanager
def counting(total: int, label: str) -> Iterator[Callable[[int], object]]:
    """Gives a function to call with each amount of work done."""
    global _counting
    if not _shown(total):
        yield lambda amount: None
        return
    _counting = True
    try:
        with tqdm(total=total, desc=one_line(label), unit="", delay=DELAY, leave=False) as bar:
            yield bar.update
    finally:
        _counting = False


def in_pieces(total: int, label: str, work: Callable[[int, int], T]) -> list[T]:
    """`work(start, stop)` over `range(total)`: in one call, unless there is a bar to move."""
    if not _shown(total):
        return [work(0, total)]
    results, start, size = [], 0, 16
    with counting(total, label) as advance:
        while start < total:
            stop, began = min(start + size, total), time.monotonic()
            results.append(work(start, stop))
            advance(stop - start)
            start, size = stop, size * 2 if time.monotonic() - began < _PIECE_SECONDS else size
    return results
