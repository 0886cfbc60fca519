"""Running a job over steps ahead of the consumer, in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


def on_threads(
    job: Callable[[Any], Any], steps: Iterator[Any], threads: int, ahead: int
) -> Generator[Any, None, None]:
    pool = ThreadPoolExecutor(threads, thread_name_prefix="hfbridge-loader")
    pending: deque[Future[Any]] = deque()
    try:
        for step in _failure_last(steps):
            pending.append(pool.submit(_Guarded(job).__getitem__, step))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def on_processes(
    job: Callable[[Any], Any],
    steps: Iterator[Any],
    workers: int,
    ahead: int,
    context: Any,
    pin: bool,
) -> Generator[Any, None, None]:
    from ..torch_support import torch

    results = iter(
        torch.utils.data.DataLoader(
            _Guarded(job),
            batch_size=None,
            sampler=_failure_last(steps),
            collate_fn=_same,
            num_workers=workers,
            prefetch_factor=-(-ahead // workers),
            multiprocessing_context=context,
            pin_memory=pin and torch.cuda.is_available(),
            generator=torch.Generator(),  # or it would draw from the user's global one
        )
    )
    try:
        yield from results
    finally:
        results._shutdown_workers()  # a traceback would keep the iterator, and so them, alive


class _Guarded:
    """The job as a dataset. A failure to plan a step is raised in that step's turn."""

    def __init__(self, job: Callable[[Any], Any]) -> None:
        self.job = job

    def __getitem__(self, step: Any) -> Any:
        if isinstance(step, Exception):
            raise step
        return self.job(step)


def _failure_last(steps: Iterable[Any]) -> Iterator[Any]:
    try:
        yield from steps
    except Exception as error:
        yield error


def _same(result: Any) -> Any:
    return result
