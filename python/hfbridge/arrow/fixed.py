"""Values of one width: numbers, and rectangular blocks of them."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from ..support.arrays import Array, Ints
from ..support.cached import cached_property
from .base import Description, Extents, Reader
from .convert import ArrayConverter, Convert
from .memory import Chunks, Span, chunks_of, offsets_of

# Wider rows are copied one by one: the loop is then no cost, and a window of them over a span
# could overflow numpy's size limit.
WIDEST_WINDOW = 1 << 13
_MANY_ROWS = 24  # fewer are padded sooner one by one


@lru_cache(256)
def _void(size: int) -> np.dtype[np.generic]:
    return np.dtype((np.void, size))


@lru_cache(256)
def _masks(size: int, left: bool) -> Array:
    """Windows of `size` bytes over a run of ones and a run of zeros, or the other way round."""
    halves = np.repeat(np.array([0, 255] if left else [255, 0], np.uint8), size)
    return np.ndarray(size + 1, _void(size), halves, strides=(1,))


class Fixed(Reader):
    """Position `p` of chunk `c` is the block of `shape` at byte `bases[c] + p * stride`."""

    dense = True

    def __init__(
        self,
        span: Span,
        chunks: Chunks,
        bases: Ints,
        dtype: DTypeLike,
        shape: tuple[int, ...],
        stride: int,
    ) -> None:
        self.span, self.chunks, self.bases, self.stride = span, chunks, bases, stride
        self.dtype, self.shape = np.dtype(dtype), shape
        self.width = self.dtype.itemsize * math.prod(shape)
        # The coarsest unit that reaches every row keeps numpy on its path for aligned data.
        unit = math.gcd(stride, *bases.tolist())
        self._bases, self._scale = bases // unit, stride // unit
        item = np.dtype((np.void, self.width)) if shape else self.dtype
        self._window = span.window(item, unit) if self.width <= WIDEST_WINDOW else None

    @classmethod
    def over(cls, arrays: Sequence[pa.Array], dtype: DTypeLike, count: int | None = None) -> Self:
        """Read each array's main buffer. With `count`, a position gives that many items."""
        span, chunks = Span([array.buffers()[1] for array in arrays]), chunks_of(arrays)
        size = np.dtype(dtype).itemsize
        bases = span.starts + (offsets_of(arrays) - chunks.starts) * size
        return cls(span, chunks, bases, dtype, (count,) if count else (), size)

    def grouped(self, length: int, chunks: Chunks) -> "Fixed":
        """Every `length` neighbours as one value."""
        shape = (length, *self.shape)
        return Fixed(self.span, chunks, self.bases, self.dtype, shape, self.stride * length)

    def addresses(self, positions: Ints) -> Ints:
        return self.chunks.pick(self.bases, positions) + positions * self.stride

    def take(self, positions: Ints) -> Array:
        if self._window is None:
            return self.take_runs(positions, positions + 1)
        steps = positions if self._scale == 1 else positions * self._scale
        found = self._window[self.chunks.pick(self._bases, positions) + steps]
        return found.view(self.dtype).reshape(-1, *self.shape) if self.shape else found

    def take_runs(self, starts: Ints, stops: Ints) -> Array:
        first = self.addresses(starts)
        data = self.span.join(first, first + (stops - starts) * self.stride)
        return np.frombuffer(data, self.dtype).reshape(-1, *self.shape)

    def take_padded(
        self,
        starts: Ints,
        lengths: Ints,
        width: int,
        value: object,
        left: bool,
        homes: Ints | None = None,
    ) -> Array:
        """Each run filled up to `width` with `value`. `homes` are their chunks, if known."""
        homes = self.chunks.find(starts) if homes is None else homes
        first, sizes = self.bases.take(homes) + starts * self.stride, lengths * self.stride
        if (
            len(starts) >= _MANY_ROWS
            and not self.shape
            and 0 < width * self.stride <= self._narrowest
        ):
            return self._take_and_cover(homes, first, sizes, width, value, left)
        filler = memoryview(np.full((width, *self.shape), value, self.dtype).tobytes())
        pieces: list[Any] = [None] * (2 * len(starts))
        pieces[left::2] = self.span.slices(first, first + sizes)
        pieces[not left :: 2] = [filler[size:] for size in sizes.tolist()]
        data = np.frombuffer(bytearray().join(pieces), self.dtype)
        return data.reshape(len(starts), width, *self.shape)

    @cached_property
    def _narrowest(self) -> int:
        """The most bytes that a window may have, and still fit in the buffer of every chunk."""
        return min(int((self.span.stops - self.span.starts).min()), WIDEST_WINDOW)

    def _take_and_cover(
        self, homes: Ints, first: Ints, sizes: Ints, width: int, value: object, left: bool
    ) -> Array:
        """Take `width` items for each run in one call, and then cover those beside the run."""
        span, size = self.span, width * self.stride
        if left:
            first = first + sizes - size
            inside = np.maximum(first, span.starts.take(homes))
        else:
            inside = np.minimum(first, span.stops.take(homes) - size)
        found = span.window(_void(size), 1)[inside].view(np.uint8).reshape(-1, size)
        for row in (inside != first).nonzero()[0].tolist():  # too near the edge of its buffer
            by = int(first[row] - inside[row])
            found[row] = np.concatenate([found[row, by:], found[row, :by]])
        bits = found.view(f"u{self.stride}")
        filler = np.array(value, self.dtype).view(bits.dtype)[()]
        if filler:
            bits ^= filler
        found &= (
            _masks(size, left)[sizes if left else size - sizes].view(np.uint8).reshape(-1, size)
        )
        if filler:
            bits ^= filler
        return bits.view(self.dtype)

    def cell(self, position: int) -> Array | np.generic:
        if self._window is not None and not self.shape:
            return self._window[
                self._bases.item(self.chunks.find_one(position)) + position * self._scale
            ]
        first = self.bases.item(self.chunks.find_one(position)) + position * self.stride
        return np.ndarray(self.shape, self.dtype, self.span.bytes, first).copy()

    def batch_converter(self, format: ArrayConverter) -> Convert:
        return format.batches_of(self.dtype)

    def extents(self, starts: Ints, stops: Ints) -> Extents:
        return [(self.addresses(starts) + self.span.address, (stops - starts) * self.stride)]

    def describe(self) -> Description:
        return {
            "kind": "fixed",
            "chunks": self.chunks.describe(),
            "bases": self.bases + self.span.address,
            "stride": self.stride,
            "dtype": self.dtype.name,
            "shape": self.shape,
        }


class FusedScalarColumns:
    """Columns of scalars with one dtype and the same chunks, gathered by one numpy call."""

    def __init__(self, readers: Sequence[Fixed]) -> None:
        span = Span([pa.py_buffer(reader.span.bytes) for reader in readers])
        bases = np.stack([reader.bases for reader in readers]) + span.starts[:, None]
        first, unit = readers[0], math.gcd(readers[0].stride, *bases.ravel().tolist())
        self._chunks, self._bases, self._scale = first.chunks, bases // unit, first.stride // unit
        self._window = span.window(first.dtype, unit)

    def take(self, positions: Ints) -> Array:
        """`(columns, rows)`."""
        places = self._bases.take(self._chunks.find(positions), 1)
        places += positions if self._scale == 1 else positions * self._scale
        return self._window[places]
