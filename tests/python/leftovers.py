"""Checking that a loader leaves no thread, process or shared memory behind."""

import contextlib
import multiprocessing
import threading
import time
from pathlib import Path


def _resources():
    segments = Path("/dev/shm").glob("torch_*")
    threads = [t for t in threading.enumerate() if "tqdm" not in type(t).__module__]
    return {*threads, *multiprocessing.active_children(), *segments}


@contextlib.contextmanager
def none_left():
    """Threads that read ahead are told to end and not waited for, so this gives them time."""
    before = _resources()
    yield
    deadline = time.monotonic() + 20
    while _resources() - before and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not _resources() - before
