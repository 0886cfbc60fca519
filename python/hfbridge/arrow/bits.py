"""Bit-packed values: bools, and the validity of any array."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..support.arrays import Array, Ints
from .base import Description, Reader
from .memory import Span, chunks_of, offsets_of

VALIDITY, VALUES = 0, 1


class Bits(Reader):
    """Position `p` of chunk `c` is bit `bases[c] + p`. An absent buffer is all ones."""

    dense = True

    def __init__(self, arrays: Sequence[pa.Array], buffer: int) -> None:
        buffers = [array.buffers()[buffer] for array in arrays]
        absent = [a.offset + len(a) for a, b in zip(arrays, buffers, strict=True) if b is None]
        ones = pa.py_buffer(b"\xff" * (max(absent, default=0) // 8 + 1))
        self.span = Span([ones if b is None else b for b in buffers])
        self.chunks = chunks_of(arrays)
        self.bases = self.span.starts * 8 + offsets_of(arrays) - self.chunks.starts
        self._bytes = self.span.window(np.dtype(np.uint8), 1)

    def take(self, positions: Ints) -> Array:
        bits = self.chunks.pick(self.bases, positions) + positions
        return (self._bytes[bits >> 3] >> (bits & 7) & 1).astype(bool)

    def describe(self) -> Description:
        bases = self.bases + self.span.address * 8
        return {"kind": "bits", "chunks": self.chunks.describe(), "bases": bases}
