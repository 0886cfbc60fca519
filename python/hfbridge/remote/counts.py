"""What has been counted in the Hub's files, kept so that a machine counts each file once.

A repository has one journal, with a line for each file. Whoever counts holds its lock, so the other
ranks wait and then find the lines. A count that was killed goes on where it stopped.
"""

import contextlib
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, TypeVar

import datasets
from filelock import FileLock, Timeout
from xxhash import xxh3_64_hexdigest

from ..system import abandoning
from ..system.ahead import on_threads
from .hub import HubFile

T = TypeVar("T")
_THREADS = 32


def counted(files: Mapping[int, HubFile], count: Callable[[int], T], version: str) -> list[T]:
    """`count(number)` for each of these files of one repository. It must give JSON values."""
    keys, first = {number: _key(file) for number, file in files.items()}, next(iter(files.values()))
    with _journal(f"{first.access.endpoint} {first.repo} {version}") as journal:
        known: dict[str, T] = _read(journal, set(keys.values())) if journal else {}
        missing = [number for number, key in keys.items() if key not in known]
        # The first by itself: it tells how much to fetch of the others.
        for numbers in missing[:1], missing[1:]:
            with contextlib.closing(on_threads(count, numbers, _THREADS, 256)) as found:
                for number, value in zip(numbers, found, strict=True):
                    known[keys[number]] = value
                    _append(journal, f"{keys[number]} {json.dumps(value)}")
    return [known[key] for key in keys.values()]


def _key(file: HubFile) -> str:
    # A branch may move between our listing and our reading, so commits do not trust its lines.
    branch = None if file.is_at_commit else file.revision
    return xxh3_64_hexdigest(repr((branch, file.path, *file.listed())).encode())


@contextlib.contextmanager
def _journal(name: str) -> Iterator[IO[bytes] | None]:
    """None where the folder cannot be written to."""
    name = f"counts-{xxh3_64_hexdigest(name.encode())}"
    path, journal = Path(datasets.config.HF_DATASETS_CACHE, "hfbridge", name), None
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError, NotImplementedError):
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(f"{path}.lock")
            while not lock.is_locked:
                abandoning.check()
                with contextlib.suppress(Timeout):
                    stack.enter_context(lock.acquire(timeout=0.1))
            journal = stack.enter_context(path.open("a+b", buffering=0))
        yield journal


def _read(journal: IO[bytes], keys: set[str]) -> dict[str, T]:
    journal.seek(0)
    known = {}
    for line in journal.read().splitlines():
        text, _, digest = line.decode("ascii", "replace").rpartition(" ")
        key, _, value = text.partition(" ")
        if key in keys and digest == xxh3_64_hexdigest(text.encode()):
            known[key] = json.loads(value)
    return known


def _append(journal: IO[bytes] | None, text: str) -> None:
    with contextlib.suppress(OSError):
        if journal:  # the line before may have been cut short
            journal.write(f"\n{text} {xxh3_64_hexdigest(text.encode())}".encode())
