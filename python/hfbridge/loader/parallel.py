"""Running a job over steps in worker processes, ahead of the consumer, in order.

Steps are planned in the consumer. A failure to plan or to run one is raised in that step's turn.
"""

import contextlib
import inspect
import pickle
import signal
import traceback
from collections.abc import Callable, Generator, Iterator
from multiprocessing.reduction import ForkingPickler
from typing import Any, NamedTuple

import dill

from ..system.ahead import UpToFailure


def on_processes(
    job: Callable[[Any], Any],
    steps: Iterator[Any],
    workers: int,
    ahead: int,
    context: Any,
    pin: bool,
    seed: int,
) -> Generator[Any, None, None]:
    """`seed` is for the workers' global generators, which must differ between epochs and ranks."""
    from ..pytorch.internals import stop_workers, torch, workers_of

    plan = UpToFailure(steps)
    results = iter(
        torch.utils.data.DataLoader(
            _Remote(job),  # type: ignore[arg-type]
            batch_size=None,
            sampler=plan,
            collate_fn=_same,
            num_workers=workers,
            prefetch_factor=-(-ahead // workers),
            multiprocessing_context=context,
            pin_memory=pin and torch.cuda.is_available(),
            generator=torch.Generator().manual_seed(seed),  # and not the user's global one
        )
    )
    try:
        while (result := _receive(results, workers_of(results))) is not None:
            if isinstance(result, Exception):
                raise result
            yield result
    finally:
        stop_workers(results)  # a traceback would keep the iterator, and so the workers, alive
    plan.raise_failure()


def _receive(results: Any, workers: list[Any]) -> Any:
    try:
        return next(results, None)
    except Exception as error:
        # Depending on a race, torch's own error lacks the status, or is a broken connection.
        for worker in workers:
            worker.join(0.2)
            if (status := worker.exitcode) is not None:
                how = f"was killed by {signal.Signals(-status).name}" if status < 0 else "ended"
                message = f"loader worker {worker.pid} {how}, with exit status {status}"
                raise RuntimeError(message) from error
        raise


class _Remote:
    """The job as a worker's dataset. Whatever fails there reaches the consumer as itself."""

    def __init__(self, job: Callable[[Any], Any] | bytes) -> None:
        self._job = job

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickled on first use: a failure while the worker starts would only be printed.
        try:
            return _Remote, (bytes(ForkingPickler.dumps(self._job)),)
        except (pickle.PicklingError, AttributeError):
            # A lambda or a closure, which worked as long as Python's default was to fork.
            with contextlib.suppress(Exception):
                return _Remote, (dill.dumps(self._job, recurse=True),)
            raise

    def __getitem__(self, step: Any) -> Any:
        from ..pytorch.transfer import for_sending

        try:
            job = self._job = pickle.loads(self._job) if isinstance(self._job, bytes) else self._job
            batch, *rest = job(step)
            return _Pickled(bytes(ForkingPickler.dumps((for_sending(batch), *rest))))
        except Exception as error:
            trace = "".join(traceback.format_exception(error))
            try:
                error.add_note(f"\nIn a loader worker:\n{trace}")
                return _Pickled(pickle.dumps(_Rebuilt(error) if _has_own_init(error) else error))
            except Exception:
                raise error from None  # torch rebuilds what it can from the type and the text


class _Pickled(NamedTuple):
    """Pickled at once: a failure on the queue's own thread would leave the consumer waiting."""

    data: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.data,)


def _has_own_init(error: Exception) -> bool:
    kind = type(error)
    return inspect.isfunction(kind.__init__) and kind.__reduce__ is BaseException.__reduce__


class _Rebuilt(NamedTuple):
    """An error that pickles without its constructor, whose arguments need not be its `args`."""

    error: Exception

    def __reduce__(self) -> tuple[Any, ...]:
        kind = type(self.error)
        return kind.__new__, (kind, *self.error.args), vars(self.error)


def _same(result: Any) -> Any:
    return result
