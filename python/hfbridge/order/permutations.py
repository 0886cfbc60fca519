"""The order of an epoch, as a function of the place in it.

Users' checkpoints depend on every number here, so none may change. Nothing comes from numpy's
generators, whose streams may, and any stretch is computed without what precedes it.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..support.arrays import Array, Ints
from .keys import MASK, MIX_1, MIX_2, bits_at, derive_key, uniform

Order = Callable[[int, int], Ints]  # the rows at the places `start` to `stop`

_SORTED_BITS = 16
_ROUNDS = 6
_POOL_BATCHES = 64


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
    keys = bits_at(key, np.arange(count))
    keys &= MASK - low
    keys |= np.arange(count, dtype=np.uint64)
    keys.sort()
    keys &= low
    rows = keys.view(np.int64)
    return lambda start, stop: rows[start:stop]


def shuffled_places(count: int, key: int) -> Callable[[Ints], Ints]:
    """The same permutation, at any places."""
    if count > 1 << _SORTED_BITS:
        return lambda places: _feistel(places.astype(np.uint64), count, key)
    return shuffled(count, key)(0, count).take


def _feistel(places: NDArray[np.uint64], count: int, key: int) -> Ints:
    """Permute a square just over `count`; a result past the end goes round again."""
    side = math.isqrt(count - 1) + 1
    left = places // side
    right = places - left * side
    for number in range(_ROUNDS):
        bits = right + derive_key(key, number)
        bits *= MIX_1
        bits ^= bits >> 32
        bits *= MIX_2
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
        points = uniform(bits_at(key, np.arange(start, stop))) * total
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
