"""Where each value of a variable-length layout starts and stops."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ...support.arrays import Array, Ints
from .fixed import Fixed
from .memory import Span


class Offsets:
    """Arrow's offsets, each moved by its chunk's entry in `shifts`."""

    def __init__(self, arrays: Sequence[pa.Array], dtype: type[Any], shifts: Ints) -> None:
        self.pairs, self.shifts = Fixed.over(arrays, dtype, count=2), shifts

    def __call__(self, positions: Ints) -> tuple[Ints, Ints]:
        pairs, shift = self.pairs.take(positions), self.pairs.chunks.pick(self.shifts, positions)
        return pairs[:, 0] + shift, pairs[:, 1] + shift

    def describe(self) -> dict[str, Any]:
        return {"kind": "offsets", "pairs": self.pairs.describe(), "shifts": self.shifts}


class Even:
    """Values of one length, which need no offsets."""

    def __init__(self, length: int) -> None:
        self.length = length

    def __call__(self, positions: Ints) -> tuple[Ints, Ints]:
        starts = positions * self.length
        return starts, starts + self.length

    def describe(self) -> dict[str, Any]:
        return {"kind": "even", "length": self.length}


class Views:
    """Arrow's string views: a length, then up to 12 bytes in place or a buffer and an offset."""

    def __init__(self, arrays: Sequence[pa.Array]) -> None:
        buffers = [array.buffers()[1:] for array in arrays]
        self.span = Span([buffer for chunk in buffers for buffer in chunk])
        self.views = Fixed.over(arrays, np.complex128)  # the one plain dtype of 16 bytes
        self.first_buffers = np.cumsum([1, *map(len, buffers[:-1])])
        self.inline_shift = self.views.span.address - self.span.address + 4

    def __call__(self, positions: Ints) -> tuple[Ints, Ints]:
        lengths, _, buffers, offsets = self.views.take(positions).view(np.int32).reshape(-1, 4).T
        buffers = buffers + self.views.chunks.pick(self.first_buffers, positions)
        elsewhere = self.span.starts.take(buffers, mode="clip") + offsets
        starts = np.where(
            lengths <= 12, self.views.addresses(positions) + self.inline_shift, elsewhere
        )
        return starts, starts + lengths.astype(np.int64)

    def describe(self) -> dict[str, Any]:
        return {
            "kind": "views",
            "views": self.views.describe(),
            "buffer_starts": self.span.starts,
            "first_buffers": self.first_buffers,
            "inline_shift": self.inline_shift,
        }


Bounds = Offsets | Even | Views


def offset_dtype(kind: pa.DataType) -> type[Any]:
    large = pa.types.is_large_list, pa.types.is_large_string, pa.types.is_large_binary
    return np.int64 if any(test(kind) for test in large) else np.int32


def raw_offsets(array: pa.Array) -> Array:
    """A view of the `len(array) + 1` offsets of a list, string or binary array."""
    dtype = np.dtype(offset_dtype(array.type))
    return np.frombuffer(array.buffers()[1], dtype, len(array) + 1, array.offset * dtype.itemsize)
