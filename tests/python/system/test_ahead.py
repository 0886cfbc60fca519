"""Waiting for results that are computed ahead."""

import signal
import threading
import time

import pytest

from hfbridge.system.ahead import on_threads


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="it signals one thread")
def test_a_ctrl_c_that_another_thread_receives_ends_the_wait():
    left, outcomes = threading.Event(), []

    def job(_):
        time.sleep(0.2)  # until the consumer waits
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        outcomes.append(left.wait(10))

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        list(on_threads(job, [0], 1, 1))
    signal.signal(signal.SIGINT, handler)
    assert not outcomes
    left.set()
