"""Decoded images in one file that threads and processes share."""

import contextlib
import fcntl
import math
import mmap
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MAX_DEFAULT_BUDGET = 16 << 30
_HEADER = 16  # two int64: the capacity, and the number of slots in use


def budget(folder: Path) -> int:
    """The most bytes of pixels that a new store may hold."""
    setting = os.environ.get("HFBRIDGE_STORE_BYTES")
    if not setting:
        return min(shutil.disk_usage(folder).free // 4, _MAX_DEFAULT_BUDGET)
    if not setting.isdigit():
        raise ValueError(f"HFBRIDGE_STORE_BYTES={setting!r} must be a whole number of bytes")
    return int(setting)


class Store:
    """Row `r` is `pixels[slots[r]]`, or is not stored if that slot is 0.

    Images are appended as they are first read, so the budget goes to rows in use. They enter by
    `write` calls, which fail cleanly on a full disk where a write to the mapping is a SIGBUS. A
    slot is published after its pixels and never changes, so reads need no lock.
    """

    def __init__(
        self, path: Path, rows: int, shape: tuple[int, ...], dtype: np.dtype[Any], limit: int
    ) -> None:
        self._size = math.prod(shape) * dtype.itemsize
        self._start = -(-(_HEADER + 8 * rows) // mmap.PAGESIZE) * mmap.PAGESIZE
        self._path = path
        with self._exclusive(os.O_CREAT) as file:
            if not any(os.pread(file, 8, 0)):
                self._create(file, min(rows, limit // self._size))
            memory = mmap.mmap(file, 0)
        self._header = np.frombuffer(memory, np.int64, 2)
        self.slots = np.frombuffer(memory, np.int64, rows, _HEADER)
        self.pixels = np.ndarray((self._header[0] + 1, *shape), dtype, memory, self._start)

    def _create(self, file: int, capacity: int) -> None:
        try:
            for at in range(0, self._start, 1 << 20):  # reserves what the mapping will write to
                _write(file, bytes(min(1 << 20, self._start - at)), at)
            os.ftruncate(file, self._start + (capacity + 1) * self._size)
            _write(file, np.int64(capacity).tobytes(), 0)
        except OSError:
            os.ftruncate(file, 0)
            raise

    def put(self, rows: NDArray[np.int64], images: NDArray[Any]) -> None:
        """Keep as many of these as fit."""
        if self._header[0] == self._header[1]:
            return
        with contextlib.suppress(OSError), self._exclusive() as file:
            capacity, used = self._header.tolist()
            _, new = np.unique(rows, return_index=True)
            new = np.sort(new[self.slots[rows[new]] == 0])[: capacity - used]
            if not len(new):
                return
            kept = (images if len(new) == len(rows) else images[new]).reshape(-1).view(np.uint8)
            _write(file, kept.data, self._start + (used + 1) * self._size)
            self._header[1] = used + len(new)
            self.slots[rows[new]] = np.arange(used + 1, used + 1 + len(new))

    @contextlib.contextmanager
    def _exclusive(self, flags: int = 0) -> Iterator[int]:
        """A lock belongs to one opening of the file, so this excludes threads and forks alike."""
        file = os.open(self._path, os.O_RDWR | flags, 0o600)
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                yield file
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)  # a mapping or a fork may keep the file open
        finally:
            os.close(file)


def _write(file: int, data: bytes | memoryview, at: int) -> None:
    while len(data):
        written = os.pwrite(file, data, at)
        data, at = data[written:], at + written
