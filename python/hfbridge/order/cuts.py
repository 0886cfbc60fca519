"""Cutting an order of rows into batches of unequal size. Users' checkpoints depend on the result.

Rows are sorted into *groups*: by bucket, and within one from long to short. A group spans a
sixteenth of an octave, and its rows keep their order, so a shuffled epoch has new batches. Where
the cuts fall depends only on the size of each group, so every epoch has as many batches.
"""

from typing import NamedTuple

import numpy as np

from ..support.arrays import Array, Ints
from . import permutations

_STEPS = 32  # of a mantissa, which lies between a half and one


class Cut(NamedTuple):
    """Batch `n` is `rows[edges[n] : edges[n + 1]]`. The rows before the first edge are left out."""

    rows: Ints
    edges: Ints

    def picked(self, batches: Ints) -> "Cut":
        """With these batches, in this order."""
        starts, sizes, first = self.edges[batches], np.diff(self.edges)[batches], self.edges[0]
        edges = np.cumsum(np.append(first, sizes))
        places = np.repeat(starts - edges[:-1], sizes) + np.arange(first, edges[-1])
        return Cut(np.append(self.rows[:first], self.rows[places]), edges)


class Groups(NamedTuple):
    of_row: Array
    buckets: Ints  # of each group
    sizes: Ints  # of a batch that begins in it


def grouped(buckets: Ints, lengths: Array, budget: float | None, most: int | None) -> Groups:
    """No length may exceed the budget."""
    mantissas, exponents = np.frexp(lengths.astype(np.float64))
    classes = (exponents.astype(np.int64) + 2048) * _STEPS + (mantissas * _STEPS).astype(np.int64)
    keys, of_row = np.unique((buckets << 20) - classes * (lengths > 0), return_inverse=True)
    longest, sizes = np.zeros(len(keys)), np.full(len(keys), most or len(lengths))
    np.maximum.at(longest, of_row, lengths.astype(np.float64))
    if budget is not None:
        some = longest > 0
        sizes[some] = np.minimum(sizes[some], budget // longest[some])
    # numpy sorts numbers of up to 16 bits in linear time.
    return Groups(of_row.astype(np.min_scalar_type(len(keys))), -(-keys >> 20), sizes)


def cut(rows: Ints, groups: Groups, key: int | None, only_full: int | None = None) -> Cut:
    """A `key` shuffles the batches, which otherwise come in the order of their earliest rows.

    With `only_full`, each bucket loses its last rows, down to a multiple of that number.
    """
    places, spare, found = np.arange(len(rows)), rows[:0], groups.of_row[rows]
    if only_full is not None:
        buckets = groups.buckets[found]
        counts, by_bucket = np.bincount(buckets), np.argsort(buckets, kind="stable")
        is_kept = places < np.repeat(np.cumsum(counts) - counts % only_full, counts)
        places, spare = np.sort(by_bucket[is_kept]), rows[by_bucket[~is_kept]]
    places = places[np.argsort(found[places], kind="stable")]
    counts = np.bincount(found[places], minlength=len(groups.sizes))
    starts, at, stop, latest = list[int](), 0, 0, None
    for count, bucket, size in zip(*(a.tolist() for a in (counts, *groups[1:])), strict=True):
        # The last batch of a group is filled up with shorter rows of its bucket.
        at, stop, latest = at if bucket == latest else stop, stop + count, bucket
        starts += (own := range(at, stop, size))
        at += len(own) * size
    edges = np.array([*starts, len(places)])
    whole = Cut(np.append(spare, rows[places]), edges + len(spare))
    if not starts:
        return whole
    if key is None:
        return whole.picked(np.argsort(np.minimum.reduceat(places, edges[:-1])))
    return whole.picked(permutations.shuffled(len(starts), key)(0, len(starts)))
