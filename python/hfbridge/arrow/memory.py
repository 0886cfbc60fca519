"""From a position in a chunked column to a byte in memory.

`Chunks` finds a position's chunk. A `Span` is one view over the buffers of all chunks, so that a
single numpy call gathers from many chunks and files.
"""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from ..support.arrays import Array, Ints
from .base import Description


class Chunks:
    """The boundaries of a column's chunks."""

    def __init__(self, lengths: tuple[int, ...]) -> None:
        self.starts: Ints = np.cumsum([0, *lengths[:-1]], dtype=np.int64)
        self.count = len(lengths)
        self._starts, self._ends = self.starts.tolist(), self.starts[1:]
        # A written table has equal chunks and a short last one, so a division finds the chunk.
        even = len(set(lengths[:-1])) == 1 and lengths[-1] <= lengths[0]
        self.step = lengths[0] if even else 0
        self._step = np.array(self.step)  # numpy would convert a Python integer on every call
        self._latest: tuple[Ints | None, Ints] = (None, self.starts)

    def find(self, positions: Ints) -> Ints:
        seen, found = self._latest
        if seen is not positions:
            search = self._ends.searchsorted
            found = positions // self._step if self.step else search(positions, "right")
            if len(positions) <= 1 << 16:  # this object outlives its datasets
                self._latest = (positions, found)
        return found

    def find_one(self, position: int) -> int:
        return bisect_right(self._starts, position) - 1

    def pick(self, per_chunk: Ints, positions: Ints) -> Ints:
        """The entry of `per_chunk` for each row."""
        if self.count == 1:
            return per_chunk[0]
        # An empty run may start one past the end.
        return per_chunk.take(self.find(positions), None, None, "clip")  # keywords cost more

    def describe(self) -> Description:
        return {"starts": self.starts, "step": self.step}


_shared_chunks = lru_cache(maxsize=32)(Chunks)


def chunks_of(arrays: Sequence[pa.Array]) -> Chunks:
    """Columns with equal boundaries share one object, and so one search per batch."""
    return _shared_chunks(tuple(map(len, arrays)) or (0,))


class Span:
    """One view from the lowest to the highest byte of some buffers, which it keeps alive.

    The gaps between them may be unmapped, so nothing may scan or copy a span: only index it.
    """

    def __init__(self, buffers: Sequence[pa.Buffer | None]) -> None:
        held = [b for b in buffers if b is not None and b.size] or [pa.py_buffer(bytes(16))]
        self.address: int = min(b.address for b in held)
        size = max(b.address + b.size for b in held) - self.address
        self.bytes = memoryview(pa.foreign_buffer(self.address, size, base=held)).cast("B")
        places = [b.address - self.address if b is not None and b.size else 0 for b in buffers]
        self.starts: Ints = np.array(places or [0], dtype=np.int64)
        self.stops: Ints = self.starts + ([b.size if b is not None else 0 for b in buffers] or 0)

    def window(self, dtype: np.dtype[np.generic], stride: int) -> Array:
        """Items that may overlap, one every `stride` bytes. `take` on it would copy it all."""
        count = max((len(self.bytes) - dtype.itemsize) // stride + 1, 0)
        return np.ndarray((count,), dtype, buffer=self.bytes, strides=(stride,))

    def join(self, starts: Ints, stops: Ints) -> bytearray:
        return bytearray().join(self.slices(starts, stops))

    def slices(self, starts: Ints, stops: Ints) -> list[memoryview]:
        view = self.bytes
        return [view[a:b] for a, b in zip(starts.tolist(), stops.tolist(), strict=True)]


def offsets_of(arrays: Sequence[pa.Array]) -> Ints:
    """Where each array starts in its buffers, in items."""
    return np.array([array.offset for array in arrays] or [0], dtype=np.int64)
