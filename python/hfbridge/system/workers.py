"""A pool of worker processes, for a loader's batches and for a stream's `map`.

Each worker has a pipe, and gets tasks in turn, so task `k` always runs on worker `k % count`. In
the parent, one thread writes to each pipe and one reads from it, so `submit` never blocks.
"""

import contextlib
import inspect
import itertools
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from multiprocessing.reduction import ForkingPickler
from typing import Any, Generic, NamedTuple, TypeVar

import dill

from . import cache

T = TypeVar("T")
Setup = Callable[[int], Callable[..., T]]  # from a worker's number to the function that it runs
_GRACE = 0.25  # seconds that a worker gets to clean up, before it is killed


def context_of(how: Any) -> Any:
    """From a context of `multiprocessing`, the name of one, or None."""
    return how if hasattr(how, "Process") else multiprocessing.get_context(how)


class Workers(Generic[T]):
    """`received` is applied to each result as it arrives, off the caller's thread."""

    def __init__(
        self,
        setup: Setup[T],
        count: int,
        start_method: object,
        received: Callable[[T], T] = lambda x: x,
    ) -> None:
        context = context_of(start_method)
        sent = setup if context.get_start_method() == "fork" else _Sent(setup)
        self._workers, self._received, self._owner = list[_Worker](), received, os.getpid()
        # A server that forks the workers has the environment of the time when it started.
        settings = {name: os.environ.get(name, "") for name in (cache.FOLDER, cache.BYTES)}
        try:
            for number in range(count):
                ours, theirs = context.Pipe()
                with theirs:
                    args = theirs, sent, number, settings
                    process = context.Process(target=_serve, args=args, daemon=True)
                    process.start()
                threads = (ThreadPoolExecutor(1, "hfbridge-loader") for _ in range(2))
                self._workers.append(_Worker(process, ours, *threads))
        except BaseException:
            self.close()
            raise
        self._turns = itertools.cycle(self._workers)

    def submit(self, *args: object) -> Future[T]:
        """Do not cancel the future: the next one would get its result."""
        worker = next(self._turns)
        worker.writer.submit(worker.pipe.send_bytes, bytes(ForkingPickler.dumps(args)))
        return worker.reader.submit(lambda: self._received(worker.receive()))

    def close(self) -> None:
        """Stop the workers, also in the middle of a task."""
        workers = self._workers if os.getpid() == self._owner else []  # not in a forked copy
        for worker in workers:
            worker.process.terminate()
        for process, pipe, writer, reader in workers:
            process.join(_GRACE)
            process.kill()
            process.join()
            writer.shutdown(cancel_futures=True)
            reader.shutdown(cancel_futures=True)
            pipe.close()


class _Worker(NamedTuple):
    process: multiprocessing.Process
    pipe: Connection
    writer: ThreadPoolExecutor
    reader: ThreadPoolExecutor

    def receive(self) -> Any:
        try:
            while not self.pipe.poll(1):
                if not self.process.is_alive():  # a child of its own keeps the pipe open
                    raise EOFError
            result, error = self.pipe.recv()
        except (EOFError, OSError) as broken:  # unpickling a tensor needs its worker, too
            self.process.join(1)
            if (status := self.process.exitcode) is None:
                raise
            how = f"was killed by {signal.Signals(-status).name}" if status < 0 else "ended"
            message = f"loader worker {self.process.pid} {how}, with exit status {status}"
            raise RuntimeError(message) from broken
        if error is not None:
            raise error
        return result


class _Sent(NamedTuple):
    """It arrives as bytes, so that a failure to unpickle it can be reported to the parent."""

    value: object

    def __reduce__(self) -> tuple[object, ...]:
        try:
            return bytes, (bytes(ForkingPickler.dumps(self.value)),)
        except (pickle.PicklingError, AttributeError):  # a lambda or a closure
            with contextlib.suppress(Exception):
                return bytes, (dill.dumps(self.value, recurse=True),)
            raise


def _serve(
    pipe: Connection, setup: Setup[object] | bytes, number: int, settings: dict[str, str]
) -> None:
    os.environ.update(settings)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which stops us
    signal.signal(signal.SIGTERM, lambda code, _: sys.exit(128 + code))  # frees locks and files
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    job = None
    with contextlib.suppress(EOFError, ConnectionError):
        while task := pipe.recv_bytes():
            try:
                job = job or (pickle.loads(setup) if isinstance(setup, bytes) else setup)(number)
                reply = ForkingPickler.dumps((job(*pickle.loads(task)), None))
            except Exception as error:
                reply = memoryview(_error_reply(error))
            pipe.send_bytes(reply)


def _exit_with_parent() -> None:
    # The id does not change on Windows, and after a fork a sibling may keep the parent's pipe open.
    parent, its_id = multiprocessing.parent_process(), os.getppid()
    while parent and parent.is_alive() and os.getppid() == its_id:
        parent.join(1)
    os._exit(1)


def _error_reply(error: Exception) -> bytes:
    """The error, or else its text in the nearest class that pickles."""
    error.add_note(f"\nIn a loader worker:\n{''.join(traceback.format_exception(error))}")
    kind, notes = type(error), {"__notes__": error.__notes__}
    has_own_init = inspect.isfunction(kind.__init__) and kind.__reduce__ is BaseException.__reduce__
    forms = [_Rebuilt(kind, error.args, vars(error)) if has_own_init else error]
    for form in forms + [_Rebuilt(base, (str(error),), notes) for base in kind.__mro__]:
        with contextlib.suppress(Exception):
            pickle.loads(reply := pickle.dumps((None, form)))
            break
    return reply


class _Rebuilt(NamedTuple):
    """An error that unpickles without its constructor, whose arguments need not be its `args`."""

    kind: type
    args: tuple[object, ...]
    attributes: object

    def __reduce__(self) -> tuple[object, ...]:
        return self.kind.__new__, (self.kind, *self.args), self.attributes
