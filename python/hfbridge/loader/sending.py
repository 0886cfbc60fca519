"""Reading batches ahead and sending them to a device, while the consumer works on the last.

Requests are planned on the consumer's thread. Those of small batches are read as one, cross in one
copy, and are cut apart on the device. What is sent together is a *shipment*.
"""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from contextvars import copy_context
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from time import perf_counter
from typing import Any

import numpy as np

from ..media import pool
from ..order.draws import Draws
from ..pipeline.view import View
from ..pytorch.devices import Mover
from ..pytorch.internals import torch
from ..pytorch.links import LARGE, Crossing, Link, cut
from ..support.trees import instances, leaves
from ..system import recycled
from ..system.ahead import on_threads
from .bundles import IN_CACHE, Bundles
from .job import EMPTY, Request, Result

_AROUND_TENSORS = instances(dict, list, tuple)


@dataclass
class Shipment:
    results: deque[Result]
    failure: Exception | None = None  # of the batch after them
    tensors: list[torch.Tensor] = field(default_factory=list)  # whose memory they are in
    crossing: Crossing | None = None
    read_at: float = field(default_factory=perf_counter)
    sent_at: float = 0.0


class Sender:
    """For one pass. `is_ours` tells that its batches are as our readers made them."""

    def __init__(
        self, mover: Mover, link: Link | None, job: Callable[[Request], Result], is_ours: bool
    ) -> None:
        self._mover, self._link, self._job, self._is_ours = mover, link, job, is_ours
        self.bundles = Bundles(LARGE if link else IN_CACHE)
        self.writes_into_link = False

    def read(self, requests: list[Request]) -> Shipment:
        """On any thread."""
        return copy_context().run(self._read, requests)

    def _read(self, requests: list[Request]) -> Shipment:
        if self._mover.device.type != "cpu":
            pool.spared_cores.set(1)
        if self._link is not None and self.writes_into_link:
            self._link.release()
            recycled.recycler.set(self._link.memory)
        view, began = requests[0].where, perf_counter()
        if len(requests) > 1 and isinstance(view, View) and view.is_row_wise:
            whole = None
            with contextlib.suppress(Exception):  # it comes again below, in its own batch's turn
                whole = self._with_tensors(self._job(_joined(requests)))
            if whole is not None and not whole.skipped:
                self._learn([whole], len(requests), began)
                return _cut_up(self._sent(Shipment(deque([whole]))), requests)
        shipment = self._collected(map(self._job, requests))
        self._learn(shipment.results, len(requests), began)
        return self._sent(shipment)

    def _learn(self, results: Iterable[Result], count: int, began: float) -> None:
        if self._is_ours:
            found = leaves([each.batch for each in results], _AROUND_TENSORS)
            size = sum(leaf.nbytes for leaf in found if isinstance(leaf, torch.Tensor))
            self.bundles.learn(count, size, began)

    def send(self, result: Result) -> Shipment:
        """For a batch that was read elsewhere."""
        return self._sent(self._collected([result]))

    def sent_ahead(self, results: Generator[Result, None, None]) -> Generator[Shipment, None, None]:
        """`send` on a thread. A user's function may fill one buffer again and again, so the next
        batch is made only once the last is in the link's memory."""
        taken = threading.Semaphore(0)

        def send(result: Result) -> Shipment:
            try:
                return self.send(result)
            finally:
                taken.release()

        def in_turn() -> Iterator[Result]:
            with contextlib.closing(results):
                for result in results:
                    yield result
                    taken.acquire()

        return on_threads(send, in_turn(), 1, 1, joins=True)

    def _with_tensors(self, result: Result) -> Result:
        return Result(self._mover.with_tensors(result.batch), *result[1:])

    def _collected(self, results: Iterable[Result]) -> Shipment:
        done: deque[Result] = deque()
        try:
            done.extend(map(self._with_tensors, results))
        except Exception as failure:
            return Shipment(done, failure)
        return Shipment(done)

    def _sent(self, shipment: Shipment) -> Shipment:
        if self._link is not None:
            results = shipment.results
            batches, shipment.tensors, shipment.crossing = self._mover.send(
                self._link, [r.batch for r in results]
            )
            shipment.results = deque(
                Result(b, *r[1:]) for b, r in zip(batches, results, strict=True)
            )
            shipment.sent_at = perf_counter()
        return shipment

    def delivered(
        self, shipments: Generator[Shipment, None, None], copying: Callable[[float], None]
    ) -> Generator[Result, None, None]:
        """On the consumer's thread. `copying` gets the seconds that it waits for the device."""
        mover, link = self._mover, self._link
        is_there = link is not None or (mover.device.type == "cpu" and not mover.memory_format)
        with contextlib.closing(shipments):
            asked = perf_counter()
            for shipment in shipments:
                if shipment.crossing is not None:
                    sending, began = shipment.sent_at - max(asked, shipment.read_at), perf_counter()
                    shipment.crossing.event.synchronize()
                    copying(max(sending, 0) + perf_counter() - began)
                consumers: set[Hashable] = set()
                while shipment.results:
                    result = shipment.results.popleft()
                    if link is not None and (consumer := link.consumer()) not in consumers:
                        consumers.add(consumer)
                        link.lend(shipment.tensors, consumer)
                    if (batch := result.batch) is not EMPTY:
                        if not (is_there and self._is_ours):
                            began, batch = perf_counter(), mover.moved(batch)
                            copying(perf_counter() - began)
                        batch = batch if mover.transform is None else mover.transform(batch)
                    yield result if batch is result.batch else result._replace(batch=batch)
                if shipment.failure is not None:
                    raise shipment.failure
                shipment.tensors.clear()
                asked = perf_counter()


def _joined(requests: list[Request]) -> Request:
    first, rows = requests[0], np.concatenate([request.rows for request in requests])
    places = [request.draws.places for request in requests if request.draws]
    return first._replace(
        rows=rows, draws=first.draws and Draws(first.draws.key, np.concatenate(places))
    )


def _cut_up(shipment: Shipment, requests: list[Request]) -> Shipment:
    whole: Any = shipment.results.pop().batch
    sizes = [len(request.rows) for request in requests]
    bounds = list(pairwise(accumulate(sizes, initial=0)))
    columns = [
        cut(column, sizes) if isinstance(column, torch.Tensor) else [column[a:b] for a, b in bounds]
        for column in whole.values()
    ]
    for request, *values in zip(requests, *columns, strict=True):
        batch = dict(zip(whole, values, strict=True))
        shipment.results.append(Result(batch, request.place, None, request.repeats))
    return shipment
