"""Decoded arrays in a file that threads, workers and ranks share.

The file holds the bytes that it has handed out, a slot for each cell of the collection, and then
the arrays as they were first read, each after its `RECORD`. A slot is the offset of that record,
or 0. Room is handed out under a lock. Arrays enter by `write` calls, which fail cleanly on a full
disk where a write to the mapping is a SIGBUS. A slot is set last, so reads need no lock.
"""

import contextlib
import mmap
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..support.arrays import Array, Ints, round_up
from ..system import scratch
from .budget import budget

# In front of each array. `shape` is filled up with ones beyond its `axes`.
_FIELDS = {"stamp": "i8", "shape": "3i4", "tag": "i4", "dtype": "S1", "axes": "u1"}
RECORD = np.dtype({"names": [*_FIELDS], "formats": [*_FIELDS.values()], "itemsize": 32})
_SUFFIX = ".pixels"
_RETRY_SECONDS = 1.0  # after the budget was found spent; others may free some


class Store:
    def __init__(self, folder: Path, name: str, count: int) -> None:
        self._root = folder.parent
        self._start = round_up(8 * (count + 1), mmap.PAGESIZE)
        scratch.sweep()  # the stores of dead processes must not count against the budget
        with scratch.locked(self._root):
            capacity = budget(self._root, _used(self._root))
            path = folder / f"{name}{_SUFFIX}"
            if not capacity and not path.exists():
                raise OSError("there is no room for a store")
            self.file = open_shared(path, self._start, self._start + capacity)
        scratch.use(self, self.file, path)
        memory = mmap.mmap(self.file, 0)
        self.bytes = np.frombuffer(memory, np.uint8)
        self._used = np.frombuffer(memory, np.int64, 1)
        self.slots = np.frombuffer(memory, np.int64, count, 8)
        self._records = np.ndarray(len(memory) // 8 - 3, RECORD, memory, strides=(8,))
        self.capacity = len(memory) - self._start
        self._fresh = np.zeros(count, bool)  # whether this load has compared the cell's stamp
        self._full_until = 0.0

    def room(self) -> int:
        return self.capacity - int(self._used[0])

    def may_keep(self, size: int) -> bool:
        """False if it is known that an array of this size would find no room."""
        return size < self.room() and time.monotonic() >= self._full_until

    def find(
        self, numbers: Ints, stamps: Callable[[Array], Ints], rechecks: bool
    ) -> tuple[Ints, Array]:
        """The offset of each cell's array, or 0, and its record.

        `stamps(mask)` identifies the present files of some of these cells. Unless it `rechecks`,
        it asks once for each.
        """
        slots = self.slots.take(numbers)
        records = whole(self._records)[slots >> 3].view(RECORD)
        if (unsure := (slots > 0) & (rechecks | ~self._fresh.take(numbers))).any():
            fresh = records["stamp"][unsure] == stamps(unsure)
            self._fresh[numbers[unsure]] = fresh
            slots[unsure] *= fresh
        return np.where(slots > 0, slots + RECORD.itemsize, 0), records

    def reserve(self, sizes: Ints) -> Ints:
        """Where to write arrays of these sizes, or 0 for those past the budget."""
        ends = np.cumsum(_with_record(sizes))
        count = used = 0
        if len(ends) and time.monotonic() >= self._full_until:
            with contextlib.suppress(OSError):
                self._root.mkdir(0o700, exist_ok=True)  # the file outlives a deleted folder
                with scratch.locked(self._root):
                    room = min(self.room(), budget(self._root, all := _used(self._root)) - all)
                    count, used = int(ends.searchsorted(room, "right")), int(self._used[0])
                    self._used[0] += ends[count - 1] if count else 0
            self._full_until = 0 if count else time.monotonic() + _RETRY_SECONDS
        offsets = np.concatenate([[0], ends[:-1]])[: len(ends)] + self._start + used
        offsets[count:] = 0
        return offsets

    def keep(self, numbers: Ints, stamps: Ints, arrays: Array, tag: int) -> None:
        """Write arrays of one shape, as many as there is room for."""
        first = arrays[0]
        offsets = self.reserve(np.full(len(arrays), first.nbytes))
        if not (count := np.count_nonzero(offsets)):
            return
        rows = np.zeros((len(arrays), _with_record(first.nbytes)), np.uint8)
        records = rows[:, : RECORD.itemsize].view(RECORD)[:, 0]
        records[:] = 0, (*first.shape, 1, 1, 1)[:3], tag, first.dtype.char, first.ndim
        records["stamp"] = stamps
        data = np.ascontiguousarray(arrays).reshape(len(arrays), first.size).view(np.uint8)
        rows[:, RECORD.itemsize :][:, : first.nbytes] = data
        with contextlib.suppress(OSError):
            _write(self.file, rows[:count].reshape(-1).data, int(offsets[0]))
            self.slots[numbers[:count]] = offsets[:count]

    def array(self, offset: int, record: np.void) -> Array:
        """A view of a stored array."""
        shape = record["shape"][: record["axes"]].tolist()
        return np.ndarray(shape, record["dtype"].item().decode(), self.bytes, offset)


def whole(structs: Array) -> Array:
    """A view that numpy copies by the struct. Field by field takes many times as long."""
    return structs.view((np.void, structs.itemsize))


def _with_record(size: Any) -> Any:
    """The room that an array of this size takes, so that the next record is aligned."""
    return round_up(RECORD.itemsize + size, 8)


def open_shared(path: Path, zeros: int, size: int) -> int:
    """A file to map, made if need be. Its first `zeros` bytes are on disk, and safe to write to.

    Call it under the lock of the scratch folders' root.
    """
    file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if not os.fstat(file).st_size:
            for at in range(0, zeros, 1 << 20):
                _write(file, bytes(min(1 << 20, zeros - at)), at)
            os.ftruncate(file, size)
    except OSError:
        os.close(file)
        path.unlink()
        raise
    return file


def _used(root: Path) -> int:
    """By all stores."""
    total = 0
    for folder in os.scandir(root):
        with contextlib.suppress(OSError):
            for name in filter(lambda name: name.endswith(_SUFFIX), os.listdir(folder)):
                with open(os.path.join(folder, name), "rb", buffering=0) as file:
                    total += int.from_bytes(file.read(8), sys.byteorder)
    return total


def _write(file: int, data: bytes | memoryview, at: int) -> None:
    while len(data):
        written = os.pwrite(file, data, at)
        data, at = data[written:], at + written
