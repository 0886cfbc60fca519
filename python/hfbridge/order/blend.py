"""Which source gives each row of a mixture, as a function of the row's place.

The sources are the leaves of a Huffman tree. Of the first `n` rows at a fork, `n` times its
fraction go to the lighter branch, rounded. So no share is ever more than a row or two from its
weight, and any stretch is computed without what precedes it. Users' checkpoints depend on it.
"""

import heapq
from collections.abc import Sequence

import numpy as np

from ..support.arrays import Ints

# Irrational steps, whose multiples spread evenly. Forks use different ones, lest they agree.
_STEPS = np.array([(5**0.5 - 1) / 2, 2**0.5 - 1, 3**0.5 - 1, 7**0.5 - 2, 13**0.5 - 3])


class Blend:
    """`changes` says from which place on which weights hold, beginning at 0.

    Each of several `shares` rounds at another point, so that they are near the weights together.

    >>> Blend([(0, [0.75, 0.25])]).picks(np.arange(8))[0].tolist()
    [0, 1, 0, 0, 0, 1, 0, 0]
    """

    def __init__(
        self, changes: Sequence[tuple[int, Sequence[float]]], share: int = 0, shares: int = 1
    ) -> None:
        self._firsts, self._sources = [first for first, _ in changes], len(changes[0][1])
        self._trees = [_forks(weights) for _, weights in changes]
        points = np.outer(_STEPS, np.arange(shares)) % 1
        self._roundings = ((points < points[:, share, None]).sum(1) + 0.5) / shares

    def counts(self, places: Ints) -> Ints:
        """For each source and place, the rows that the source has given before that place."""
        found = np.zeros((self._sources, len(places)), np.int64)
        stops = [*self._firsts[1:], None]
        for first, stop, (root, forks) in zip(self._firsts, stops, self._trees, strict=True):
            counts = {root: places.clip(first, stop) - first}
            for number, (fork, light, heavy, fraction) in enumerate(forks):
                rows, rounding = counts.pop(fork), self._roundings[number % len(_STEPS)]
                counts[light] = (rows * fraction + rounding).astype(np.int64)
                counts[heavy] = rows - counts[light]
            for source, rows in counts.items():
                found[source] += rows
        return found

    def picks(self, places: Ints) -> tuple[Ints, Ints]:
        """The source of each place, and the rows that it has given before."""
        before = self.counts(places)
        sources = (self.counts(places + 1) - before).argmax(0)
        return sources, before[sources, np.arange(len(places))]


def _forks(weights: Sequence[float]) -> tuple[int, list[tuple[int, int, int, float]]]:
    """The root, and from there down each fork, its two branches and the lighter one's fraction."""
    heap = sorted((weight, source) for source, weight in enumerate(weights) if weight)
    forks: list[tuple[int, int, int, float]] = []
    while len(heap) > 1:
        (little, light), (much, heavy) = heapq.heappop(heap), heapq.heappop(heap)
        forks.append((len(weights) + len(forks), light, heavy, little / (little + much)))
        heapq.heappush(heap, (little + much, forks[-1][0]))
    return heap[0][1], forks[::-1]
