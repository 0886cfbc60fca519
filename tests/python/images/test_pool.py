import threading

import pytest

from hfbridge.media import pool


@pytest.mark.parametrize("threads", [1, 3])
def test_callers_share_one_pool(threads, monkeypatch):
    monkeypatch.setenv("HFBRIDGE_THREADS", str(threads))
    pieces, used, together = [], set(), threading.Barrier(threads, timeout=30)

    def work(start, stop):
        together.wait()
        pieces.append((start, stop))
        used.add(threading.get_ident())

    for _ in range(2):
        pool.run(work, 11, 2)
    assert sorted(pieces) == sorted([(n, min(n + 2, 11)) for n in range(0, 11, 2)] * 2)
    assert len(used) == threads


def test_a_number_of_threads_that_is_none(monkeypatch):
    monkeypatch.setenv("HFBRIDGE_THREADS", "0")
    with pytest.raises(ValueError, match="HFBRIDGE_THREADS='0'"):
        pool.size()
