"""The threads or processes on which a loader runs a stream's `map`."""

import itertools
import multiprocessing
import random
import sys
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import dill
import numpy as np
import pyarrow as pa

from ..order.keys import derive_key
from ..remote import hub
from ..system.workers import Workers, context_of
from ..upstream.stages import Rows, Stage

Task = Callable[[Sequence[Stage], Rows, int], Rows]  # given the stages, rows, their first index


class Parallelism(NamedTuple):
    threads: int = 0
    workers: int = 0
    context: object = None  # how workers start
    seed: int = 0  # for their global generators


class MapPool:
    """Workers get their copy of the `stages` once, when they start."""

    def __init__(self, how: Parallelism, stages: Sequence[Stage]) -> None:
        self.ahead, self._stages = 2 * max(how.threads, how.workers), stages
        self._seeds = (derive_key(how.seed, n) for n in itertools.count(1))
        self._threads = ThreadPoolExecutor(max(how.threads, 1), "hfbridge-map")
        self._workers = _workers(how, stages) if how.workers else None

    def submit(self, task: Task, rows: Rows, index: int) -> Future[Rows]:
        if self._workers is None:
            return self._threads.submit(task, self._stages, rows, index)
        if not isinstance(rows, list):  # a slice would pickle with the whole table that it is from
            with pa.ipc.new_stream(sink := pa.BufferOutputStream(), rows.schema) as writer:
                writer.write_table(rows)
            rows = pa.ipc.open_stream(sink.getvalue()).read_all()
        return self._workers.submit(task, rows, index, next(self._seeds))

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        if self._workers is not None:
            self._workers.close()


def _workers(how: Parallelism, stages: Sequence[Stage]) -> Workers[Rows] | None:
    forks = context_of(how.context).get_start_method() == "fork"
    try:  # by value, as `datasets` sends callbacks: a notebook's functions cannot be imported
        sent = stages if forks else dill.dumps(stages, recurse=True)
    except Exception as error:
        message = f"the stream's map runs on a thread, as it does not pickle: {error}"
        warnings.warn(message, stacklevel=2)
        return None
    return Workers(partial(_setup, sent, hub.tokens), how.workers, how.context)


def _setup(sent: Sequence[Stage] | bytes, tokens: hub.Tokens, _: int) -> Callable[..., Rows]:
    multiprocessing.current_process().daemon = False  # a `map` may start processes
    stages = dill.loads(sent) if isinstance(sent, bytes) else sent
    hub.tokens.update(tokens)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # its threads do not survive a fork

    def run(task: Task, rows: Rows, index: int, seed: int) -> Rows:
        random.seed(seed)
        np.random.seed(seed % (1 << 32))
        if torch := sys.modules.get("torch"):
            torch.default_generator.manual_seed(seed)
        return task(stages, rows, index)

    return run
