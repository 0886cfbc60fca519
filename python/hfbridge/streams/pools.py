"""The threads or processes on which a loader runs a stream's `map`."""

import multiprocessing
import os
import random
import signal
import sys
import threading
import time
import warnings
from collections.abc import Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any, NamedTuple

import dill
import numpy as np
import pyarrow as pa

from ..order.keys import derive_key
from ..remote import hub
from ..upstream.stages import Rows
from .mapping import Work


class Parallelism(NamedTuple):
    threads: int = 0
    workers: int = 0
    context: Any = None  # how workers start
    seed: int = 0  # for their global generators


class MapPool:
    def __init__(self, how: Parallelism, known: Sequence[Any]) -> None:
        self.ahead = 2 * max(how.threads, how.workers)
        self._known, self._seed, self._tasks = known, how.seed, 0
        processes = _processes(how, known) if how.workers else None
        self._is_remote = processes is not None
        self._executor = processes or ThreadPoolExecutor(max(how.threads, 1), "hfbridge-map")

    def submit(self, work: Work, rows: Rows, index: int) -> Future[Rows]:
        if not self._is_remote:
            return self._executor.submit(work.run, self._known, rows, index)
        self._tasks += 1
        return self._executor.submit(
            _in_worker, work, _Sent(rows), index, derive_key(self._seed, self._tasks)
        )

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)


def _processes(how: Parallelism, known: Any) -> Executor | None:
    context = how.context
    context = context if hasattr(context, "Process") else multiprocessing.get_context(context)
    if context.get_start_method() != "fork":
        try:
            known = dill.dumps(known, recurse=True)  # as `datasets` sends callbacks, lambdas too
        except Exception as error:
            warnings.warn(
                f"the stream's map runs on a thread, as it does not pickle: {error}", stacklevel=2
            )
            return None
    executor = ProcessPoolExecutor(how.workers, context, _start_worker, (known, hub.tokens))
    executor.submit(int).result()  # it forks now, before any thread is fetching
    return executor


class _Sent(NamedTuple):
    """A slice of a table would pickle with all the rows that it was cut from."""

    rows: Rows

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(self.rows, list):
            return list, (self.rows,)
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), self.rows.schema) as writer:
            writer.write_table(self.rows)
        return _read_table, (sink.getvalue(),)


def _read_table(data: pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()


_known: list[Any] = []


def _start_worker(known: Any, tokens: hub.Tokens) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the consumer, which stops us
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _known[:] = dill.loads(known) if isinstance(known, bytes) else known
    hub.tokens.update(tokens)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # its pool does not survive a fork


def _exit_with_parent() -> None:
    """A consumer that is killed cannot stop its workers."""
    # The id does not change on Windows, and after a fork a sibling may keep the parent's pipe open.
    parent, its_id = multiprocessing.parent_process(), os.getppid()
    while parent and parent.is_alive() and os.getppid() == its_id:
        time.sleep(1)
    os._exit(1)


def _in_worker(work: Work, rows: Rows, index: int, seed: int) -> Rows:
    random.seed(seed)
    np.random.seed(seed % (1 << 32))
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
    return work.run(_known, rows, index)
