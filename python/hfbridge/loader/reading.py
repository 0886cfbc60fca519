"""Where the batches of a pass are read: here, on threads or in workers, and for a device."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from operator import methodcaller
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ..api.dataset import Dataset
from ..api.stream import IterableDataset
from ..media import pool
from ..steps import Step
from ..system.ahead import on_threads
from . import parallel
from .bundles import in_bundles
from .epochs import Pass
from .job import Job, Request, Result, requests_of
from .options import Running, Transforms

if TYPE_CHECKING:
    from ..pytorch.devices import Mover

T = TypeVar("T")


@dataclass
class Reading:
    dataset: Dataset | IterableDataset
    running: Running
    transforms: Transforms
    mover: "Mover | None"
    skips: bool

    def requests(self, current: Pass) -> Iterator[Request]:
        running = self.running
        for stretch in current.stretches:
            view = stretch.view
            if (running.threads or running.workers) and view.format.native:
                # Build the readers here, so that workers inherit them and a stream's blocks are
                # typed in reading order.
                _ = view.outputs
            if not running.workers:
                yield from requests_of(stretch)
            elif isinstance(self.dataset, Dataset):
                yield from (each._replace(where=None) for each in requests_of(stretch))
            else:
                for each in requests_of(stretch):
                    yield each._replace(
                        where=view.excerpt(each.rows), rows=np.arange(len(each.rows))
                    )

    def results(
        self, current: Pass, requests: Iterator[Request], copying: Callable[[float], None]
    ) -> Generator[Result, None, None]:
        running, dataset = self.running, self.dataset
        if running.workers and isinstance(dataset, IterableDataset):
            dataset = _without_rows(dataset)
        job = Job(
            dataset,
            self.transforms,
            current.transform_key,
            skips=self.skips,
            keeps_empty=current.schedule.world_size > 1,
            pins=running.pin_memory and not running.workers and self.mover is None,
        )
        if self.mover is None:
            return self._run(job, current, requests)
        return self._on_device(self.mover, job, current, requests, copying)

    def _run(
        self, job: Job, current: Pass, requests: Iterator[Request]
    ) -> Generator[Result, None, None]:
        running = self.running
        if running.threads:
            return on_threads(job, requests, running.threads, running.ahead, joins=True)
        if running.workers:
            pins = running.pin_memory and self.mover is None
            settings = running.workers, running.ahead, running.context, pins, current.worker_seed
            return parallel.on_processes(job, requests, *settings)
        return in_bundles(job, requests)

    @property
    def is_ours(self) -> bool:
        """Whether a batch leaves our readers with no function of the user's after them."""
        format, functions = self.dataset._format(), vars(self.transforms).values()
        is_plain = format.native and all(value is None for value in format.kwargs.values())
        return is_plain and not (
            self.dataset._options.transforms or any(f is not None for f in functions)
        )

    def _on_device(
        self,
        mover: "Mover",
        job: Job,
        current: Pass,
        requests: Iterator[Request],
        copying: Callable[[float], None],
    ) -> Generator[Result, None, None]:
        from .sending import Sender

        running, is_ours = self.running, self.is_ours
        sender = Sender(mover, link := mover.link(), job, is_ours)
        if link is not None and is_ours and mover.sends_all_of(self.dataset._format().type):
            sender.writes_into_link = True
            job.finish = methodcaller("for_device", mover.memory_format == "channels_last")
        steps = self.dataset._options.pipeline.steps(Step)
        is_free = is_ours and not any(step.calls_user_code for _, step in steps)
        if running.workers or not (running.threads or is_free):
            # A user's function stays on the thread where it would run without a device.
            results = self._run(job, current, requests)
            shipments = sender.sent_ahead(results) if link else _each(sender.send, results)
        elif running.threads or link or mover.device.type != "cpu":
            # While one thread waits for the pool of decoders, the other plans the next batch.
            threads = running.threads or 1 + bool(
                self.dataset._options.pipeline.leaders and pool.size() > 2
            )
            shipments = on_threads(
                sender.read, sender.bundles.of(requests), threads, running.ahead, joins=True
            )
        else:
            shipments = _each(sender.read, sender.bundles.of(requests))
        return sender.delivered(shipments, copying)


def _each(f: Callable[[Any], T], items: Generator[Any, None, None]) -> Generator[T, None, None]:
    with closing(items):
        yield from map(f, items)


def _without_rows(stream: IterableDataset) -> Dataset:
    """Workers are sent a stream's rows, so they need its transforms but not its pipeline."""
    empty = Dataset({}).with_format("numpy" if stream._reads_as_julia() else None)
    empty._options = stream._options
    return empty
