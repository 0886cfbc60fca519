"""Large arrays whose memory is used again once nothing refers to them.

The system clears fresh memory first, which for a batch of photos takes as long as writing it.
"""

import math
import weakref
from collections import deque
from typing import Any

import numpy as np

from ..support.arrays import Array

_LEAST, _MOST = 1 << 22, 1 << 29  # bytes; malloc does this by itself for smaller ones
_spare: deque[Array] = deque(maxlen=2)  # its operations are atomic, and finalizers run anywhere


def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    size = math.prod(shape) * dtype.itemsize
    if not _LEAST <= size <= _MOST:
        return np.empty(shape, dtype)
    try:
        while len(memory := _spare.pop()) != size:
            pass
    except IndexError:
        memory = np.empty(size, np.uint8)
    # By way of a memoryview, so that numpy makes this array the base of every view of it.
    whole = np.frombuffer(memory.data, dtype)
    weakref.finalize(whole, _spare.append, memory)
    return whole.reshape(shape)
