"""Large arrays whose memory is used again once nothing refers to them.

The system clears fresh memory first, which for a batch of photos takes as long as writing it. A
loader that feeds a GPU sets a `recycler` of its own, so that readers write into pinned memory.
"""

import contextlib
import math
import weakref
from collections import deque
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np

from ..support.arrays import Array

_MOST = 1 << 29  # bytes


class Recycler:
    """It keeps up to `spares` unused blocks, and serves arrays of `least` bytes or more."""

    def __init__(self, allocate: Callable[[int], Array], spares: int, least: int) -> None:
        self._allocate, self.least = allocate, least
        self._spare: deque[Array] = deque(maxlen=spares)  # atomic, as finalizers run anywhere
        self.lent: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()

    def take(self, size: int) -> Array:
        """That many bytes. While they are in use, `lent` has them under their address."""
        memory = self._fitting(size)
        memory = self._allocate(size) if memory is None else memory
        # By way of a memoryview, so that numpy makes this array the base of every view of it.
        whole = np.frombuffer(memory.data, np.uint8, size)
        weakref.finalize(whole, self._spare.appendleft, memory)
        self.lent[whole.__array_interface__["data"][0]] = whole
        return whole

    def _fitting(self, size: int) -> Array | None:
        unfit, found = [], None
        with contextlib.suppress(IndexError):
            while not size <= len(memory := self._spare.popleft()) <= 2 * size:
                unfit.append(memory)
            found = memory
        self._spare.extendleft(reversed(unfit))
        return found


# malloc does this by itself for smaller arrays.
_ORDINARY = Recycler(partial(np.empty, dtype=np.uint8), spares=3, least=1 << 22)
recycler = ContextVar("recycler", default=_ORDINARY)


def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    size, current = math.prod(shape) * dtype.itemsize, recycler.get()
    if not current.least <= size <= _MOST:
        return np.empty(shape, dtype)
    return current.take(size).view(dtype).reshape(shape)
