"""The pool of processes: results, errors, deaths, and stopping."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from contextlib import closing

import pytest

from hfbridge.system.workers import Workers


def calling(number):
    return lambda function, *args: function(*args)


@pytest.fixture
def pool():
    with closing(Workers(calling, 2, "fork")) as workers:
        yield workers


class OwnConstructorError(Exception):
    def __init__(self, row, why):
        super().__init__(f"row {row}: {why}")
        self.row = row


def refuse():
    raise OwnConstructorError(3, "no text")


def test_tasks_are_dealt_in_turn_and_may_be_collected_in_any_order(pool):
    futures = [pool.submit(os.getpid) for _ in range(6)]
    ids = [future.result() for future in reversed(futures)]
    assert ids == ids[:2] * 3 and len({*ids, os.getpid()}) == 3


def test_tasks_and_results_larger_than_a_pipe(pool):
    futures = [pool.submit(bytes, bytes([n]) * (1 << 22)) for n in range(6)]
    assert [future.result().count(n) for n, future in enumerate(futures)] == [1 << 22] * 6


def test_an_error_arrives_as_itself_and_the_worker_goes_on(pool):
    error = pool.submit(refuse).exception()
    assert (type(error), str(error), error.row) == (OwnConstructorError, "row 3: no text", 3)
    assert "in refuse" in error.__notes__[0]
    assert pool.submit(open, "no such file").exception().filename == "no such file"
    assert pool.submit(abs, -2).result() == 2


def test_an_error_of_the_setup_is_that_of_each_task():
    with closing(Workers(lambda number: 1 / number, 1, "fork")) as pool:
        assert [type(pool.submit().exception()) for _ in range(2)] == [ZeroDivisionError] * 2


def test_a_dead_worker_fails_all_its_tasks_and_no_others(pool):
    dying, other, later = pool.submit(os._exit, 3), pool.submit(abs, -1), pool.submit(abs, -1)
    for future in (dying, later):
        with pytest.raises(RuntimeError, match="ended, with exit status 3"):
            future.result()
    assert other.result() == 1


@pytest.mark.parametrize("stubborn", [False, True])
def test_closing_stops_a_busy_worker(stubborn):
    lock, (ours, theirs) = multiprocessing.Lock(), multiprocessing.Pipe()

    def forever():
        if stubborn:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        with lock:
            theirs.send(os.getpid())
            while True:
                time.sleep(1)

    with closing(Workers(lambda _: forever, 1, "fork")) as pool:
        pool.submit()
        worker = ours.recv()
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)
    assert lock.acquire(block=False) != stubborn  # one that is let stop releases what it holds


@pytest.mark.slow
def test_workers_end_with_a_parent_that_is_killed():
    code = """if True:
        import os, time
        from hfbridge.system.workers import Workers
        pool = Workers(lambda _: time.sleep, 2, "fork")
        pool.submit(0).result(), pool.submit(1000)
        os.kill(os.getpid(), 9)
    """
    # The output ends only when the workers, which share it, have ended too.
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=120)
    assert ended.returncode == -9
