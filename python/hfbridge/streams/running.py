"""Running a stream's functions for one pass: in order here, or on threads or in workers.

A function that keeps state of its own must see the rows in order, in one process. So each task
looks whether that state has changed. A worker has only changed its copy, and we run the task again
here. Threads share the function, so they take turns until a block of rows has left it unchanged.
"""

import itertools
import multiprocessing
import random
import sys
import threading
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import datasets
import dill
import numpy as np
import pyarrow as pa

from ..arrow.tables import copy_rows
from ..order.keys import derive_key
from ..remote import hub
from ..system.abandoning import Pool
from ..system.ahead import ReadAhead, results
from ..system.own_state import Watch
from ..system.workers import Workers, context_of
from ..upstream import stages
from ..upstream.corrections import corrected
from ..upstream.lazy_rows import filtered
from ..upstream.stages import Rows, Stage
from .blocks import BLOCK_ROWS, join
from .pieces import Piece, by_itself, rows_of
from .shards import in_lists
from .to_arrow import ToArrow

Group = tuple[list[Piece], int]  # pieces that run as one task, and the index of their first row
Done = tuple[Rows, bool]  # a task's rows, and whether it changed the state of a function


class Parallelism(NamedTuple):
    threads: int = 0
    workers: int = 0
    context: object = None  # how workers start
    seed: int = 0  # for their global generators


class Task(NamedTuple):
    """Passes rows through some stages. It holds their numbers, as workers have their own copies."""

    numbers: tuple[int, ...] = ()  # from the first to the last
    typed: bool = False  # this and `features` describe the rows that come in
    features: datasets.Features | None = None
    to_arrow: ToArrow | None = None
    movable: bool = False  # whether it may run on a thread or in a worker
    masks: bool = False  # it is a plain filter, which may leave a table a table


class _Stages:
    """The stages that one process runs tasks with."""

    def __init__(self, known: Sequence[Stage]) -> None:
        self.known, self.stopped = known, threading.Event()
        self._watches = [Watch(stages.callback_of(stage)) for stage in known]

    @corrected
    def run(self, task: Task, rows: Rows, index: int) -> Done:
        before = [self._watches[number].look() for number in task.numbers]
        chosen = [self.known[number] for number in task.numbers]
        if task.masks and not isinstance(rows, list) and _fits(rows, chosen[-1].features):
            kept: list[Any] = filtered(chosen[-1], rows, index, self.stopped)
            rows = copy_rows(rows, np.array(kept)) if kept and isinstance(kept[0], int) else kept
        elif chosen:
            made = stages.run_over(rows, task.typed, task.features, chosen, index)
            rows = list(itertools.takewhile(lambda _: not self.stopped.is_set(), made))
            rows = join(rows) if rows and not isinstance(rows[0], dict) else rows
        changed = before != [self._watches[number].look() for number in task.numbers]
        return task.to_arrow(rows) if task.to_arrow and len(rows) else rows, changed


class Runner:
    """`apart` says that the pass reads only a share of the stream. Close it afterwards."""

    def __init__(self, known: Sequence[Stage], how: Parallelism | None, apart: bool) -> None:
        self.fetched: Callable[..., Iterator[Piece]] = (
            ReadAhead[Piece](attrgetter("nbytes")).each if how else map
        )
        how = how or Parallelism()
        self.stateful: set[tuple[int, ...]] = set()  # the stages of such tasks
        self._stages, self._apart = _Stages(known), apart
        self._ahead = 2 * max(how.threads, how.workers)
        self._watched = Counter[tuple[int, ...]]()  # rows
        self._seeds = (derive_key(how.seed, n) for n in itertools.count(1))
        self._threads = Pool(max(how.threads, 1), "hfbridge-map")
        has_maps = any(stages.kind(stage) == "map" for stage in known)
        self._workers = _workers(how, known) if how.workers and has_maps else None

    def close(self) -> None:
        self._stages.stopped.set()
        self._threads.shutdown(cancel_futures=True)
        if self._workers is not None:
            self._workers.close()

    def results(
        self, task: Task | Callable[[Rows, int], Rows], groups: Iterator[Group]
    ) -> Iterator[tuple[Group, Rows]]:
        """Each group, with what the task makes of its rows."""
        if not isinstance(task, Task):
            yield from ((group, task(rows_of(group[0]), group[1])) for group in groups)
            return
        if task.movable and self._ahead:
            sent = deque[Group]()
            for rows in self._pooled(task, groups, sent):
                yield sent.popleft(), rows
            groups = itertools.chain(sent, groups)
        for pieces, index in groups:
            rows, changed = self._stages.run(task, rows_of(pieces), index)
            if changed:
                self._note_state(task, "")
            yield (pieces, index), rows

    def whole(self, top: Stage) -> Iterator[Rows]:
        """The rows of a stage that `datasets` runs, with all under it."""
        watch = Watch(list(map(stages.callback_of, stages.stages_under(top))))
        items, before = stages.run_whole(top), watch.look()
        for rows in items if top.iter_arrow else in_lists(items):
            if watch.look() != before:
                self._note_state(Task(), "")
            yield rows
            before = watch.look()

    def _pooled(self, task: Task, groups: Iterator[Group], sent: deque[Group]) -> Iterator[Rows]:
        """The results of the first groups: of all, unless the function turns out to keep state."""
        futures, name = self._submitted(task, groups, sent), task.numbers
        while self._workers is None and self._watched[name] < BLOCK_ROWS:
            if (future := next(futures, None)) is None:
                return
            rows, changed = future.result()
            if changed:
                self._note_state(task, "It runs in order, on one thread.")
            yield rows
        for rows, changed in results(futures, self._ahead):
            if changed and self._workers is not None:
                return self._note_state(task, "It runs in order, and not in the workers.")
            if changed:
                self._note_state(task, "It has seen some rows out of order; use num_workers.")
            yield rows

    def _submitted(
        self, task: Task, groups: Iterator[Group], sent: deque[Group]
    ) -> Iterator[Future[Done]]:
        while task.numbers not in self.stateful and (group := next(groups, None)):
            sent.append(group)
            rows, index = rows_of(group[0]), group[1]
            self._watched[task.numbers] += len(rows)
            if self._workers is None:
                yield self._threads.submit(self._stages.run, task, rows, index)
            else:
                yield self._workers.submit(task, by_itself(rows), index, next(self._seeds))

    def _note_state(self, task: Task, effect: str) -> None:
        if self._apart:
            effect += (
                " It sees only a rank's share, so its results may differ from those of the whole "
                "stream. Use with_indices=True, or split_by='row'."
            )
        if effect and task.numbers not in self.stateful:
            message = "a function of this stream keeps state of its own, such as a counter."
            warnings.warn(f"{message} {effect.strip()}", stacklevel=2)
        self.stateful.add(task.numbers)


def _fits(table: pa.Table, features: datasets.Features) -> bool:
    """A filter's features end with that of its mask."""
    return table.schema.equals(features.arrow_schema.remove(len(features) - 1))


def _workers(how: Parallelism, known: Sequence[Stage]) -> Workers[Done] | None:
    forks = context_of(how.context).get_start_method() == "fork"
    try:  # by value, as `datasets` sends callbacks: a notebook's functions cannot be imported
        sent = known if forks else dill.dumps(known, recurse=True)
    except Exception as error:
        message = f"the stream's map runs on a thread, as it does not pickle: {error}"
        warnings.warn(message, stacklevel=2)
        return None
    return Workers(partial(_setup, sent, hub.tokens), how.workers, how.context)


def _setup(sent: Sequence[Stage] | bytes, tokens: hub.Tokens, _: int) -> Callable[..., Done]:
    multiprocessing.current_process().daemon = False  # a `map` may start processes
    own = _Stages(dill.loads(sent) if isinstance(sent, bytes) else sent)
    hub.tokens.update(tokens)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # its threads do not survive a fork

    def run(task: Task, rows: Rows, index: int, seed: int) -> Done:
        random.seed(seed)
        np.random.seed(seed % (1 << 32))
        if torch := sys.modules.get("torch"):
            torch.default_generator.manual_seed(seed)
        return own.run(task, rows, index)

    return run
