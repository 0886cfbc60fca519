"""The order of an epoch, as a function of the place in it.

Users' checkpoints depend on every number here, so none may change. Nothing comes from numpy's
generators, whose streams may, and any stretch is computed without what precedes it.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..support.arrays import Array, Ints

Order = Callable[[int, int], Ints]  # the rows at the places `start` to `stop`

_MASK = (1 << 64) - 1
_GOLDEN, _MIX_1, _MIX_2 = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
_SORTED_BITS = 16
_ROUNDS = 6
_POOL_BATCHES = 64

# What a key is for, so that no two uses share one.
SHUFFLE, DRAW, POOL, TRANSFORM, SHARDS, WINDOW = range(6)


def derive_key(*numbers: int) -> int:
    """Fold numbers into 64 bits, with the SplitMix64 finalizer after each."""
    key = 0
    for number in numbers:
        key = ((key ^ number) + _GOLDEN) & _MASK
        key = (key ^ key >> 30) * _MIX_1 & _MASK
        key = (key ^ key >> 27) * _MIX_2 & _MASK
        key ^= key >> 31
    return key


def _random_bits(key: int, start: int, stop: int) -> NDArray[np.uint64]:
    """Outputs `start` to `stop` of SplitMix64."""
    bits = np.arange(start + 1, stop + 1, dtype=np.uint64)
    bits *= _GOLDEN
    bits += key
    bits ^= bits >> 30
    bits *= _MIX_1
    bits ^= bits >> 27
    bits *= _MIX_2
    bits ^= bits >> 31
    return bits


def in_order(start: int, stop: int) -> Ints:
    return np.arange(start, stop)


def shuffled(count: int, key: int) -> Order:
    """A permutation of `count` rows, in memory that does not grow past that of 65,536.

    >>> shuffled(5, key=1)(0, 5).tolist()
    [4, 3, 0, 1, 2]
    """
    if count > 1 << _SORTED_BITS:
        return lambda start, stop: _feistel(np.arange(start, stop, dtype=np.uint64), count, key)
    # A Feistel network is visibly uneven on few rows; sorting by random keys is not. The row in
    # the low bits breaks ties, so every sorting algorithm agrees.
    low = (1 << _SORTED_BITS) - 1
    keys = _random_bits(key, 0, count)
    keys &= _MASK - low
    keys |= np.arange(count, dtype=np.uint64)
    keys.sort()
    keys &= low
    rows = keys.view(np.int64)
    return lambda start, stop: rows[start:stop]


def _feistel(places: NDArray[np.uint64], count: int, key: int) -> Ints:
    """Permute a square just over `count`; a result past the end goes round again."""
    side = math.isqrt(count - 1) + 1
    left = places // side
    right = places - left * side
    for number in range(_ROUNDS):
        bits = right + derive_key(key, number)
        bits *= _MIX_1
        bits ^= bits >> 32
        bits *= _MIX_2
        bits >>= 32
        bits *= side
        bits >>= 32
        bits += left
        left, right = right, np.minimum(bits, bits - side)  # the sum modulo side
    rows = left * side + right
    if (outside := rows >= count).any():
        rows[outside] = _feistel(rows[outside], count, key)
    return rows.view(np.int64)


def drawn(cumulative: Array, key: int) -> Order:
    """Draws with replacement, by the running sum of the rows' weights."""
    total = cumulative[-1]
    last = cumulative.searchsorted(total)  # rounding must not reach a weight of zero after it

    def order(start: int, stop: int) -> Ints:
        points = (_random_bits(key, start, stop) >> 11) * 2.0**-53 * total
        return np.minimum(cumulative.searchsorted(points, "right"), last)

    return order


def by_length(
    order: Order, count: int, lengths: Callable[[Ints], Array], batch_size: int, key: int | None
) -> Order:
    """Sort `order` by length within pools of 64 batches. A key shuffles the batches of a pool."""
    size = _POOL_BATCHES * batch_size

    def pool(number: int) -> Ints:
        rows = order(number * size, min((number + 1) * size, count))
        full = len(rows) // batch_size
        # The short batch is cut off before sorting, or `drop_last` would always drop the longest.
        is_spare = np.arange(len(rows)) >= full * batch_size
        rows = rows[np.lexsort((lengths(rows), is_spare))]
        if key is not None and full:
            batches = rows[: full * batch_size].reshape(full, batch_size)
            batches[...] = batches[shuffled(full, derive_key(key, number))(0, full)]
        return rows

    def pooled(start: int, stop: int) -> Ints:
        first = start // size
        rows = np.concatenate([pool(number) for number in range(first, -(-stop // size))])
        return rows[start - first * size : stop - first * size]

    return pooled
