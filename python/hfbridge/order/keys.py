"""Random bits as a function of a key and a counter. Users' checkpoints depend on every one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

MASK = (1 << 64) - 1
_GOLDEN, MIX_1, MIX_2 = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB

# What a key is for, so that no two uses share one.
SHUFFLE, DRAW, POOL, TRANSFORM, SHARDS, WINDOW, IMAGES = range(7)


def derive_key(*numbers: int) -> int:
    """Fold numbers into 64 bits, with the SplitMix64 finalizer after each."""
    key = 0
    for number in numbers:
        key = ((key ^ number) + _GOLDEN) & MASK
        key = (key ^ key >> 30) * MIX_1 & MASK
        key = (key ^ key >> 27) * MIX_2 & MASK
        key ^= key >> 31
    return key


def bits_at(key: int | NDArray[np.uint64], counters: NDArray[np.integer]) -> NDArray[np.uint64]:
    """These outputs of SplitMix64, counted from 0."""
    bits: Any = (counters.astype(np.uint64) + 1) * _GOLDEN + key
    bits ^= bits >> 30
    bits *= MIX_1
    bits ^= bits >> 27
    bits *= MIX_2
    bits ^= bits >> 31
    return bits


def uniform(bits: NDArray[np.uint64]) -> NDArray[np.float64]:
    """From 0 up to, but not including, 1."""
    return (bits >> 11) * 2.0**-53
